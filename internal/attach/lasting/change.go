package lasting

import (
	"fmt"
	"os"
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/attach/steps"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/tracefs"
)

// Outcome is what an operation will do, and what to tell the user.
type Outcome struct {
	Steps []steps.Step
	// Tidy are steps whose failure leaves the operation a success.
	Tidy []steps.Step
	// Added are the events that were added, or found to be there.
	Added []tracefs.Event
	// Removed are the events that the steps remove.
	Removed []*ListedEvent
	// Files are those in which probes are enabled afterwards, and that want a guard.
	Files []File
	// Conditions are what a script must test before it takes the steps.
	Conditions []steps.Condition
	// Done says what was done, once it has been.
	Done []string
	// Lasting gathers, as the steps run, what stays done even if a later one fails.
	Lasting []string
	// Notes are warnings and advice.
	Notes diag.List

	// assumes is what the steps take for granted of the kernel's events and instances.
	assumes []steps.Condition
	opened  []*os.File
}

func (o *Outcome) donef(format string, args ...any) {
	o.Done = append(o.Done, fmt.Sprintf(format, args...))
}

// SetTracing starts or stops recording in an instance.
func (s *State) SetTracing(instance string, on bool) (*Outcome, error) {
	o := &Outcome{}
	if on {
		o.Steps = []steps.Step{{Why: "Start recording.", Do: s.FS.Instance(instance).SetTracing(true)}}
		o.donef("Tracing is on in %s.", Buffer(instance))
	} else {
		o.Steps = []steps.Step{{Why: "Stop recording.", Do: s.FS.Instance(instance).SetTracing(false)}}
		o.donef("Tracing is off in %s. Enabled probes still slow their programs; `uprobe disable` stops that.",
			Buffer(instance))
		o.Notes.Add(s.warnOfOthers(instance, "they are no longer recorded either")...)
	}
	return o, s.NeedInstance(instance)
}

// SetEnabled enables or disables events.
func (s *State) SetEnabled(events []*ListedEvent, within Within, on bool) (*Outcome, error) {
	o := &Outcome{}
	for _, e := range events {
		instance := within.InstanceFor(e)
		if err := s.NeedInstance(instance); err != nil {
			return nil, err
		}
		if !on {
			s.planDisabling(o, e, instance)
			continue
		}
		if err := s.planEnabling(o, e, instance); err != nil {
			return nil, err
		}
	}
	return o, nil
}

func (s *State) planEnabling(o *Outcome, e *ListedEvent, instance string) error {
	if err := e.checkIntact(); err != nil {
		return err
	}
	o.requireContents(e)
	if !e.unguarded {
		if err := o.wantGuardsFor(e); err != nil {
			return err
		}
	}
	if slices.Contains(e.EnabledIn, instance) && !s.Blind {
		o.donef("%s is already enabled.", e.Event)
	} else {
		o.Steps = append(o.Steps, s.enable(e.Event, instance, e.Filter, whileMapped(e))...)
		o.donef("Enabled %s.", e.Event)
	}
	o.Notes.Add(s.adviseIfOff(instance)...)
	o.Notes.Add(e.adviseIfStale()...)
	return nil
}

func (s *State) planDisabling(o *Outcome, e *ListedEvent, instance string) {
	if slices.Contains(e.EnabledIn, instance) {
		o.Steps = append(o.Steps, s.disable(e.Event, instance))
		o.donef("Disabled %s.", e.Event)
	} else {
		o.donef("%s is already disabled.", e.Event)
	}
	elsewhere := slices.IndexFunc(e.EnabledIn, func(name string) bool { return name != instance })
	if elsewhere >= 0 {
		o.Notes.Add(diag.Notef("%s is still enabled in %s.", e.Event, Buffer(e.EnabledIn[elsewhere])))
	}
}

// aroundStep is a [steps.Step.Guard]: it runs a step, and does something before or after it.
type aroundStep = func(do func() error) error

func (s *State) enable(e tracefs.Event, instance, filter string, around aroundStep) []steps.Step {
	in := s.FS.Instance(instance)
	var list []steps.Step
	if filter != "" {
		list = append(list, steps.Step{Why: "Filter " + e.String() + " in the kernel.", Do: in.SetFilter(e, filter)})
	}
	return append(list, steps.Step{
		Why: "Enable " + e.String() + ": the kernel now writes a breakpoint into the code.",
		Do:  in.Enable(e, true), Guard: around,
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
func whileMapped(e *ListedEvent) aroundStep {
	return func(do func() error) error {
		open := files{}
		defer open.close()
		var found []*elfsym.File
		for i := range e.Probes {
			if file := open.of(&e.Probes[i]); file != nil && !slices.Contains(found, file) {
				found = append(found, file)
			}
		}
		return steps.WhileMapped(found...)(do)
	}
}
