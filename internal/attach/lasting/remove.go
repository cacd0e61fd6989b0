package lasting

import (
	"slices"

	"github.com/uprobe/uprobe/internal/attach/steps"
	"github.com/uprobe/uprobe/internal/model/diag"
)

// Remove removes events, with their companions and any instance that was created for them alone.
//
// A companion is the only record that an event or an instance is ours, so it goes last, as it came first.
// Wherever the steps stop, a later Remove or [State.Sweep] finds all that is left.
func (s *State) Remove(events []*ListedEvent, within Within) *Outcome {
	o := &Outcome{}
	for _, e := range events {
		for _, instance := range e.EnabledIn {
			o.Steps = append(o.Steps, s.disable(e.Event, instance))
		}
		for _, instance := range append([]string{e.Home}, e.EnabledIn...) {
			o.Notes.Add(s.warnOfOthers(instance, "removing an event clears that whole buffer", events...)...)
		}
		o.Steps = append(o.Steps, o.reportOnceDone("Removed "+e.String()+".", steps.Step{
			Why: "Remove " + e.String() + ".", Do: s.FS.Remove(e.Event),
		}))
	}
	if len(events) == 0 {
		o.Notes.Add(diag.Notef("There are no probes to remove."))
	}
	if s.Blind {
		o.Notes.Add(diag.Notef("Without reading tracefs, the events' companions are not known; " +
			"`uprobe clean` removes any that remain."))
	}
	o.Removed = events
	gone := slices.Concat(events, s.orphansIn(within))
	o.Tidy = s.removeRemains(gone, s.abandonedInstances(gone))
	return o
}

// Sweep removes what is left of events that are gone: by hand, or because `add` or `rm` was killed.
func (s *State) Sweep(within Within) *Outcome {
	orphans := s.orphansIn(within)
	instances := s.abandonedInstances(orphans)
	o := &Outcome{Steps: s.removeRemains(orphans, instances)}
	for _, instance := range instances {
		o.donef("Removed the leftover instance %s.", instance)
	}
	for _, orphan := range orphans {
		o.donef("Removed a leftover companion of %s.", orphan.Event)
	}
	return o
}

func (s *State) orphansIn(within Within) []*ListedEvent {
	return eventsWhere(s.orphans, within.covers)
}

// reportOnceDone has the step add a line to o.Lasting once it is done.
func (o *Outcome) reportOnceDone(line string, step steps.Step) steps.Step {
	step.Guard = func(do func() error) error {
		if err := do(); err != nil {
			return err
		}
		o.Lasting = append(o.Lasting, line)
		return nil
	}
	return step
}

// removeRemains removes instances, and then the companions of the events that are gone.
func (s *State) removeRemains(gone []*ListedEvent, instances []string) []steps.Step {
	var list []steps.Step
	for _, e := range gone {
		for _, on := range s.switchesOn(e.companions...) { // by `echo 1 > events/enable`
			list = append(list, s.disable(on.Event, on.Instance))
		}
	}
	for _, instance := range instances {
		list = append(list, steps.Step{
			Why: "Remove the instance, which was created for these probes.", Do: s.FS.Instance(instance).Remove(),
		})
	}
	for _, e := range gone {
		for _, companion := range e.companions {
			list = append(list, steps.Step{
				Why: "Remove the companion event of " + e.String() + ".", Do: s.FS.Remove(companion),
			})
		}
	}
	return list
}

// abandonedInstances returns the instances that `add` created and that nothing will use once these events are gone.
func (s *State) abandonedInstances(gone []*ListedEvent) []string {
	stays := func(e *ListedEvent) bool { return !slices.Contains(gone, e) }
	var names []string
	for _, e := range gone {
		inUse := len(s.Others(e.Home)) > 0 || slices.ContainsFunc(s.List(Within{Instance: e.Home}, false), stays)
		if e.ownsHome && !inUse && s.HasInstance(e.Home) && !slices.Contains(names, e.Home) {
			names = append(names, e.Home)
		}
	}
	return names
}
