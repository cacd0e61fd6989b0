// Package instance describes the changes to tracefs that set a run up: its private instance, and its probes.
// It makes none of them, so a live run and its script come from the same steps.
package instance

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/uprobe/uprobe/internal/attach/steps"
	"github.com/uprobe/uprobe/internal/probe/pack"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/internal/text"
	"github.com/uprobe/uprobe/tracefs"
)

// definitionsPerStep makes a step short enough to show progress and to notice an interrupt.
const definitionsPerStep = 250

// Private is the private instance of a run. Its steps come in the order of its methods.
type Private struct {
	FS *tracefs.FS
	// Name is that of the instance and of the event group.
	Name string
}

// Instance returns the run's instance.
func (p Private) Instance() tracefs.Instance { return p.FS.Instance(p.Name) }

// Create returns the step that makes the instance.
func (p Private) Create() steps.Step {
	return steps.Step{
		Why: "Create a private instance, so that no one else's buffer or filters are touched.", Do: p.Instance().Create(),
		UndoWhy: "Remove the instance.", Undo: p.Instance().Remove(),
	}
}

// AllowMarkers returns the steps after which a write to trace_marker shows, with its writer's id, as a plain line of text.
func (p Private) AllowMarkers() []steps.Step {
	in := p.Instance()
	list := []steps.Step{
		{Why: "Let the command write a marker, whose record shows its id outside this PID namespace.", Do: in.SetOption("markers", true)},
		{Do: in.SetTracing(true)},
		{Do: in.SetOption("context-info", true)},
	}
	for _, option := range []string{"latency-format", "raw", "hex", "bin", "printk-msg-only"} {
		list = append(list, steps.Step{Do: in.SetOption(option, false), Guard: ifPresent})
	}
	return list
}

// Pause returns the step that holds recording back.
func (p Private) Pause() steps.Step {
	return steps.Step{Why: "Record nothing until every probe is in place.", Do: p.Instance().SetTracing(false)}
}

// Settings configure an instance.
type Settings struct {
	// Kilobytes is the size of each CPU's buffer.
	Kilobytes int
	// WakePercent is how full a buffer gets before its reader is woken.
	WakePercent int
	Stacks      bool
	// OnlyListed leaves out the threads and children that the followed threads start.
	OnlyListed bool
}

// Configure returns the steps that set all that the reader relies on, as an instance inherits the top level's options.
func (p Private) Configure(s Settings) []steps.Step {
	in := p.Instance()
	forks := "Follow new threads and children of traced ones."
	if s.OnlyListed {
		forks = "Leave out the threads and children that the traced ones start."
	}
	return []steps.Step{
		{Why: "Use a clock that agrees across CPUs.", Do: in.SetClock("mono")},
		// Resizing a paused buffer makes the kernel wait for a grace period.
		{Why: "Size each CPU's buffer.", Do: in.SetBufferSize(s.Kilobytes)},
		p.Pause(),
		{Why: "Wake the reader early only for a batch of events.", Do: in.SetWakePercent(s.WakePercent)},
		{Why: "Overwrite when full: only then does the kernel mark where events were lost.", Do: in.SetOption("overwrite", true)},
		{Why: forks, Do: in.SetOption("event-fork", !s.OnlyListed)},
		{Why: "Choose what is recorded with each event.", Do: in.SetOption("userstacktrace", s.Stacks)},
		{Do: in.SetOption("stacktrace", false)},
		{Why: "Let the reader wait for data.", Do: in.SetOption("block", false)},
	}
}

// ifPresent guards the setting of an option that some kernels have only at the top level.
func ifPresent(do func() error) error {
	if err := do(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Define returns the steps that define the layout's probes.
func (p Private) Define(layout *pack.Layout) []steps.Step {
	var list []steps.Step
	var event tracefs.Event
	for rest := layout.Definitions; len(rest) > 0; {
		var probes []tracefs.Probe
		taken := 0
		for _, d := range rest[:min(len(rest), definitionsPerStep)] {
			if d.File != rest[0].File || d.Event != rest[0].Event {
				break
			}
			taken++
			probes = append(probes, d.Probe)
			if d.Primer != nil {
				probes = append(probes, *d.Primer)
			}
		}
		step := steps.Step{Why: describeBatch(rest[:taken]), Do: p.FS.DefineOn(rest[0].File.OSFile(), probes...), Probes: taken}
		if len(probes) > taken {
			const primer = " Site %d first fills the slots with the stack pointer, which a read that faults leaves there."
			step.Why += fmt.Sprintf(primer, pack.PrimerSite)
		}
		if rest[0].Event != event { // the event's first batch removes all of it
			event = rest[0].Event
			step.UndoWhy, step.Undo = "Remove the event "+event.Name+".", p.FS.Remove(event)
		}
		list, rest = append(list, step), rest[taken:]
	}
	return list
}

func describeBatch(batch []pack.Definition) string {
	if len(batch) == 1 {
		return "Define the probe for " + place.Describe(batch[0].Members[0].Site) + "."
	}
	return fmt.Sprintf("Define %s in one event, as each event takes about 100 ms to remove.", text.Count(len(batch), "probe"))
}

// Follow returns the step that limits the instance to some threads.
func (p Private) Follow(tids ...int) steps.Step {
	return steps.Step{Why: "Record only the traced process's threads.", Do: p.Instance().AddThreads(tids...)}
}

// Enable returns the steps that set the layout's filters and put its breakpoints in place.
func (p Private) Enable(layout *pack.Layout) []steps.Step {
	var list []steps.Step
	for _, event := range layout.Events {
		if filter := event.KernelFilter(); filter != "" {
			list = append(list, steps.Step{Why: "Filter in the kernel.", Do: p.Instance().SetFilter(event.Event, filter)})
		}
	}
	group := tracefs.Event{Group: p.Name}
	return append(list, steps.Step{
		Why: "Enable the probes: the kernel now writes breakpoints into the code.", Do: p.Instance().Enable(group, true),
		UndoWhy: "Disable the probes, which restores the code.", Undo: p.Instance().Enable(group, false),
		Guard: steps.WhileMapped(layout.Files()...),
	})
}

// Start returns the step that starts recording.
func (p Private) Start() steps.Step {
	return steps.Step{
		Why: "Start recording.", Do: p.Instance().SetTracing(true),
		UndoWhy: "Stop recording.", Undo: p.Instance().SetTracing(false),
	}
}
