package manager

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/internal/lease"
	"github.com/uprobe/uprobe/internal/plan"
	"github.com/uprobe/uprobe/internal/steps"
	"github.com/uprobe/uprobe/internal/text"
	"github.com/uprobe/uprobe/tracefs"
)

// maxEvents bounds one `add`; removing that many takes about half a minute.
const maxEvents = 128

type adder struct {
	*State
	Outcome
	Scope
	ownsInstance bool
}

// Add defines and enables the drafts. What exists already is only enabled.
func (s *State) Add(drafts []*Draft, sc Scope) (*Outcome, error) {
	sc.Group = cmp.Or(sc.Group, DefaultGroup)
	if lease.IsRun(sc.Group) || lease.IsRun(sc.Instance) {
		return nil, fmt.Errorf("names that start with %s belong to single runs, and are cleaned up; choose another", lease.Prefix)
	}
	if s.unshared {
		drafts = oneSiteEach(drafts)
	}
	if len(drafts) > maxEvents {
		return nil, fmt.Errorf("these sites need %d events, and more than %d are slow to remove; narrow the pattern, or use `uprobe trace`", len(drafts), maxEvents)
	}
	a := &adder{State: s, Scope: sc}
	a.ensureInstance()
	for _, d := range drafts {
		if err := cmp.Or(plan.CheckStrings(d.Probes[0]), a.add(d)); err != nil {
			return nil, err
		}
	}
	a.note(s.WarnIfOff(sc.Instance))
	return &a.Outcome, nil
}

func oneSiteEach(drafts []*Draft) []*Draft {
	var split []*Draft
	for _, d := range drafts {
		for i := range d.Probes {
			one := *d
			one.Probes, one.Funcs, one.Named = d.Probes[i:i+1], d.Funcs[i:i+1], d.Named && i == 0
			split = append(split, &one)
		}
	}
	return split
}

func (a *adder) ensureInstance() {
	if a.HasInstance(a.Instance) {
		a.ownsInstance = slices.ContainsFunc(a.Events, func(e *Event) bool { return e.Home == a.Instance && e.ownsHome })
		return
	}
	in := a.FS.Instance(a.Instance)
	a.ownsInstance = true
	a.Steps = append(a.Steps, steps.Step{
		Why: "Create the instance, a buffer of its own.", Do: in.Create(), UndoWhy: "Remove the instance.", Undo: in.Remove(),
	})
	a.donef("Created the instance %s.", a.Instance)
}

func (a *adder) add(d *Draft) error {
	// The kernel would reuse what it remembers of the old instruction.
	inode := identify(d.File.OSFile()).inode
	for _, e := range a.Events {
		if e.Sites[0].identity.inode == inode {
			if err := e.checkIntact(); err != nil {
				return err
			}
		}
	}
	for attempt := 1; ; attempt++ {
		name := tracefs.Event{Group: a.Group, Name: d.Name}
		if attempt > 1 {
			name.Name += "_" + strconv.Itoa(attempt)
		}
		if slices.Contains(a.Added, name) {
			continue
		}
		existing := a.event(name)
		switch {
		case existing == nil:
			a.Added = append(a.Added, name)
			return a.define(d, name)
		case existing.Ours && existing.Home != a.Instance && d.Named:
			return fmt.Errorf("%s exists, in %s; choose another name", name, Buffer(existing.Home))
		case existing.Ours && existing.Home != a.Instance: // so that each instance's probes can be removed alone
		case len(missingFrom(existing, d).Probes) == 0 && existing.Filter == d.Filter:
			a.Added = append(a.Added, name)
			a.reuse(existing, d)
			return nil
		case d.Named:
			a.Added = append(a.Added, name)
			return a.extend(existing, d)
		}
		a.note(existing.WarnIfStale())
	}
}

// missingFrom returns the part of d that e lacks.
func missingFrom(e *Event, d *Draft) *Draft {
	id := identify(d.File.OSFile())
	missing := *d
	missing.Probes, missing.Funcs = nil, nil
	for i, p := range d.Probes {
		if !slices.ContainsFunc(e.Sites, func(s Site) bool {
			sameFile := s.identity == id || s.identity == (identity{}) && s.Path == p.Path
			return sameFile && s.Probe.Offset == p.Offset && s.Probe.Return == p.Return && slices.EqualFunc(s.Probe.Args, p.Args, sameArg)
		}) {
			missing.Probes, missing.Funcs = append(missing.Probes, p), append(missing.Funcs, d.Funcs[i])
		}
	}
	return &missing
}

// sameArg allows for the names that the kernel makes up.
func sameArg(listed, wanted tracefs.Arg) bool {
	return listed.Fetch == wanted.Fetch && listed.Type == wanted.Type && (wanted.Name == "" || listed.Name == wanted.Name)
}

