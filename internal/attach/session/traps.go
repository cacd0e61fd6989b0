package session

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/text/cmdline"
)

// findDebugger returns a clause that says which debugger is on the traced processes, or "".
func (s *Session) findDebugger() string {
	if name := cmdline.Debugger(s.config.Scope.Command); name != "" {
		return "the command runs " + name
	}
	if len(s.config.Scope.Pids) == 0 {
		return ""
	}
	for _, pid := range s.processes().Processes() {
		if tracer := procs.Tracer(pid); tracer != 0 && (s.keeper == nil || tracer != s.keeper.Pid()) {
			name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", tracer)) // it may have just ended
			return fmt.Sprintf("process %d is ptraced by %s (%d)", pid, strings.TrimSpace(string(name)), tracer)
		}
	}
	return ""
}

func (s *Session) warnOfDebugger() {
	s.debugger = s.findDebugger()
	if s.debugger != "" {
		s.config.Notify(diag.Warningf("%s. A debugger's breakpoints and ours interfere where they meet: "+
			"it can miss its stop, erase a probe, or put one back after the run and so kill the program.", s.debugger))
	}
}

// signalledStatus is what a shell adds to the number of the signal that killed a program.
const signalledStatus = 128

// trapped reports whether the command has died of SIGTRAP, or has exited as a shell does when its child has.
func (s *Session) trapped() bool {
	if s.command == nil {
		return false
	}
	select {
	case <-s.command.Exited():
		return s.command.Status() == signalledStatus+int(unix.SIGTRAP)
	default:
		return false
	}
}

func (s *Session) explainTrap() {
	if !s.trapped() {
		return
	}
	what := "The command died of SIGTRAP"
	if s.command.Signal() == 0 {
		what = "The command's status says that a program in it died of SIGTRAP"
	}
	s.notef("%s. Unless it does so untraced too, it ran a copy of the probed code, as programs do that move "+
		"their code to huge pages or hook functions. A copy keeps the breakpoints, but the kernel no longer knows them.", what)
}
