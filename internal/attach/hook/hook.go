// Package hook runs BPF programs at the hits of tracefs uprobe events. It knows nothing of what the programs do.
//
// A program belongs to its event, and runs at every hit that traps. perf decides where the breakpoints go, but a hit
// in another process still runs the program if some other probe has put a breakpoint there.
package hook

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/linux/procs"
)

// Hook is a program and the event that is to run it, which no instance may have enabled.
type Hook struct {
	// EventID is the id in the event's format, and ProgramFD the descriptor of a program of type KPROBE.
	EventID, ProgramFD int
}

// Set is hooks that are in place. The kernel undoes them if this process dies.
type Set struct {
	// mu lets one goroutine extend the set while another closes it.
	mu    sync.Mutex
	hooks []Hook
	// events are the descriptors of the perf events.
	events []int
	// beside says that other perf events keep the breakpoints in place.
	beside bool
}

// Attach puts breakpoints in the processes of a scope, and has them run the programs.
// The kernel runs the probes of an instruction last first, so these come before any that were enabled earlier.
func Attach(hooks []Hook, scope procs.Scope) (*Set, error) {
	return (&Set{hooks: hooks}).attach(scope)
}

// AttachBeside is [Attach] for events that perf already has open in all of the scope.
func AttachBeside(hooks []Hook, scope procs.Scope) (*Set, error) {
	return (&Set{hooks: hooks, beside: true}).attach(scope)
}

func (s *Set) attach(scope procs.Scope) (*Set, error) {
	for _, hook := range s.hooks {
		if err := s.open(hook, scope, true); err != nil {
			return nil, errors.Join(fmt.Errorf("cannot attach a BPF program to the probes: %w", err), s.Close())
		}
	}
	return s, nil
}

// Extend puts the breakpoints in more processes, or in those that perf has let go of.
func (s *Set) Extend(scope procs.Scope) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, hook := range s.hooks {
		if err := s.open(hook, scope, false); err != nil {
			return err
		}
	}
	return nil
}

// open covers a scope with a hook's event, and gives that its program if it needsProgram.
func (s *Set) open(hook Hook, scope procs.Scope, needsProgram bool) error {
	const everyTask, everyCPU = -1, -1
	attr := unix.PerfEventAttr{Type: unix.PERF_TYPE_TRACEPOINT, Config: uint64(hook.EventID)}
	if scope.IsEverything() {
		cpus, err := perfevent.OnlineCPUs()
		if err != nil || !needsProgram {
			return err
		}
		return s.openWithProgram(attr, everyTask, cpus[0], hook.ProgramFD) // it runs on them all
	}
	if scope.OnExec {
		attr.Bits = unix.PerfBitDisabled | unix.PerfBitEnableOnExec
	}
	inherited := attr
	inherited.Bits |= scope.InheritBits()
	return scope.EachThread(func(tid int) error {
		// The program gets an event that no thread inherits. On some kernels, the end of any heir would detach it.
		if needsProgram {
			if err := s.openWithProgram(attr, tid, everyCPU, hook.ProgramFD); err != nil {
				return err
			}
			needsProgram = false
		}
		if s.beside {
			return nil
		}
		_, err := s.openEvent(inherited, tid, everyCPU)
		return err
	})
}

func (s *Set) openEvent(attr unix.PerfEventAttr, tid, cpu int) (fd int, err error) {
	fd, err = perfevent.Open(attr, tid, cpu)
	if err == nil {
		s.events = append(s.events, fd)
	}
	return fd, err
}

func (s *Set) openWithProgram(attr unix.PerfEventAttr, tid, cpu, program int) error {
	fd, err := s.openEvent(attr, tid, cpu)
	if err != nil {
		return err
	}
	return os.NewSyscallError("PERF_EVENT_IOC_SET_BPF", unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_BPF, program))
}

// Close stops the programs and takes the breakpoints out. Closing again does nothing.
func (s *Set) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var errs []error
	for _, fd := range s.events {
		errs = append(errs, unix.Close(fd))
	}
	s.hooks, s.events = nil, nil
	return errors.Join(errs...)
}
