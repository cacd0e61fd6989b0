// Package self starts this program again as a helper process, such as the watchdog.
//
// The copy learns its role from its own name, and plays it when main calls [Dispatch].
// A program that makes no such call would simply run twice, so it is not started again.
package self

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync/atomic"
)

// A Role is the name under which a helper process runs, as ps shows it.
type Role string

// The roles.
const (
	Launcher         Role = "uprobe-launcher"
	Watchdog         Role = "uprobe-watchdog"
	Guard            Role = "uprobe-guard"
	SeccompTest      Role = "uprobe-seccomp-test"
	LongNopTest      Role = "uprobe-nop-test"
	SemaphoreKeeper  Role = "uprobe-semaphores"
	TracerRestorer   Role = "uprobe-tracer"
	TerminalRestorer Role = "uprobe-terminal"
)

// SampleVerb is the first argument of the sample program.
// People type that command in a shell, where they cannot choose the program's name.
const SampleVerb = "sample"

// Go keeps main on the process's first thread only if an init function asks for that. Helpers need it:
// the launcher's thread is the one that is traced, and ptrace takes requests from one thread only.
func init() {
	roles := []Role{Launcher, Watchdog, Guard, SeccompTest, LongNopTest, SemaphoreKeeper}
	if slices.Contains(roles, startedAs()) || IsSample() {
		runtime.LockOSThread()
	}
}

func startedAs() Role {
	if len(os.Args) == 0 {
		return ""
	}
	return Role(os.Args[0])
}

// IsSample reports whether this process was started as "PROGRAM sample MODE ...".
func IsSample() bool { return len(os.Args) > 2 && os.Args[1] == SampleVerb }

// A Main is the main function of a helper process.
type Main func(args []string) (status int)

var dispatched atomic.Bool

// Dispatch runs the helper that this process was started as, and exits. In any other process it returns.
func Dispatch(helpers map[Role]Main) {
	if main, isHelper := helpers[startedAs()]; isHelper {
		os.Exit(main(os.Args[1:]))
	}
	dispatched.Store(true)
}

// ErrNoHelpers says that the program has not called [Dispatch].
var ErrNoHelpers = errors.New("this program cannot start helper processes, as its main function does not dispatch them")

// CanStartHelpers reports whether the program has called [Dispatch].
func CanStartHelpers() bool { return dispatched.Load() }

// Command returns a command that runs this very program with role as its name.
// Starting it fails with [ErrNoHelpers] unless the program can start helpers.
func Command(role Role, args ...string) *exec.Cmd {
	command := &exec.Cmd{
		Path: "/proc/self/exe", // right even after an upgrade has replaced the file
		Args: append([]string{string(role)}, args...),
	}
	if _, err := os.Stat(command.Path); err != nil {
		command.Path, _ = exec.LookPath(os.Args[0]) // a failure shows when the command starts
	}
	if !CanStartHelpers() {
		command.Err = ErrNoHelpers
	}
	return command
}
