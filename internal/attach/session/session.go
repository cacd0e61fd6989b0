// Package session carries out a plan: it sets a run up in the kernel, streams its records, and undoes everything.
//
// It owns all that must be undone: the journal of changes to tracefs, the holds on the probed files, the watchdog and
// the command. How probes are turned on and read is left to a back end.
package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/uprobe/uprobe/internal/attach/backend"
	"github.com/uprobe/uprobe/internal/attach/instance"
	"github.com/uprobe/uprobe/internal/attach/launch"
	"github.com/uprobe/uprobe/internal/attach/owner"
	"github.com/uprobe/uprobe/internal/attach/route"
	"github.com/uprobe/uprobe/internal/attach/semaphore"
	"github.com/uprobe/uprobe/internal/attach/silence"
	"github.com/uprobe/uprobe/internal/attach/steps"
	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/probe/pack"
	"github.com/uprobe/uprobe/internal/source/ring"
	"github.com/uprobe/uprobe/internal/text"
)

// Session is a run whose probes are in place.
type Session struct {
	config Config
	// layout and route start as the config's, and are replaced where the kernel does not go along with them.
	layout *pack.Layout
	route  route.Choice
	// table is the layout's, with what only the kernel can add.
	table model.Table
	// fittingKB is the size of each CPU's buffer, once checked against the available memory.
	fittingKB int

	instance instance.Private
	journal  steps.Journal
	// defined is the journal's position once the probes are defined, and before they are enabled.
	defined int
	// aliveLock tells other runs that this one has not died.
	aliveLock *os.File
	files     heldFiles
	cgroup    tracedCgroup
	backend   backend.Backend
	stream    backend.Stream
	names     names
	// captures is nil unless BPF programs make some of the reads.
	captures *captures
	// counting is nil unless a BPF program adds up the hits.
	counting *counting

	// The helper processes are nil where the run has no need of them.
	watchdog *owner.Watchdog
	command  *launch.Command
	keeper   *semaphore.Keeper

	// debugger says which was on the traced processes at the start, if any.
	debugger string
	// end is set once the run has finished.
	end model.End
}

