// Package backend has the ways to turn defined probes on and read their records: [Instance], [Perf] and [PerCPU].
//
// A session defines the probes, and leaves the rest to one of these.
package backend

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/attach/instance"
	"github.com/uprobe/uprobe/internal/attach/launch"
	"github.com/uprobe/uprobe/internal/attach/steps"
	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/probe/pack"
	"github.com/uprobe/uprobe/internal/source/ring"
	"github.com/uprobe/uprobe/tracefs"
)

// A Backend has put a run's breakpoints in place, and delivers their records.
type Backend interface {
	// Stream returns the records, and what may be relied on in them.
	Stream() Stream
	// Start begins recording.
	Start() error
	// Recover takes news that a process has escaped from perf's sight, or that news was lost, and mends what it can.
	// It returns the kind of loss that this means for the run, or "" if no record is missing.
	Recover(news procs.Happening) model.ProcessEventKind
	// DescendantsRemain reports whether any of the traced processes still runs.
	DescendantsRemain() bool
	// Close releases the stream. The changes to tracefs are in the journal, whose owner undoes them.
	Close() error
}

// Attach starts the back end of a route that has been chosen. After a failure nothing is left to close.
func Attach(route model.Route, r Request) (Backend, error) {
	switch route {
	case model.RoutePerf:
		return attachPerf(r)
	case model.RoutePerCPU:
		return attachPerCPU(r)
	}
	return attachInstance(r)
}

// Request says what to attach.
type Request struct {
	// Instance exists, and its group has the layout's events, which are not enabled.
	Instance instance.Private
	Layout   *pack.Layout
	// Formats has the kernel's format of each of the layout's events.
	Formats []string
	// Sampling is what perf is to copy at the hits that show a stack.
	Sampling model.Sampling
	// Processes are the traced ones. Command is the first of them, if the run starts it.
	Processes procs.Scope
	Command   *launch.Command
	// Cgroup, unless nil, is the open folder of the cgroup that is traced instead. Only [PerCPU] takes one.
	Cgroup *os.File
	// AskedKB is the size of each CPU's buffer that the user gave, or 0. FittingKB is the size that memory allows.
	AskedKB, FittingKB int
	// Journal takes every change to tracefs, and the narration.
	Journal *steps.Journal
	Notify  func(diag.Diagnostic)
}

// Stream is a back end's records.
type Stream struct {
	Reader *ring.Reader
	// Family gives news of the traced processes. It is nil if nothing needs that, or perf is not to be had.
	Family *procs.Family

	// Confined says that the breakpoints are in the traced processes alone.
	Confined bool
	// LocalIDs says that records carry the ids of our own PID namespace.
	// If they do not, only the command's is known, as CommandRawTid.
	LocalIDs      bool
	CommandRawTid int
	// HasPids says that the reader knows each thread's process.
	HasPids bool
	// HasChildren says that descendants are recorded although the scope leaves them out.
	HasChildren bool
	// HasStrangers says that every process is recorded, and that Family knows which are in the scope.
	HasStrangers bool
}

func (s Stream) close() error {
	var err error
	if s.Reader != nil {
		err = s.Reader.Close()
	}
	if s.Family != nil {
		err = errors.Join(err, s.Family.Close())
	}
	return err
}

// bareEINVAL is an error for which the kernel gave no reason. On arm64, that is all that perf says of a refused instruction.
type bareEINVAL struct{ error }

func (e bareEINVAL) Unwrap() error { return e.error }

// MayBeRefusal reports whether attaching may have failed because the kernel cannot probe some of the instructions.
func MayBeRefusal(err error) bool {
	if errors.Is(err, unix.EOPNOTSUPP) {
		return false // that holds for the whole file
	}
	return errors.Is(err, tracefs.ErrUnsupportedInstruction) || errors.As(err, new(bareEINVAL))
}

func endedEarly(processes procs.Scope) error {
	return fmt.Errorf("%s ended before tracing began", name(processes))
}

func name(processes procs.Scope) string {
	return model.Scope{Pids: processes.Pids, Tids: processes.Tids}.String()
}
