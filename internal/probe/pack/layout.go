// Package pack turns placed probes into shared events. It writes nothing to the kernel.
//
// Removing an event takes about 100 ms, and only definitions with the same
// argument names and types can share one. So an event carries a probe's id and
// generic slots, and a [model.Table] says what the slots mean at each probe.
package pack

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/capture"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/internal/sorting"
	"github.com/uprobe/uprobe/tracefs"
)

// Options say what every event carries besides its probe's values.
type Options struct {
	// Comm fetches the thread's name.
	Comm bool
	// BareExits leaves it out at the end of a followed call, for views that show only whole calls.
	BareExits bool
	// Stacks says that hits have stacks. Those that need none get events of their own, as copying one is dear.
	Stacks bool
	// Heap says that the probes are an allocator's. See [model.Table].
	Heap bool
	// Unshared gives each probe its own event, for kernels without immediates.
	Unshared bool
	// Host is the machine on which the events will be defined. Nil stands for [host.Cautious].
	Host host.Facts
}

// SharedEvent is a trace event of a run.
type SharedEvent struct {
	tracefs.Event
	// Filter tests values in the kernel, if it is not "". [Event.KernelFilter] adds to it.
	Filter string
	// Primed says that some of the event's probes have primers.
	Primed bool
	// Strings says that the kernel copies whole strings, and so drops a hit whose strings are too long.
	Strings bool
	Return  bool
	// Stacks says that its hits need their stacks.
	Stacks bool
}

// Definition is one line of uprobe_events and the probes that it serves.
type Definition struct {
	tracefs.Probe
	File    *elfsym.File
	Members []*place.Probe
	// Probes are the members' indexes in the table.
	Probes []int
	// Primer, unless nil, is to be defined after the probe.
	Primer *tracefs.Probe
}

// Layout is a run's events.
type Layout struct {
	Group       string
	Events      []SharedEvent
	Definitions []Definition
	// Table lacks its Formats, which only the kernel can give.
	Table model.Table
	// Captures has the events that run BPF programs, which are not among Events.
	Captures *capture.Plan
	// Probes are the ones that were laid out, in the order of the table's.
	Probes []place.Probe
}

// Files returns the probed files.
func (l *Layout) Files() []*elfsym.File {
	var files []*elfsym.File
	seen := map[*elfsym.File]bool{}
	for _, d := range l.Definitions {
		if !seen[d.File] {
			seen[d.File] = true
			files = append(files, d.File)
		}
	}
	return files
}

// Pack lays the probes out in as few events of the group as suit them.
func Pack(probes []place.Probe, group string, opts Options) (*Layout, error) {
	opts.Host = host.OrCautious(opts.Host)
	layout := &Layout{Group: group, Table: tableOf(probes), Probes: probes}
	layout.Table.Stacks, layout.Table.Heap = opts.Stacks, opts.Heap
	// The end of a call is all that is shown of one whose start is not.
	opts.BareExits = opts.BareExits && !slices.ContainsFunc(probes, func(p place.Probe) bool { return p.Role == model.RoleStart })
	layout.Captures = capture.New(probes, &layout.Table, group)
	spots := findSpots(probes)
	showsStack := layout.Table.ShowsStack()
	for _, s := range spots {
		s.assignSlots(layout.Table.Probes, opts)
		s.showsStack = slices.ContainsFunc(s.ids, func(id int) bool { return showsStack(&layout.Table.Probes[id]) })
	}
	for i, c := range classify(spots, opts) {
		event := SharedEvent{
			Event:  tracefs.Event{Group: group, Name: fmt.Sprintf("%s%d", c.prefix(), i)},
			Filter: c.filter, Strings: c.shape.strings > 0, Return: c.kernelReturn, Stacks: c.stacks,
			Primed: slices.ContainsFunc(c.spots, func(s *spot) bool { return s.primed }),
		}
		layout.Events = append(layout.Events, event)
		for _, s := range c.spots {
			definition := s.definition(event.Event, c)
			if err := checkDefinition(definition, opts); err != nil {
				return nil, fmt.Errorf("cannot probe %s: %w", place.Describe(s.members[0].Site), err)
			}
			if s.primed {
				definition.Primer = s.primer(event.Event, c)
			}
			layout.Definitions = append(layout.Definitions, definition)
			for _, id := range s.ids {
				layout.Table.Probes[id].Event = event.Name
			}
		}
	}
	for i := range layout.Table.Probes {
		// The event's name is shown, so a result goes by that of its call's start.
		if probe := &layout.Table.Probes[i]; probe.Result != 0 && probe.Role != model.RoleRet {
			layout.Table.Probes[probe.Result].Event = probe.Event
		}
	}
	return layout, nil
}

// checkDefinition leaves the path to [tracefs.FS.DefineOn], which copes with any.
func checkDefinition(d Definition, opts Options) error {
	d.Path = "/"
	return cmp.Or(d.Validate(), CheckStrings(d.Probe, opts.Host))
}

// findSpots joins the probes on one instruction, which the kernel would fire in no promised order.
func findSpots(probes []place.Probe) []*spot {
	type key struct {
		file         *target.File
		offset       elfsym.Offset
		kernelReturn bool
	}
	var spots []*spot
	at := map[key]*spot{}
	for id := range probes {
		p := &probes[id]
		if p.Borrows {
			continue
		}
		k := key{p.Site.File, p.Offset, p.KernelReturn}
		if at[k] == nil {
			at[k] = &spot{}
			spots = append(spots, at[k])
		}
		at[k].ids = append(at[k].ids, id)
	}
	for _, s := range spots {
		sorting.Stable(s.ids, func(a, b int) int {
			return cmp.Compare(turnOf(&probes[a]), turnOf(&probes[b]))
		})
		for _, id := range s.ids {
			s.members = append(s.members, &probes[id])
		}
	}
	return spots
}

// turns is the order in which the probes on one instruction take its hit.
var turns = []model.Role{
	model.RoleSetjmp, model.RoleLongjmp, model.RoleCatch,
	model.RoleEntry, model.RoleStart, model.RoleBody, model.RoleHit, model.RoleExit, model.RoleReturn,
	model.RoleLoop, model.RoleJump, model.RoleRet, model.RoleThrow, model.RoleCleanup,
	model.RolePark, model.RoleSuspend, model.RoleYield, model.RoleWake, model.RoleReady, model.RoleRun,
}

// turnOf puts the ends of spans outside the call of the function that they are at, and an end before the next start.
func turnOf(p *place.Probe) int {
	const slotsPerRole = 3 // the ends of spans, their starts, and the probes of the role itself
	const spanEnd, spanStart, own = 0, 1, 2
	if p.Span == nil {
		return slotsPerRole*slices.Index(turns, p.Role) + own
	}
	before := model.RoleEntry
	switch {
	case p.Role == model.RoleReturn:
		before = model.RoleReturn
	case p.Site.Kind != target.Entry:
		before = model.RoleHit
	}
	if p.Site.EndsSpan {
		return slotsPerRole*slices.Index(turns, before) + spanEnd
	}
	return slotsPerRole*slices.Index(turns, before) + spanStart
}
