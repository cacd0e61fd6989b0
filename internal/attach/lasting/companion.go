package lasting

import (
	"slices"

	"github.com/uprobe/uprobe/internal/attach/steps"
	"github.com/uprobe/uprobe/tracefs"
)

// defineCompanion keeps the labels of the draft's probes in the kernel. See [label].
func (a *adder) defineCompanion(d *Draft, file File, name tracefs.Event) error {
	labels := make([]label, len(d.Probes))
	for i, probe := range d.Probes {
		labels[i] = label{
			event: name, path: file.Path, name: probe.Func, identity: file.identity,
			instance: a.within.Instance, ownsInstance: a.ownsInstance,
			leaves: d.Leaves, tailJump: probe.TailJump, approximate: probe.Approximate,
			unguarded: d.Unguarded, filter: d.Filter,
		}
		if !a.host.Known() { // of this machine's file, only the contents hold elsewhere
			labels[i].path, labels[i].identity = probe.Path, identity{digest: file.Digest()}
		}
	}
	probes := d.definitions(name)
	companion := companionEvent(probes[0], labels[0], 0)
	for attempt := 1; a.isOrphan(companion); attempt++ {
		companion = companionEvent(probes[0], labels[0], attempt)
	}
	labelled, err := companions(companion, probes, labels)
	if err != nil {
		return err
	}
	a.outcome.Steps = append(a.outcome.Steps, steps.Step{
		Why: "Keep the path and function name of " + name.String() + " in a companion event, which is never enabled.",
		Do:  a.state.FS.DefineOn(file.File, labelled...), Probes: len(labelled),
		UndoWhy: "Remove the companion.", Undo: a.state.FS.Remove(companion),
	})
	return nil
}

func (a *adder) isOrphan(companion tracefs.Event) bool {
	return slices.ContainsFunc(a.state.orphans, func(orphan *ListedEvent) bool {
		return orphan.companions[0] == companion
	})
}

// removeOrphansOf removes old labels that would be taken for those of the event's new probes.
func (a *adder) removeOrphansOf(name tracefs.Event) {
	orphans := eventsWhere(a.state.orphans, func(orphan *ListedEvent) bool { return orphan.Event == name })
	for _, orphan := range orphans {
		folder := eventFolder(a.state.FS, orphan.companions[0])
		a.assume(steps.Present(folder, "an old companion of "+name.String()+" is missing"))
	}
	abandoned := slices.DeleteFunc(a.state.abandonedInstances(orphans), func(instance string) bool {
		return instance == a.within.Instance
	})
	a.outcome.Steps = append(a.outcome.Steps, a.state.removeRemains(orphans, abandoned)...)
}
