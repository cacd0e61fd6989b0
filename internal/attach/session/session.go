// Package session carries out a plan: it sets a run up in the kernel, streams its records, and undoes everything.
package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/uprobe/uprobe/internal/attach/instance"
	"github.com/uprobe/uprobe/internal/attach/launch"
	"github.com/uprobe/uprobe/internal/attach/owner"
	"github.com/uprobe/uprobe/internal/attach/semaphore"
	"github.com/uprobe/uprobe/internal/attach/steps"
	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/pack"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/internal/source/ring"
	"github.com/uprobe/uprobe/internal/text"
	"github.com/uprobe/uprobe/tracefs"
)

var errInterrupted = errors.New("interrupted before tracing began")

// Session is a run whose probes are in place.
type Session struct {
	Config
	buffer   instance.Private
	layout   *pack.Layout
	journal  steps.Journal
	watchdog *owner.Watchdog
	lease    *os.File
	files    []*heldFile
	// keeper is nil unless there are semaphores that the kernel cannot count.
	keeper *semaphore.Keeper
	// debugger says which was on the traced processes at the start, if any.
	debugger string
	// armed is the journal's position before the probes were enabled.
	armed   int
	command *launch.Command
	reader  *ring.Reader
	names   names
	// end is set once the run has finished.
	end model.End
	routing
}

