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
	"github.com/uprobe/uprobe/internal/probe/pack"
	"github.com/uprobe/uprobe/internal/text"
	"github.com/uprobe/uprobe/tracefs"
)

// maxEvents bounds one `add`; removing that many takes about half a minute.
const maxEvents = 128

type adder struct {
	*State
	Outcome
	Within
	// portable says that the steps are for a script, which may run on another machine.
	portable bool
	// instanceReady says that the instance exists, or that a step so far creates it.
	instanceReady, ownsInstance bool
}

// Add defines and enables the drafts. What exists already is only enabled.
//
// A companion is the only record that an event or an instance is ours, so it is defined before either.
// Wherever the steps stop, [State.Remove] and [State.Sweep] find all that they made.
func (s *State) Add(drafts []*Draft, sc Within) (*Outcome, error) { return s.add(drafts, sc, false) }

func (s *State) add(drafts []*Draft, sc Within, portable bool) (*Outcome, error) {
	sc.Group = cmp.Or(sc.Group, DefaultGroup)
	if owner.IsRun(sc.Group) || owner.IsRun(sc.Instance) {
		return nil, fmt.Errorf("names that start with %s belong to single runs, and are cleaned up; choose another", owner.Prefix)
	}
	if s.unshared {
		drafts = oneSiteEach(drafts)
	}
	if len(drafts) > maxEvents {
		return nil, fmt.Errorf("these sites need %d events, and more than %d are slow to remove; narrow the pattern, or use `uprobe trace`", len(drafts), maxEvents)
	}
	a := &adder{State: s, Within: sc, portable: portable}
	a.findInstance()
	for _, d := range drafts {
		if err := a.addDraft(d); err != nil {
			return nil, err
		}
	}
	if sc.Instance != "" && s.HasInstance(sc.Instance) {
		a.assume(steps.Present(s.FS.Instance(sc.Instance).Path(""), Buffer(sc.Instance)+" is missing"))
	} else if sc.Instance != "" {
		a.assume(steps.Absent(s.FS.Instance(sc.Instance).Path(""), Buffer(sc.Instance)+" exists already"))
	}
	a.note(s.WarnIfOff(sc.Instance))
	return &a.Outcome, nil
}

func oneSiteEach(drafts []*Draft) []*Draft {
	var split []*Draft
	for _, d := range drafts {
		for i := range d.Sites {
			one := *d
			one.Sites, one.Named = d.Sites[i:i+1], d.Named && i == 0
			split = append(split, &one)
		}
	}
	return split
}

// findInstance learns whether the instance exists, and whether it is one that `add` creates.
func (a *adder) findInstance() {
	a.instanceReady = a.HasInstance(a.Instance)
	a.ownsInstance = !a.instanceReady
	for _, e := range slices.Concat(a.Events, a.orphans) {
		if !a.ownsInstance && e.Home == a.Instance && e.ownsHome {
			a.ownsInstance = true
			a.assume(steps.Present(eventFolder(a.FS, e.companions[0]), Buffer(a.Instance)+" is not ours"))
		}
	}
}

// enableDraft enables the draft's event, first creating the instance if this is its first use.
func (a *adder) enableDraft(d *Draft, name tracefs.Event, instance string) {
	if !a.instanceReady {
		in := a.FS.Instance(a.Instance)
		a.Steps = append(a.Steps, steps.Step{
			Why: "Create the instance, a buffer of its own.", Do: in.Create(), UndoWhy: "Remove the instance.", Undo: in.Remove(),
		})
		a.donef("Created the instance %s.", a.Instance)
		a.instanceReady = true
	}
	a.Steps = append(a.Steps, a.enable(name, instance, d.Filter, steps.WhileMapped(d.File))...)
}

func (a *adder) addDraft(d *Draft) error {
	if err := pack.CheckStrings(d.Sites[0].Probe); err != nil && !a.portable {
		return err
	}
	file, err := newFile(d.File.OSFile(), d.File.Path())
	if err != nil {
		return err
	}
	if now, err := file.Stat(); err != nil || !filehold.SameContents(d.File.Info(), now) {
		return fmt.Errorf("%s changed while it was being read; try again", file.Path)
	}
	// The kernel would reuse what it remembers of the old instruction.
	for _, e := range a.On(file.Keys()) {
		if err := e.checkIntact(); err != nil {
			return err
		}
	}
	if !d.Unguarded {
		a.expose(file)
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
		if existing == nil {
			a.assumeAbsent(name)
			a.Added = append(a.Added, name)
			return a.define(d, file, name)
		}
		a.assumePresent(existing)
		missing := missingFrom(existing, d, file)
		switch {
		case existing.Ours && existing.Home != a.Instance && d.Named:
			return fmt.Errorf("%s exists, in %s; choose another name", name, Buffer(existing.Home))
		case existing.Ours && existing.Home != a.Instance: // so that each instance's probes can be removed alone
		case len(missing.Sites) == 0 && existing.Filter == d.Filter:
			a.Added = append(a.Added, name)
			a.reuse(existing, d)
			return nil
		case d.Named:
			a.Added = append(a.Added, name)
			return a.extend(existing, missing, file)
		}
		a.note(existing.WarnIfStale())
	}
}

