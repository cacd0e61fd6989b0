package session

import (
	"errors"
	"strings"

	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/attach/capturer"
	"github.com/uprobe/uprobe/internal/attach/hook"
	"github.com/uprobe/uprobe/internal/attach/steps"
	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/probe/capture"
	"github.com/uprobe/uprobe/internal/text"
	"github.com/uprobe/uprobe/tracefs"
)

// captures is the BPF programs of a run, once they are attached.
type captures struct {
	*capturer.Capturer
	hooks *hook.Set
	// defined is the journal's position once their events are defined.
	defined int
}

// startCaptures comes after the probes are enabled, so that at a hit the programs run first.
// Where they cannot be had, the run goes on without them.
func (s *Session) startCaptures() error {
	plan := s.layout.Captures
	if plan == nil || len(plan.Events) == 0 {
		return nil
	}
	before := s.journal.Mark()
	failure := s.attachCaptures(plan)
	if failure == nil {
		return s.stream.Reader.WakeOn(s.captures.RingFD())
	}
	s.table.WithoutBPF = true
	s.notef("Some values are marked <%s>, or cut short: %w.", value.NeedsBPF, failure)
	return s.journal.UndoTo(before)
}

func (s *Session) attachCaptures(plan *capture.Plan) error {
	loaded, err := capturer.Load(plan, s.config.BufferKB)
	if err != nil {
		return err
	}
	hooks, err := s.hookUp(plan, loaded)
	if err != nil {
		return errors.Join(err, loaded.Close())
	}
	s.captures = &captures{Capturer: loaded, hooks: hooks, defined: s.journal.Mark()}
	return nil
}

func (s *Session) hookUp(plan *capture.Plan, loaded *capturer.Capturer) (*hook.Set, error) {
	s.journal.Narrate("Load BPF programs for what tracefs cannot read: a call's arguments when it returns, and large buffers.")
	for line := range strings.Lines(loaded.Listing()) {
		s.journal.Narrate(strings.TrimSuffix(line, "\n"))
	}
	var hooks []hook.Hook
	for i := range plan.Events {
		event := &plan.Events[i]
		if err := s.journal.Apply(s.defineTwins(event)...); err != nil {
			return nil, err
		}
		id, err := s.eventID(event.Event)
		if err != nil {
			return nil, err
		}
		hooks = append(hooks, hook.Hook{EventID: id, ProgramFD: loaded.Programs[i].FD()})
	}
	var scope procs.Scope
	if s.stream.Confined {
		scope = s.processes()
	}
	s.journal.Narrate("Attach each program to its event with perf_event_open. They end with this process.")
	return hook.Attach(hooks, scope)
}

func (s *Session) defineTwins(event *capture.Event) []steps.Step {
	var list []steps.Step
	for _, twin := range event.Twins() {
		list = append(list, steps.Step{Do: s.config.FS.DefineOn(twin.File.OSFile(), twin.Probe), Probes: 1})
	}
	list[0].Why = "Define the probes that run the program " + event.Name + "."
	list[0].UndoWhy, list[0].Undo = "Remove the event "+event.Name+".", s.config.FS.Remove(event.Event)
	return list
}

func (s *Session) eventID(event tracefs.Event) (int, error) {
	source, err := s.config.FS.Instance("").Format(event)
	if err != nil {
		return 0, err
	}
	format, err := events.ParseFormat(strings.NewReader(source))
	if err != nil {
		return 0, err
	}
	return format.ID, nil
}

// readmitCaptures puts the programs back in a process that escaped. If it cannot, its values say so.
func (s *Session) readmitCaptures(pid int) {
	if s.captures != nil {
		_ = s.captures.hooks.Extend(procs.Scope{Pids: []int{pid}, NoChildren: s.processes().NoChildren})
	}
}

// stopCaptures detaches the programs once nothing more is recorded, and before their events are removed.
func (s *Session) stopCaptures() error {
	if s.captures == nil {
		return nil
	}
	undoErr := s.journal.UndoTo(s.captures.defined)
	dropped, err := s.captures.Dropped()
	if dropped > 0 {
		s.notef("The buffer for captured values was full %s, so some are marked <%s> or cut short; "+
			"use a --buffer above 16M, or a smaller --string-size.", text.Count(dropped, "time"), value.NotCaptured)
	}
	return errors.Join(undoErr, err, s.captures.hooks.Close())
}

func (s *Session) closeCaptures() error {
	if s.captures == nil {
		return nil
	}
	return errors.Join(s.captures.hooks.Close(), s.captures.Close())
}

// joining returns an emit that first gives each record what was captured at its hit.
func (c *captures) joining(start uint64, emit func(*model.Record) error) func(*model.Record) error {
	if c == nil {
		return emit
	}
	c.Forget(start)
	return func(record *model.Record) error {
		record.Captured = nil
		switch {
		case record.Change != nil:
		case record.Lost != 0:
			c.Forget(record.Time)
		case record.HostTid != 0:
			record.Captured = c.Take(record.HostTid, record.Time)
		default:
			record.Captured = c.Take(threadOf(record), record.Time)
		}
		return emit(record)
	}
}

// idle empties the ring of what other processes wrote.
func (c *captures) idle(now uint64) {
	if c != nil {
		c.Idle(now)
	}
}
