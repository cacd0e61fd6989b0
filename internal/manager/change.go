package manager

import (
	"fmt"
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/plan"
	"github.com/uprobe/uprobe/internal/steps"
	"github.com/uprobe/uprobe/tracefs"
)

// Outcome is what an operation will do, and what to tell the user.
type Outcome struct {
	Steps []steps.Step
	// Tidy are steps whose failure leaves the operation a success.
	Tidy []steps.Step
	// Added are the events that were added, or found to be there.
	Added []tracefs.Event
	// Done says what was done, once it has been.
	Done []string
	// Lasting gathers, as the steps run, what stays done even if a later one fails.
	Lasting []string
	// Notes are warnings and advice.
	Notes []string
}

func (o *Outcome) donef(format string, args ...any) {
	o.Done = append(o.Done, fmt.Sprintf(format, args...))
}

func (o *Outcome) note(notes ...string) {
	for _, note := range notes {
		if note != "" && !slices.Contains(o.Notes, note) {
			o.Notes = append(o.Notes, note)
		}
	}
}

// SetTracing starts or stops recording in an instance.
func (s *State) SetTracing(instance string, on bool) (*Outcome, error) {
	o := &Outcome{}
	if on {
		o.Steps = []steps.Step{{Why: "Start recording.", Do: s.FS.Instance(instance).SetTracing(true)}}
		o.donef("Tracing is on in %s.", Buffer(instance))
	} else {
		o.Steps = []steps.Step{{Why: "Stop recording.", Do: s.FS.Instance(instance).SetTracing(false)}}
		o.donef("Tracing is off in %s. Enabled probes still slow their programs; `uprobe disable` stops that.", Buffer(instance))
		o.note(s.WarnOfOthers(instance, "they are no longer recorded either"))
	}
	return o, s.NeedInstance(instance)
}

// SetEnabled enables or disables events.
func (s *State) SetEnabled(events []*Event, sc Scope, on bool) (*Outcome, error) {
	o := &Outcome{}
	for _, e := range events {
		instance := sc.InstanceFor(e)
		if err := s.NeedInstance(instance); err != nil {
			return nil, err
		}
		if err := e.checkIntact(); on && err != nil {
			return nil, err
		}
		was := slices.Contains(e.EnabledIn, instance)
		switch {
		case on && was && !s.Blind:
			o.donef("%s is already enabled.", e.Event)
		case on:
			o.Steps = append(o.Steps, s.enable(e.Event, instance, e.Filter, whileMapped(e))...)
			o.donef("Enabled %s.", e.Event)
		case was:
			o.Steps = append(o.Steps, s.disable(e.Event, instance))
			o.donef("Disabled %s.", e.Event)
		default:
			o.donef("%s is already disabled.", e.Event)
		}
		if on {
			o.note(s.WarnIfOff(instance), e.WarnIfStale())
		} else if i := slices.IndexFunc(e.EnabledIn, func(name string) bool { return name != instance }); i >= 0 {
			o.note(fmt.Sprintf("%s is still enabled in %s.", e.Event, Buffer(e.EnabledIn[i])))
		}
	}
	return o, nil
}

func (s *State) enable(e tracefs.Event, instance, filter string, guard func(func() error) error) []steps.Step {
	in := s.FS.Instance(instance)
	var list []steps.Step
	if filter != "" {
		list = append(list, steps.Step{Why: "Filter " + e.String() + " in the kernel.", Do: in.SetFilter(e, filter)})
	}
	return append(list, steps.Step{
		Why: "Enable " + e.String() + ": the kernel now writes a breakpoint into the code.", Do: in.Enable(e, true), Guard: guard,
		UndoWhy: "Disable it again.", Undo: in.Enable(e, false),
	})
}

func (s *State) disable(e tracefs.Event, instance string) steps.Step {
	in := s.FS.Instance(instance)
	return steps.Step{
		Why: "Disable " + e.String() + ", which restores the code.", Do: in.Enable(e, false),
		UndoWhy: "Enable it again.", Undo: in.Enable(e, true),
	}
}

// whileMapped guards the enabling of an existing event, with those of its files that are still to be found.
func whileMapped(e *Event) func(func() error) error {
	return func(do func() error) error {
		open := files{}
		defer open.close()
		var found []*elfsym.File
		for i := range e.Sites {
			if file := open.of(&e.Sites[i]); file != nil && !slices.Contains(found, file) {
				found = append(found, file)
			}
		}
		return plan.WhileMapped(found...)(do)
	}
}

// Remove removes events, with their companions and any instance that was created for them alone.
func (s *State) Remove(events []*Event, sc Scope) *Outcome {
	o := &Outcome{}
	for _, e := range events {
		for _, instance := range e.EnabledIn {
			o.Steps = append(o.Steps, s.disable(e.Event, instance))
		}
		for _, instance := range append([]string{e.Home}, e.EnabledIn...) {
			o.note(s.WarnOfOthers(instance, "removing an event clears that whole buffer", events...))
		}
		o.Steps = append(o.Steps, steps.Step{Why: "Remove " + e.String() + ".", Do: s.FS.Remove(e.Event), Guard: func(do func() error) error {
			err := do()
			if err == nil {
				o.Lasting = append(o.Lasting, "Removed "+e.String()+".")
			}
			return err
		}})
		o.Steps = append(o.Steps, s.removeCompanions(e)...)
	}
	if len(events) == 0 {
		o.note("There are no probes to remove.")
	}
	if s.Blind {
		o.note("Without reading tracefs, the events' companions are not known; `uprobe rm --all` removes any that remain.")
	}
	gone := slices.Clone(events)
	for _, orphan := range s.orphans {
		if sc.covers(orphan) {
			gone, o.Tidy = append(gone, orphan), append(o.Tidy, s.removeCompanions(orphan)...)
		}
	}
	for _, instance := range s.abandonedInstances(gone) {
		o.Tidy = append(o.Tidy, steps.Step{Why: "Remove the instance, which was created for these probes.", Do: s.FS.Instance(instance).Remove()})
	}
	return o
}

func (s *State) removeCompanions(e *Event) []steps.Step {
	var list []steps.Step
	for _, companion := range e.companions {
		for instance, enabled := range s.enabled {
			if slices.Contains(enabled, companion) { // by `echo 1 > events/enable`
				list = append(list, s.disable(companion, instance))
			}
		}
		list = append(list, steps.Step{Why: "Remove the companion event of " + e.String() + ".", Do: s.FS.Remove(companion)})
	}
	return list
}

// abandonedInstances returns the instances that `add` created and that nothing will use once these events are gone.
func (s *State) abandonedInstances(gone []*Event) []string {
	var names []string
	for _, e := range gone {
		inUse := len(s.Others(e.Home)) > 0 || slices.ContainsFunc(s.List(Scope{Instance: e.Home}, false), func(other *Event) bool {
			return !slices.Contains(gone, other)
		})
		if e.ownsHome && !inUse && s.HasInstance(e.Home) && !slices.Contains(names, e.Home) {
			names = append(names, e.Home)
		}
	}
	return names
}