// Start sets the run up. Unless it fails, the caller must Close the session.
func Start(ctx context.Context, cfg Config) (*Session, error) {
	s := &Session{
		Config:  cfg,
		buffer:  instance.Private{FS: cfg.FS, Name: owner.NewName()},
		journal: steps.Journal{Narration: cfg.Narration},
	}
	if err := s.setUp(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Session) setUp(ctx context.Context) (err error) {
	if err := s.removeDeadRuns(); err != nil {
		return err
	}
	shares, err := s.FS.SharesEvents()
	if err != nil {
		return err
	}
	s.Pack.Unshared = s.Pack.Unshared || !shares
	if err := s.pack(); err != nil {
		return err
	}
	if err := s.chooseRoute(); err != nil {
		return err
	}
	if err := s.holdFiles(); err != nil {
		return err
	}
	if s.watchdog, err = owner.StartWatchdog(s.FS, s.buffer.Name, s.leasedFiles()...); err != nil {
		return err
	}
	if len(s.Command) > 0 {
		if s.command, err = launch.Hold(s.Command, s.User, cmp.Or(s.CommandOutput, os.Stdout)); err != nil {
			return err
		}
	}
	s.lease, err = owner.Take(s.FS, s.buffer.Name, func() error { return s.journal.Apply(s.buffer.Create()) })
	if err != nil {
		return err
	}
	if err := s.armSkippingRefused(ctx); err != nil {
		return err
	}
	s.warnOfDebugger()
	if err := s.raiseSemaphores(); err != nil {
		return err
	}
	return s.watchTasks()
}

func (s *Session) pack() (err error) {
	if s.layout, err = pack.Pack(s.Probes, s.buffer.Name, s.Pack); err != nil {
		return err
	}
	if s.Narration != nil {
		for _, line := range s.layout.Legend() {
			s.narrate(line)
		}
	}
	return nil
}

func (s *Session) narrate(line string) {
	if s.Narration != nil {
		fmt.Fprint(s.Narration, steps.Comment(line))
	}
}

func (s *Session) removeDeadRuns() error {
	dead, err := owner.FindDead(s.FS)
	for _, remains := range dead {
		if err := remains.Remove(&steps.Journal{Narration: s.Narration}); err != nil {
			s.Notify(fmt.Sprintf("A run that died left %s behind, and it stays: %v.", remains.Name, err))
		} else {
			s.Notify(fmt.Sprintf("Removed %s and its %s, left by a run that died.", remains.Name, text.Count(remains.Probes, "probe")))
		}
		remains.Close()
	}
	return err
}

// arm defines the probes and puts their breakpoints in place.
func (s *Session) arm(ctx context.Context) error {
	done := 0
	for _, step := range s.buffer.Define(s.layout) {
		if ctx.Err() != nil {
			return errInterrupted
		}
		if err := s.journal.Apply(step); err != nil {
			return err
		}
		if done += step.Probes; s.Progress != nil {
			s.Progress(done, len(s.layout.Definitions))
		}
	}
	s.armed = s.journal.Mark()
	if err := s.readFormats(); err != nil {
		return err
	}
	if s.usePerf {
		err := s.armPerf()
		if !errors.Is(err, ring.ErrPerfUnavailable) {
			return err
		}
		if err := s.withoutPerf(err); err != nil {
			return err
		}
	}
	return s.armInstance()
}

func (s *Session) readFormats() error {
	names := make([]tracefs.Event, 0, len(s.layout.Events)+1)
	for _, event := range s.layout.Events {
		names = append(names, event.Event)
	}
	if s.Pack.Stacks {
		names = append(names, tracefs.Event{Group: "ftrace", Name: "user_stack"})
	}
	for _, name := range names {
		format, err := s.FS.Instance("").Format(name)
		if err != nil {
			return err
		}
		s.layout.Table.Formats = append(s.layout.Table.Formats, format)
	}
	return nil
}

func (s *Session) watchTasks() (err error) {
	s.names.reader = s.reader
	s.names.localIDs = s.usePerf || procs.InInitialNamespace()
	if !s.names.localIDs && s.Pids {
		s.Notify("This is a PID namespace, so thread ids are shown as the host has them, and most process ids are unknown.")
	}
	// Goroutines of different processes can have the same address.
	pids := s.Pids || slices.ContainsFunc(s.Probes, func(p place.Probe) bool { return p.Goroutine })
	pids = pids || s.NoChildren // an instance records the children too, which are then left out
	if !s.Symbols && (!pids || s.usePerf || !s.names.localIDs) {
		return nil
	}
	s.names.tracker, err = procs.Watch(procs.Options{Pid: s.tracedPid(), OnExec: s.command != nil, Maps: s.Symbols, DebugDirs: s.DebugDirs})
	if err == nil && s.Symbols && s.names.tracker.Degraded() != nil {
		s.Notify(fmt.Sprintf("Callers in processes that end quickly may show as addresses (%v).", s.names.tracker.Degraded()))
	}
	return err
}

func (s *Session) tracedPid() int {
	if s.command != nil {
		return s.command.Pid()
	}
	return s.Pid
}

// Table returns what is needed to read the run's records.
func (s *Session) Table() *model.Table { return &s.layout.Table }

// Names returns what the records leave out. It is for use from the run's sink.
func (s *Session) Names() model.Names { return &s.names }

// Launched returns the command, or nil if there is none.
func (s *Session) Launched() *launch.Command { return s.command }

// Close undoes the run. A command that was started keeps running.
func (s *Session) Close() error {
	s.lowerSemaphores()
	if s.command != nil {
		s.command.Abandon()
	}
	if s.names.tracker != nil {
		s.names.tracker.Close()
	}
	err := errors.Join(s.closeReader(), s.closeFamily(), s.undo())
	if s.lease != nil {
		s.lease.Close()
	}
	switch {
	case s.watchdog == nil:
		s.releaseFiles()
	case err == nil:
		s.releaseFiles()
		s.watchdog.Dismiss()
	default:
		s.handOverFiles()
		s.watchdog.HandOver()
		err = fmt.Errorf("%w\nIf the run's probes remain, `uprobe clean` removes them", err)
	}
	return err
}

// undo removes the instance before its events where it can, which saves a wait in the kernel.
func (s *Session) undo() error {
	if s.armed > 0 && s.journal.Mark() == s.armed {
		if group, err := owner.TakeGroup(s.FS, s.buffer.Name); err == nil {
			defer group.Close()
			if err := s.journal.UndoFirst(); err != nil {
				return errors.Join(err, s.journal.UndoTo(1))
			}
		}
	}
	return s.journal.UndoTo(0)
}

func (s *Session) closeReader() error {
	if s.reader == nil {
		return nil
	}
	return s.reader.Close()
}
