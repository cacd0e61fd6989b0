package session

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/uprobe/uprobe/internal/attach/counter"
	"github.com/uprobe/uprobe/internal/attach/hook"
	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/pack"
)

// counting is a BPF counter, and what its tallies need to take their place among the records. A nil one does nothing.
type counting struct {
	*counter.Counter
	// hooks is nil until the counter is attached.
	hooks     *hook.Set
	byProcess bool
	// interval is 0 if the run has none. The counts are of hits before until, where the current one ends.
	interval, until uint64
}

// whyRecords returns what a run that wants only totals still needs records for, or "".
func (s *Session) whyRecords() string {
	scope, table := s.config.Scope, &s.layout.Table
	switch {
	case scope.Route == model.RouteInstance:
		return "--route is instance"
	case len(scope.Tids) > 0 || scope.Comm != "":
		return "threads are chosen by their records"
	case table.Filtered:
		return "a filter tests each record"
	case table.Calls || table.Confined() || table.HasCallees():
		return "calls are followed"
	case slices.ContainsFunc(s.layout.Events, func(e pack.SharedEvent) bool { return e.Strings }), len(s.layout.Captures.Events) > 0:
		return "values are read"
	}
	return ""
}

// loadCounter comes before the probes are enabled, as a counter rules out an instance.
// Where there can be none, the run counts records instead.
func (s *Session) loadCounter() {
	needs := s.config.Needs
	if !needs.TotalsOnly {
		return
	}
	if why := s.whyRecords(); why != "" {
		s.journal.Narrate("Count records rather than add up in the kernel, as " + why + ".")
		return
	}
	options := counter.Options{ByProcess: s.config.Scope.HasProcesses(), Cgroup: s.cgroup.folder, Timed: needs.Interval > 0}
	loaded, err := counter.Load(s.layout, options)
	if err != nil {
		s.goWithoutCounter(err)
		return
	}
	s.counting = &counting{Counter: loaded, byProcess: options.ByProcess, interval: uint64(needs.Interval)}
}

func (s *Session) goWithoutCounter(why error) {
	s.journal.Narrate(fmt.Sprintf("Count records rather than add up in the kernel (%v).", why))
	_ = s.counting.close() // it is attached to nothing
	s.counting = nil
}

// attachCounter comes once perf records the events.
func (s *Session) attachCounter() error {
	if s.counting == nil {
		return nil
	}
	var hooks []hook.Hook
	for _, event := range s.layout.Events {
		if !counter.Serves(event) {
			continue
		}
		id, err := s.eventID(event.Event)
		if err != nil {
			return err
		}
		hooks = append(hooks, hook.Hook{EventID: id, ProgramFD: s.counting.Program.FD()})
	}
	var scope procs.Scope
	if s.stream.Confined {
		scope = s.processes()
	}
	attached, err := hook.AttachBeside(hooks, scope)
	if err != nil {
		s.goWithoutCounter(err)
		return nil
	}
	s.counting.hooks = attached
	s.journal.Narrate("Add up the hits in the kernel, with a BPF program that ends with this process. Those that it is unsure of are recorded.")
	for line := range strings.Lines(s.counting.Listing()) {
		s.journal.Narrate(strings.TrimSuffix(line, "\n"))
	}
	return nil
}

// start begins the first interval.
func (c *counting) start(now uint64) {
	if c == nil {
		return
	}
	c.until = math.MaxUint64
	if c.interval > 0 {
		c.until = now + c.interval
	}
	c.CountUntil(c.until)
	c.Open()
}

// admit spares the first hits of the scope's present processes their records.
func (c *counting) admit(scope procs.Scope) {
	if c == nil || !c.byProcess {
		return
	}
	for _, pid := range scope.Processes() {
		c.Admit(pid)
	}
}

// learn tells the counter whether a process that made a record is traced.
func (c *counting) learn(pid int, isTraced bool, recorded, now uint64) {
	// The id in an old record may be another process's by now.
	const freshNS = uint64(250 * time.Millisecond)
	switch {
	case pid <= 0 || now > recorded+freshNS:
	case isTraced:
		c.Admit(pid)
	default:
		c.Exclude(pid)
	}
}

// reach ends the current interval if that is over by a time, before anything later is passed on.
func (c *counting) reach(time uint64, sink model.Sink) error {
	if c == nil || time < c.until {
		return nil
	}
	if err := c.pass(c.until-1, sink); err != nil {
		return err
	}
	c.until += (time-c.until)/c.interval*c.interval + c.interval
	c.CountUntil(c.until)
	return nil
}

// pass passes on the new counts, as of a time in the current interval.
func (c *counting) pass(time uint64, sink model.Sink) error {
	if c == nil {
		return nil
	}
	// The reader can be behind a record that began the interval.
	if c.interval > 0 {
		time = min(max(time, c.until-c.interval), c.until-1)
	}
	return c.Take(func(tally model.Tally) error { return sink.Record(&model.Record{Time: time, Tally: &tally}) })
}

// shut ends the counting. The counts can still be passed on.
func (c *counting) shut() {
	if c != nil {
		c.Shut()
	}
}

func (c *counting) detach() error {
	if c == nil || c.hooks == nil {
		return nil
	}
	return c.hooks.Close()
}

func (c *counting) close() error {
	if c == nil {
		return nil
	}
	return errors.Join(c.detach(), c.Close())
}