func (a *adder) reuse(e *Event, d *Draft) {
	if slices.Contains(e.EnabledIn, a.Instance) {
		a.donef("%s is already there and enabled: %s.", e.Event, describe(d))
		return
	}
	a.Steps = append(a.Steps, a.enable(e.Event, a.Instance, e.Filter, plan.WhileMapped(d.File))...)
	a.donef("%s is already there, and now enabled: %s.", e.Event, describe(d))
}

func (a *adder) define(d *Draft, name tracefs.Event) error {
	for _, orphan := range a.orphans {
		if orphan.Event == name {
			a.Steps = append(a.Steps, a.removeCompanions(orphan)...)
		}
	}
	if err := a.defineProbes(d, name, a.FS.Remove(name)); err != nil {
		return err
	}
	a.Steps = append(a.Steps, a.enable(name, a.Instance, d.Filter, plan.WhileMapped(d.File))...)
	a.donef("Added and enabled %s: %s.", name, describe(d))
	return nil
}

// extend adds sites to an event that the user named.
func (a *adder) extend(e *Event, d *Draft) error {
	d = missingFrom(e, d)
	sameArgs := len(d.Probes) > 0 && e.Sites[0].Probe.Return == d.Probes[0].Return &&
		slices.EqualFunc(e.Sites[0].Probe.Args, d.Probes[0].Args, func(listed, wanted tracefs.Arg) bool {
			wanted.Fetch = listed.Fetch
			return sameArg(listed, wanted)
		})
	undo := a.FS.RemoveProbes(inEvent(d.Probes, e.Event)...)
	occupied := slices.ContainsFunc(e.Sites, func(s Site) bool {
		return s.Path == d.File.Path() && slices.ContainsFunc(d.Probes, func(p tracefs.Probe) bool { return p.Offset == s.Probe.Offset })
	})
	if !e.Ours || !sameArgs || occupied || e.Filter != d.Filter {
		return fmt.Errorf("%s exists with another definition; choose another name, or first run `uprobe rm %[1]s`", e.Event)
	}
	if err := e.checkIntact(); err != nil {
		return err
	}
	if a.unshared || undo.Err() != nil {
		return fmt.Errorf("%s exists, and with this kernel or path a site cannot safely join it; choose another name", e.Event)
	}
	// An enabled event accepts a new probe, and does not arm it.
	for _, instance := range e.EnabledIn {
		a.Steps = append(a.Steps, a.disable(e.Event, instance))
	}
	if err := a.defineProbes(d, e.Event, undo); err != nil {
		return err
	}
	for _, instance := range slices.Compact(slices.Sorted(slices.Values(append([]string{a.Instance}, e.EnabledIn...)))) {
		a.Steps = append(a.Steps, a.enable(e.Event, instance, d.Filter, plan.WhileMapped(d.File))...)
	}
	a.donef("Added to %s and enabled it: %s.", e.Event, describe(d))
	return nil
}

func inEvent(probes []tracefs.Probe, name tracefs.Event) []tracefs.Probe {
	probes = slices.Clone(probes)
	for i := range probes {
		probes[i].Event = name
	}
	return probes
}

func (a *adder) defineProbes(d *Draft, name tracefs.Event, undo tracefs.Change) error {
	file, probes := d.File.OSFile(), inEvent(d.Probes, name)
	a.Steps = append(a.Steps, steps.Step{
		Why: "Define the probe for " + describe(d) + ".", Do: a.FS.DefineOn(file, probes...), Probes: len(probes),
		UndoWhy: "Remove it.", Undo: undo,
	})
	if a.unshared {
		return nil
	}
	labels := make([]label, len(probes))
	for i := range labels {
		labels[i] = label{
			event: name, path: d.File.Path(), name: d.Funcs[i], identity: identify(file),
			instance: a.Instance, ownsInstance: a.ownsInstance, leaves: d.Leaves, filter: d.Filter,
		}
	}
	notes, err := companions(probes, labels)
	if err != nil {
		return err
	}
	a.Steps = append(a.Steps, steps.Step{
		Why: "Keep its path and function name in a companion event, which is never enabled.", Do: a.FS.DefineOn(file, notes...), Probes: len(notes),
		UndoWhy: "Remove the companion.", Undo: a.FS.Remove(notes[0].Event),
	})
	return nil
}

func describe(d *Draft) string {
	what := d.Funcs[0]
	if funcs := slices.Compact(slices.Sorted(slices.Values(d.Funcs))); len(funcs) > 1 {
		what = text.Count(len(funcs), "function")
	}
	if d.Leaves || d.Probes[0].Return {
		what = "the return from " + what
	}
	const shown = 4
	if len(d.Probes) > shown {
		return fmt.Sprintf("%s at %d offsets in %s", what, len(d.Probes), d.File.Path())
	}
	offsets := make([]string, len(d.Probes))
	for i, p := range d.Probes {
		offsets[i] = text.Hex(p.Offset).String()
	}
	return fmt.Sprintf("%s at %s:%s", what, d.File.Path(), strings.Join(offsets, ", "))
}
