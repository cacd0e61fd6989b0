package place

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/probe/target"
)

// audience is the processes that can hit a probe. A breakpoint is in the file, so they are not only the traced ones.
type audience struct {
	machine machine
	pid     int
	command []string
	// The maps remember the answers for each file.
	running     map[*target.File][]int
	shadowed    map[*target.File]bool
	programs    map[*target.File]*programFacts
	fipsModules map[*target.File]fipsModule
}

func newAudience(opts Options) *audience {
	a := &audience{
		machine: thisMachine, pid: opts.Pid, command: opts.Command,
		running: map[*target.File][]int{}, shadowed: map[*target.File]bool{},
		programs: map[*target.File]*programFacts{}, fipsModules: map[*target.File]fipsModule{},
	}
	if opts.Portable {
		a.machine = anyMachine
	}
	return a
}

// processes returns the traced process, if there is one, and every other that has the file's code mapped.
func (a *audience) processes(file *target.File) []int {
	pids, ok := a.running[file]
	if ok {
		return pids
	}
	pids, _ = procs.Identify(file.OSFile()).Runners() // without root, others' processes are hidden
	if a.pid != 0 && !slices.Contains(pids, a.pid) {
		pids = append(pids, a.pid)
	}
	a.running[file] = pids
	return pids
}

// mayHaveShadowStacks reports whether the file's code may run with a shadow stack.
func (a *audience) mayHaveShadowStacks(file *target.File) bool {
	possible, ok := a.shadowed[file]
	if ok {
		return possible
	}
	if a.machine.hasShadowStacks() {
		// A program can also turn one on for itself, whatever its files say.
		possible = file.SupportsShadowStack() || slices.ContainsFunc(a.processes(file), hasShadowStack)
	}
	a.shadowed[file] = possible
	return possible
}

func hasShadowStack(pid int) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // one that has ended has none
	return strings.Contains(string(status), "\nx86_Thread_features:\tshstk")
}
