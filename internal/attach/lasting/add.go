package lasting

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/internal/attach/filehold"
	"github.com/uprobe/uprobe/internal/attach/owner"
	"github.com/uprobe/uprobe/internal/attach/steps"
	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/probe/pack"
	"github.com/uprobe/uprobe/internal/text"
	"github.com/uprobe/uprobe/tracefs"
)

// maxEvents bounds one `add`; removing that many takes about half a minute.
const maxEvents = 128

// adder plans one `add`.
type adder struct {
	state   *State
	outcome Outcome
	within  Within
	// host is the machine that will take the steps.
	host host.Facts
	// instanceReady says that the instance exists, or that a step so far creates it.
	instanceReady, ownsInstance bool
}

// Add defines and enables the drafts. What exists already is only enabled.
//
// A companion is the only record that an event or an instance is ours, so it is defined before either.
// Wherever the steps stop, [State.Remove] and [State.Sweep] find all that they made.
func (s *State) Add(drafts []*Draft, within Within) (*Outcome, error) {
	return s.add(drafts, within, host.This())
}

func (s *State) add(drafts []*Draft, within Within, machine host.Facts) (*Outcome, error) {
	within.Group = cmp.Or(within.Group, DefaultGroup)
	if owner.IsRun(within.Group) || owner.IsRun(within.Instance) {
		return nil, diag.Failf("names that start with %s belong to single runs, and are cleaned up", owner.Prefix).
			Hintf("choose another")
	}
	a := &adder{state: s, within: within, host: machine}
	if s.unshared {
		var err error
		if drafts, a.outcome.Notes, err = oneProbeEach(drafts); err != nil {
			return nil, err
		}
	}
	if len(drafts) > maxEvents {
		return nil, diag.Failf("these sites need %d events, and more than %d are slow to remove", len(drafts), maxEvents).
			Hintf("narrow the pattern, or use `uprobe trace`")
	}
	a.findInstance()
	for _, d := range drafts {
		if err := a.addDraft(d); err != nil {
			return nil, err
		}
	}
	a.assumeInstanceAsFound()
	a.outcome.Notes.Add(s.adviseIfOff(within.Instance)...)
	return &a.outcome, nil
}

// findInstance learns whether the instance exists, and whether it is one that `add` creates.
func (a *adder) findInstance() {
	a.instanceReady = a.state.HasInstance(a.within.Instance)
	a.ownsInstance = !a.instanceReady
	for _, e := range slices.Concat(a.state.Events, a.state.orphans) {
		if !a.ownsInstance && e.Home == a.within.Instance && e.ownsHome {
			a.ownsInstance = true
			a.assume(steps.Present(eventFolder(a.state.FS, e.companions[0]), Buffer(a.within.Instance)+" is not ours"))
		}
	}
}

// enableDraft enables the draft's event, first creating the instance if this is its first use.
func (a *adder) enableDraft(d *Draft, name tracefs.Event, instance string) {
	if !a.instanceReady {
		in := a.state.FS.Instance(a.within.Instance)
		a.outcome.Steps = append(a.outcome.Steps, steps.Step{
			Why: "Create the instance, a buffer of its own.",
			Do:  in.Create(), UndoWhy: "Remove the instance.", Undo: in.Remove(),
		})
		a.outcome.donef("Created the instance %s.", a.within.Instance)
		a.instanceReady = true
	}
	a.outcome.Steps = append(a.outcome.Steps, a.state.enable(name, instance, d.Filter, steps.WhileMapped(d.File))...)
}

func (a *adder) addDraft(d *Draft) error {
	if err := pack.CheckStrings(d.Probes[0].Probe, a.host); err != nil {
		return err
	}
	file, err := newFile(d.File.OSFile(), d.File.DiskPath())
	if err != nil {
		return err
	}
	if err := a.checkFile(d, file); err != nil {
		return err
	}
	if !d.Unguarded {
		a.outcome.wantGuard(file)
	}
	return a.addUnderFreeName(d, file)
}

// checkFile fails if the file has changed since the draft was made, or since an earlier probe was put in it.
func (a *adder) checkFile(d *Draft, file File) error {
	now, err := file.Stat()
	if err != nil || !filehold.SameContents(d.File.Info(), now) {
		return diag.Failf("%s changed while it was being read", file.Path).Hintf("try again")
	}
	// The kernel would reuse what it remembers of the old instruction.
	for _, e := range a.state.On(file.Keys()) {
		if err := e.checkIntact(); err != nil {
			return err
		}
	}
	return nil
}

// addUnderFreeName tries NAME, NAME_2 and so on, until it finds one that is free or already is this event.
// A name that the user chose is never changed: its event is extended, or the draft is refused.
func (a *adder) addUnderFreeName(d *Draft, file File) error {
	for attempt := 1; ; attempt++ {
		name := tracefs.Event{Group: a.within.Group, Name: d.Name}
		if attempt > 1 {
			name.Name += "_" + strconv.Itoa(attempt)
		}
		if slices.Contains(a.outcome.Added, name) {
			continue
		}
		existing := a.state.event(name)
		if existing == nil {
			a.assumeAbsent(name)
			a.outcome.Added = append(a.outcome.Added, name)
			return a.define(d, file, name)
		}
		a.assumePresent(existing)
		missing := missingFrom(existing, d, file)
		switch {
		case existing.Ours && existing.Home != a.within.Instance && d.Named:
			return diag.Failf("%s exists, in %s", name, Buffer(existing.Home)).Hintf("choose another name")
		case existing.Ours && existing.Home != a.within.Instance: // so that each instance's probes can be removed alone
		case len(missing.Probes) == 0 && existing.Filter == d.Filter:
			a.outcome.Added = append(a.outcome.Added, name)
			a.reuse(existing, d)
			return nil
		case d.Named:
			a.outcome.Added = append(a.outcome.Added, name)
			return a.extend(existing, missing, file)
		}
		a.outcome.Notes.Add(existing.adviseIfStale()...)
	}
}

