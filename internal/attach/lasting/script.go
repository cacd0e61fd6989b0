package lasting

import (
	"slices"

	"github.com/uprobe/uprobe/internal/attach/shell"
	"github.com/uprobe/uprobe/internal/attach/steps"
	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/tracefs"
)

// AddScript returns [State.Add] as a script for the tracefs of any machine, which first tests the given conditions.
//
// What adding takes depends on the events and the instance that exist. So the script has a plan for a kernel that has
// those of s, and for one that has none, and chooses where it runs.
func (s *State) AddScript(tfs *tracefs.FS, drafts []*Draft, within Within, first ...steps.Condition) (
	script string, notes diag.List, err error,
) {
	var choices []steps.Alternative
	// After the loop this is the outcome for the last state, which takes every step.
	var outcome *Outcome
	for _, state := range s.likelyStates(tfs, within.Instance) {
		outcome, err = state.add(drafts, within, host.Unknown())
		if err == nil {
			err = steps.Check(outcome.Steps)
		}
		switch {
		case err != nil && state.Blind:
			return "", nil, err
		case err != nil:
			notes = append(notes, diag.Notef("The script is of no use on this machine: %w.", err))
		default:
			choices = append(choices, steps.Alternative{Needs: outcome.assumes, Steps: slices.Concat(outcome.Steps, outcome.Tidy)})
		}
	}
	var probes []tracefs.Probe
	for _, d := range drafts {
		probes = append(probes, d.definitions(tracefs.Event{})...)
	}
	files, err := shell.FileConditions(outcome.Steps)
	if err != nil {
		return "", nil, err
	}
	script = steps.ScriptHeader(tfs, slices.Concat(files, first)...) +
		steps.Require(shell.KernelConditions(tfs, probes, !s.unshared)...) +
		steps.Choose(choices)
	notes.Add(diag.Notef("A script leaves no guard: disable its probes before overwriting their file.").
		WithHint("Where uprobe is installed, `uprobe enable` starts one."))
	return script, notes, nil
}

// likelyStates returns the states that a script may meet. The last has no event and no instance.
func (s *State) likelyStates(tfs *tracefs.FS, instance string) []*State {
	var states []*State
	if !s.Blind {
		here := *s
		here.FS = tfs
		states = append(states, &here)
	}
	assume := func(instance string) *State {
		state := Assume(tfs)
		state.enabled[instance] = nil
		state.unshared = s.unshared
		return state
	}
	if instance != "" {
		states = append(states, assume(instance))
	}
	return append(states, assume(""))
}

// requireContents has a script test the event's files again, as they may be overwritten before it runs.
func (o *Outcome) requireContents(e *ListedEvent) {
	seen := map[FileKey]bool{}
	for _, probe := range e.Probes {
		if !seen[probe.FileKey()] && probe.Digest() != "" && probe.Stale() == "" {
			o.Conditions = append(o.Conditions, shell.HasContents(probe.Path, probe.Digest()))
		}
		seen[probe.FileKey()] = true
	}
}

// assumeInstanceAsFound notes that the steps rely on the instance existing, or not existing, as it does now.
func (a *adder) assumeInstanceAsFound() {
	instance := a.within.Instance
	if instance == "" {
		return
	}
	folder := a.state.FS.Instance(instance).Path("")
	if a.state.HasInstance(instance) {
		a.assume(steps.Present(folder, Buffer(instance)+" is missing"))
	} else {
		a.assume(steps.Absent(folder, Buffer(instance)+" exists already"))
	}
}

// assumeAbsent notes that the steps rely on there being no event of that name.
func (a *adder) assumeAbsent(name tracefs.Event) {
	a.assume(steps.Absent(eventFolder(a.state.FS, name), "the event "+name.String()+" exists already"))
}

// assumePresent notes that the steps rely on the event. Its companions' names tell it from another of its name.
func (a *adder) assumePresent(e *ListedEvent) {
	for _, folder := range a.state.Folders(e) {
		a.assume(steps.Present(folder, "the event "+e.String()+" is missing"))
	}
}

func (a *adder) assume(condition steps.Condition) {
	if !slices.Contains(a.outcome.assumes, condition) {
		a.outcome.assumes = append(a.outcome.assumes, condition)
	}
}
