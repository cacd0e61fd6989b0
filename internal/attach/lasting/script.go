package lasting

import (
	"fmt"
	"slices"

	"github.com/uprobe/uprobe/internal/attach/shell"
	"github.com/uprobe/uprobe/internal/attach/steps"
	"github.com/uprobe/uprobe/tracefs"
)

// AddScript returns [State.Add] as a script for the tracefs of any machine, which first tests the given conditions.
//
// What adding takes depends on the events and the instance that exist. So the script has a plan for a kernel that has
// those of s, and for one that has none, and chooses where it runs.
func (s *State) AddScript(tfs *tracefs.FS, drafts []*Draft, sc Within, first ...steps.Condition) (
	script string, notes []string, err error,
) {
	var plans []steps.Plan
	var bare *Outcome
	for _, state := range s.likelyStates(tfs, sc.Instance) {
		bare, err = state.add(drafts, sc, true)
		if err == nil {
			err = steps.Check(bare.Steps)
		}
		switch {
		case err != nil && state.Blind:
			return "", nil, err
		case err != nil:
			notes = append(notes, fmt.Sprintf("The script is of no use on this machine: %v.", err))
		default:
			plans = append(plans, steps.Plan{Needs: bare.assumes, Steps: slices.Concat(bare.Steps, bare.Tidy)})
		}
	}
	var probes []tracefs.Probe
	for _, d := range drafts {
		probes = append(probes, d.probes(tracefs.Event{})...)
	}
	files, err := shell.FileConditions(bare.Steps)
	if err != nil {
		return "", nil, err
	}
	script = steps.ScriptHeader(tfs, slices.Concat(files, first)...) +
		steps.Require(shell.KernelConditions(tfs, probes, !s.unshared)...) +
		steps.Choose(plans)
	notes = append(notes, "A script leaves no guard: disable its probes before overwriting their file. "+
		"Where uprobe is installed, `uprobe enable` starts one.")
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
	for _, site := range e.Probes {
		if !seen[site.FileKey()] && site.Digest() != "" && site.Stale() == "" {
			o.Conditions = append(o.Conditions, shell.HasContents(site.Path, site.Digest()))
		}
		seen[site.FileKey()] = true
	}
}

// assumeAbsent notes that the steps rely on there being no event of that name.
func (a *adder) assumeAbsent(name tracefs.Event) {
	a.assume(steps.Absent(eventFolder(a.FS, name), "the event "+name.String()+" exists already"))
}

// assumePresent notes that the steps rely on the event. Its companions' names tell it from another of its name.
func (a *adder) assumePresent(e *ListedEvent) {
	for _, folder := range a.Folders(e) {
		a.assume(steps.Present(folder, "the event "+e.String()+" is missing"))
	}
}

func (a *adder) assume(condition steps.Condition) {
	if !slices.Contains(a.assumes, condition) {
		a.assumes = append(a.assumes, condition)
	}
}