// missingFrom returns the part of d that e lacks.
func missingFrom(e *ListedEvent, d *Draft, file File) *Draft {
	missing := *d
	missing.Probes = slices.DeleteFunc(slices.Clone(d.Probes), func(wanted DraftProbe) bool {
		return slices.ContainsFunc(e.Probes, func(s ListedProbe) bool {
			sameFile := slices.Contains(file.Keys(), s.FileKey()) || s.FileKey() == FileKey(wanted.Path)
			samePlace := s.Definition.Offset == wanted.Offset && s.Definition.Return == wanted.Return
			return sameFile && samePlace && slices.EqualFunc(s.Definition.Args, wanted.Args, sameArg)
		})
	})
	return &missing
}

// sameArg allows for the names that the kernel makes up.
func sameArg(listed, wanted tracefs.Arg) bool {
	return listed.Fetch == wanted.Fetch && listed.Type == wanted.Type && (wanted.Name == "" || listed.Name == wanted.Name)
}

func (a *adder) reuse(e *ListedEvent, d *Draft) {
	if slices.Contains(e.EnabledIn, a.within.Instance) && a.host.Known() {
		a.outcome.donef("%s is already there and enabled: %s.", e.Event, describe(d))
		return
	}
	a.enableDraft(d, e.Event, a.within.Instance)
	a.outcome.donef("%s is already there, and now enabled: %s.", e.Event, describe(d))
}

func (a *adder) define(d *Draft, file File, name tracefs.Event) error {
	if err := a.defineProbes(d, file, name, a.state.FS.Remove(name)); err != nil {
		return err
	}
	a.enableDraft(d, name, a.within.Instance)
	a.outcome.donef("Added and enabled %s: %s.", name, describe(d))
	return nil
}

// extend adds the sites of d to an event that the user named.
func (a *adder) extend(e *ListedEvent, d *Draft, file File) error {
	undo := a.state.FS.RemoveProbes(d.definitions(e.Event)...)
	if !e.Ours || !hasSameFormat(e, d) || hasProbeAtSameOffset(e, d, file) || e.Filter != d.Filter {
		return diag.Failf("%s exists with another definition", e.Event).
			Hintf("choose another name, or first run `uprobe rm %s`", e.Event)
	}
	if err := e.checkIntact(); err != nil {
		return err
	}
	if a.state.unshared || undo.Err() != nil {
		return diag.Failf("%s exists, and with this kernel or path a site cannot safely join it", e.Event).
			Hintf("choose another name")
	}
	if !d.Unguarded && !e.unguarded && a.host.Known() {
		if err := a.outcome.wantGuardsFor(e); err != nil {
			return err
		}
	}
	// An enabled event accepts a new probe, and does not arm it.
	for _, instance := range e.EnabledIn {
		a.outcome.Steps = append(a.outcome.Steps, a.state.disable(e.Event, instance))
	}
	if err := a.defineProbes(d, file, e.Event, undo); err != nil {
		return err
	}
	instances := append([]string{a.within.Instance}, e.EnabledIn...)
	slices.Sort(instances)
	for _, instance := range slices.Compact(instances) {
		a.enableDraft(d, e.Event, instance)
	}
	a.outcome.donef("Added to %s and enabled it: %s.", e.Event, describe(d))
	return nil
}

// hasSameFormat reports whether the draft's probes record what the event's do, from wherever they fetch it.
func hasSameFormat(e *ListedEvent, d *Draft) bool {
	if len(d.Probes) == 0 {
		return false
	}
	listed, wanted := e.Probes[0].Definition, d.Probes[0].Probe
	return listed.Return == wanted.Return && slices.EqualFunc(listed.Args, wanted.Args, func(have, want tracefs.Arg) bool {
		want.Fetch = have.Fetch
		return sameArg(have, want)
	})
}

func hasProbeAtSameOffset(e *ListedEvent, d *Draft, file File) bool {
	for _, listed := range e.Probes {
		for _, wanted := range d.Probes {
			if listed.Path == file.Path && listed.Definition.Offset == wanted.Offset {
				return true
			}
		}
	}
	return false
}

func (a *adder) defineProbes(d *Draft, file File, name tracefs.Event, undo tracefs.Change) error {
	if !a.state.unshared {
		if err := a.defineCompanion(d, file, name); err != nil {
			return err
		}
		a.removeOrphansOf(name)
	}
	a.outcome.Steps = append(a.outcome.Steps, steps.Step{
		Why: "Define the probe for " + describe(d) + ".",
		Do:  a.state.FS.DefineOn(file.File, d.definitions(name)...), Probes: len(d.Probes),
		UndoWhy: "Remove it.", Undo: undo,
	})
	return nil
}

// describe says in a few words what a draft probes.
func describe(d *Draft) string {
	funcs := map[string]bool{}
	offsets := make([]string, len(d.Probes))
	for i, probe := range d.Probes {
		funcs[probe.Func] = true
		offsets[i] = text.Hex(probe.Offset).String()
	}
	what := d.Probes[0].Func
	if len(funcs) > 1 {
		what = text.Count(len(funcs), "function")
	}
	if d.Leaves || d.Probes[0].Return {
		what = "the return from " + what
	}
	const shown = 4
	if len(offsets) > shown {
		return fmt.Sprintf("%s at %d offsets in %s", what, len(offsets), d.File.Path())
	}
	return fmt.Sprintf("%s at %s:%s", what, d.File.Path(), strings.Join(offsets, ", "))
}