// Start sets the run up. Unless it fails, the caller must Close the session.
func Start(ctx context.Context, config Config) (*Session, error) {
	s := &Session{
		config:   config,
		instance: instance.Private{FS: config.FS, Name: config.Layout.Group},
		journal:  steps.Journal{Narration: config.Narration},
	}
	if err := s.setUp(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Session) setUp(ctx context.Context) error {
	if err := s.removeDeadRuns(); err != nil {
		return err
	}
	s.useLayout(s.config.Layout)
	if err := s.useRoute(s.config.Route); err != nil {
		return err
	}
	if err := s.cgroup.open(s.config.Scope.Cgroup); err != nil {
		return err
	}
	if err := s.fitBuffers(); err != nil {
		return err
	}
	if err := s.files.hold(s.layout.Files(), s.config.Watching, s.config.Notify); err != nil {
		return err
	}
	if err := s.startHelpers(); err != nil {
		return err
	}
	if err := s.createInstance(); err != nil {
		return err
	}
	if err := s.armSkippingRefused(ctx); err != nil {
		return err
	}
	if err := s.attachCounter(); err != nil {
		return err
	}
	if err := s.watchHeaps(); err != nil {
		return err
	}
	if err := s.startCaptures(); err != nil {
		return err
	}
	s.warnOfDebugger()
	if err := s.raiseSemaphores(); err != nil {
		return err
	}
	return s.watchNames()
}

func (s *Session) notef(format string, args ...any) { s.config.Notify(diag.Notef(format, args...)) }

func (s *Session) removeDeadRuns() error {
	dead, err := owner.FindDead(s.config.FS)
	for _, remains := range dead {
		if err := remains.Remove(&steps.Journal{Narration: s.config.Narration}); err != nil {
			s.notef("A run that died left %s behind, and it stays: %w.", remains.Name, err)
		} else {
			s.notef("Removed %s and its %s, left by a run that died.", remains.Name, text.Count(remains.Probes, "probe"))
		}
		remains.Close()
	}
	return err
}

func (s *Session) useLayout(layout *pack.Layout) {
	s.layout = layout
	if s.config.Narration == nil {
		return // the legend of thousands of probes takes time to write
	}
	for _, line := range layout.Legend() {
		s.journal.Narrate(line)
	}
}

func (s *Session) useRoute(choice route.Choice) error {
	s.route = choice
	for _, notice := range choice.Notices {
		s.config.Notify(notice)
	}
	return choice.Refusal
}

// fitBuffers refuses buffers that do not fit, before anything is allocated.
func (s *Session) fitBuffers() (err error) {
	buffers := ring.Buffers{KB: s.config.BufferKB, Runs: 1, Perf: s.route.Route() != model.RouteInstance}
	buffers.Sampling = s.config.Sampling
	s.fittingKB, err = buffers.Fit()
	return err
}

// startHelpers comes before the first change to tracefs, so that the watchdog covers them all.
func (s *Session) startHelpers() (err error) {
	if s.config.Watchdog {
		if s.watchdog, err = owner.StartWatchdog(s.config.FS, s.instance.Name, s.files.leased()...); err != nil {
			return err
		}
	}
	if scope := s.config.Scope; scope.HasCommand() {
		s.command, err = launch.Hold(scope.Command, s.config.User, cmp.Or(s.config.CommandOutput, os.Stdout))
	}
	return err
}

// createInstance serves every back end, as the lock on the instance is what says that the run is alive.
func (s *Session) createInstance() (err error) {
	create := func() error { return s.journal.Apply(s.instance.Create()) }
	s.aliveLock, err = owner.Take(s.config.FS, s.instance.Name, create)
	return err
}

// processes returns the traced ones. It has no Pids where they are not known by id.
func (s *Session) processes() procs.Scope {
	scope := s.config.Scope
	if s.command != nil {
		return procs.Scope{Pids: []int{s.command.Pid()}, NoChildren: scope.NoChildren, OnExec: true}
	}
	return procs.Scope{Pids: scope.Pids, Tids: scope.Tids, NoChildren: scope.NoChildren}
}

// Table returns what is needed to read the run's records.
func (s *Session) Table() *model.Table { return &s.table }

// Names returns what the records leave out. It is for use from the run's sink.
func (s *Session) Names() model.Names { return &s.names }

// Launched returns the command, or nil if there is none.
func (s *Session) Launched() *launch.Command { return s.command }

// End describes a finished run.
func (s *Session) End() model.End { return s.end }

// Evidence returns what is known of why a finished run may have had no hits. It is of use until Close.
func (s *Session) Evidence() silence.Evidence {
	return silence.Evidence{
		Scope: s.config.Scope, Instance: s.instance, Layout: s.layout, Confined: s.stream.Confined,
		End: s.end, Command: s.command, Trapped: s.trapped(), Debugger: cmp.Or(s.debugger, s.findDebugger()),
	}
}

// Close undoes the run. A command that was started keeps running.
func (s *Session) Close() error {
	s.lowerSemaphores()
	if s.command != nil {
		s.command.Abandon()
	}
	s.names.close()
	var detachErr error
	if s.backend != nil {
		detachErr = s.backend.Close()
	}
	s.cgroup.close()
	err := errors.Join(detachErr, s.closeCaptures(), s.counting.close(), s.undo())
	if s.aliveLock != nil {
		s.aliveLock.Close()
	}
	switch {
	case s.watchdog == nil:
		s.files.release()
	case err == nil:
		s.files.release()
		s.watchdog.Dismiss()
	default:
		s.files.handOver()
		s.watchdog.HandOver()
	}
	if err != nil {
		return fmt.Errorf("%w\nIf the run's probes remain, `uprobe clean` removes them", err)
	}
	return nil
}

// undo removes the instance before its events where it can, which saves a wait in the kernel.
func (s *Session) undo() error {
	const afterInstance = 1 // creating it is the journal's first step
	onlyDefined := s.defined > 0 && s.journal.Mark() == s.defined
	if !onlyDefined {
		return s.journal.UndoTo(0)
	}
	groupLock, err := owner.TakeGroup(s.config.FS, s.instance.Name)
	if err != nil {
		return s.journal.UndoTo(0)
	}
	defer groupLock.Close()
	if err := s.journal.UndoFirst(); err != nil {
		return errors.Join(err, s.journal.UndoTo(afterInstance))
	}
	return s.journal.UndoTo(0)
}