// missingFrom returns the part of d that e lacks.
func missingFrom(e *ListedEvent, d *Draft, file File) *Draft {
	missing := *d
	missing.Sites = slices.DeleteFunc(slices.Clone(d.Sites), func(wanted DraftSite) bool {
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
	if slices.Contains(e.EnabledIn, a.Instance) && !a.portable {
		a.donef("%s is already there and enabled: %s.", e.Event, describe(d))
		return
	}
	a.enableDraft(d, e.Event, a.Instance)
	a.donef("%s is already there, and now enabled: %s.", e.Event, describe(d))
}

func (a *adder) define(d *Draft, file File, name tracefs.Event) error {
	if err := a.defineProbes(d, file, name, a.FS.Remove(name)); err != nil {
		return err
	}
	a.enableDraft(d, name, a.Instance)
	a.donef("Added and enabled %s: %s.", name, describe(d))
	return nil
}

// extend adds the sites of d to an event that the user named.
func (a *adder) extend(e *ListedEvent, d *Draft, file File) error {
	sameArgs := len(d.Sites) > 0 && e.Probes[0].Definition.Return == d.Sites[0].Return &&
		slices.EqualFunc(e.Probes[0].Definition.Args, d.Sites[0].Args, func(listed, wanted tracefs.Arg) bool {
			wanted.Fetch = listed.Fetch
			return sameArg(listed, wanted)
		})
	undo := a.FS.RemoveProbes(d.probes(e.Event)...)
	occupied := slices.ContainsFunc(e.Probes, func(s ListedProbe) bool {
		return s.Path == file.Path && slices.ContainsFunc(d.Sites, func(p DraftSite) bool { return p.Offset == s.Definition.Offset })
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
	if !d.Unguarded && !e.unguarded && !a.portable {
		if err := a.exposeFilesOf(e); err != nil {
			return err
		}
	}
	// An enabled event accepts a new probe, and does not arm it.
	for _, instance := range e.EnabledIn {
		a.Steps = append(a.Steps, a.disable(e.Event, instance))
	}
	if err := a.defineProbes(d, file, e.Event, undo); err != nil {
		return err
	}
	for _, instance := range slices.Compact(slices.Sorted(slices.Values(append([]string{a.Instance}, e.EnabledIn...)))) {
		a.enableDraft(d, e.Event, instance)
	}
	a.donef("Added to %s and enabled it: %s.", e.Event, describe(d))
	return nil
}

func (a *adder) defineProbes(d *Draft, file File, name tracefs.Event, undo tracefs.Change) error {
	if !a.unshared {
		if err := a.defineCompanion(d, file, name); err != nil {
			return err
		}
		a.removeOrphansOf(name)
	}
	a.Steps = append(a.Steps, steps.Step{
		Why: "Define the probe for " + describe(d) + ".", Do: a.FS.DefineOn(file.File, d.probes(name)...), Probes: len(d.Sites),
		UndoWhy: "Remove it.", Undo: undo,
	})
	return nil
}

func (a *adder) defineCompanion(d *Draft, file File, name tracefs.Event) error {
	labels := make([]label, len(d.Sites))
	for i, site := range d.Sites {
		labels[i] = label{
			event: name, path: file.Path, name: site.Func, identity: file.identity,
			instance: a.Instance, ownsInstance: a.ownsInstance,
			leaves: d.Leaves, tailJump: site.TailJump, approximate: site.Approximate,
			unguarded: d.Unguarded, filter: d.Filter,
		}
		if a.portable { // of this machine's file, only the contents hold elsewhere
			labels[i].path, labels[i].identity = site.Path, identity{digest: file.Digest()}
		}
	}
	probes := d.probes(name)
	companion := companionEvent(probes[0], labels[0], 0)
	for attempt := 1; a.isOrphan(companion); attempt++ {
		companion = companionEvent(probes[0], labels[0], attempt)
	}
	notes, err := companions(companion, probes, labels)
	if err != nil {
		return err
	}
	a.Steps = append(a.Steps, steps.Step{
		Why: "Keep the path and function name of " + name.String() + " in a companion event, which is never enabled.",
		Do:  a.FS.DefineOn(file.File, notes...), Probes: len(notes),
		UndoWhy: "Remove the companion.", Undo: a.FS.Remove(companion),
	})
	return nil
}

func (a *adder) isOrphan(companion tracefs.Event) bool {
	return slices.ContainsFunc(a.orphans, func(orphan *ListedEvent) bool { return orphan.companions[0] == companion })
}

// removeOrphansOf removes old labels that would be taken for those of the event's new probes.
func (a *adder) removeOrphansOf(name tracefs.Event) {
	orphans := slices.DeleteFunc(slices.Clone(a.orphans), func(orphan *ListedEvent) bool { return orphan.Event != name })
	for _, orphan := range orphans {
		a.assume(steps.Present(eventFolder(a.FS, orphan.companions[0]), "an old companion of "+name.String()+" is missing"))
	}
	abandoned := slices.DeleteFunc(a.abandonedInstances(orphans), func(instance string) bool { return instance == a.Instance })
	a.Steps = append(a.Steps, a.removeRemains(orphans, abandoned)...)
}

func describe(d *Draft) string {
	funcs := map[string]bool{}
	offsets := make([]string, len(d.Sites))
	for i, site := range d.Sites {
		funcs[site.Func] = true
		offsets[i] = text.Hex(site.Offset).String()
	}
	what := d.Sites[0].Func
	if len(funcs) > 1 {
		what = text.Count(len(funcs), "function")
	}
	if d.Leaves || d.Sites[0].Return {
		what = "the return from " + what
	}
	const shown = 4
	if len(offsets) > shown {
		return fmt.Sprintf("%s at %d offsets in %s", what, len(offsets), d.File.Path())
	}
	return fmt.Sprintf("%s at %s:%s", what, d.File.Path(), strings.Join(offsets, ", "))
}
