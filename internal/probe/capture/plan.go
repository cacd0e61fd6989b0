// Package capture writes the BPF programs that make the reads which tracefs cannot: those that need a call's
// arguments when it returns, and large buffers. It makes no system call.
//
// At a call's entry a program keeps the words that its exit needs, in a map whose key is the thread or goroutine and
// the stack position. At the exit it takes them out again, reads through them, and writes the bytes to a ring buffer.
//
// An event that an instance has enabled cannot run a program, so the programs have events of their own, with a twin
// for each probe concerned. A program is not told which probe fired: it goes by the instruction's offset in its page.
package capture

import (
	"fmt"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/arch"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/fetch"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/tracefs"
)

// eventPrefix starts the name of every event that only runs a program.
const eventPrefix = "capture"

// IsTwin reports whether one of a run's probes only runs a program.
func IsTwin(probe tracefs.Probe) bool { return strings.HasPrefix(probe.Event.Name, eventPrefix) }

// Plan is all that a run captures. It has no events if that is nothing.
type Plan struct {
	Events []Event

	arch *arch.Arch
	// atExits has the captures that are made as a call returns. The index of one is its bit in [spot.ends].
	atExits []*capture
}

// Event runs one program.
type Event struct {
	tracefs.Event
	// Return says that its probes are kernel return probes.
	Return bool

	spots []*spot
}

// Twin is a probe that writes no record, on the instruction of one that does.
type Twin struct {
	tracefs.Probe
	File *elfsym.File
}

// capture is the reads that are captured for one site, at its entry or at its exit.
type capture struct {
	// id is the [model.Probe.Capture] of the probes that show them.
	id   int
	name string
	// reads are all of those probes' reads, captured or not.
	reads []fetch.Read
	// kept are the words to keep at the entry, for a capture at the exit.
	kept []fetch.Expr
}

// spot is an instruction at which a program has work.
type spot struct {
	// probe is one of those on the instruction.
	probe  *place.Probe
	starts []start
	// ends has a bit for each capture whose call may end here, and exit is a probe that ends them.
	ends uint64
	exit *place.Probe
}

// start is the work for a probe at which a site is reached. Either of its captures may be nil.
type start struct {
	probe         *place.Probe
	now, atReturn *capture
}

// New plans what the probes capture, and gives each of the table's probes, which are in the same order, its Capture.
func New(probes []place.Probe, table *model.Table, group string) *Plan {
	p := &Plan{arch: probes[0].Arch}
	own, ofExits := make([]*capture, len(probes)), map[*target.Site]*capture{}
	var borrowers uint64
	for i := range probes {
		probe := &probes[i]
		if !slices.ContainsFunc(probe.Values.Reads, fetch.Read.IsCaptured) {
			continue
		}
		leaves := table.Probes[i].Leaves()
		c := ofExits[probe.Site]
		if c == nil || !leaves {
			c = &capture{id: i + 1, name: probe.Site.Name, reads: probe.Values.Reads, kept: fetch.KeptWords(probe.Values.Reads)}
			if leaves {
				ofExits[probe.Site], p.atExits = c, append(p.atExits, c)
			}
		}
		if probe.Borrows {
			borrowers |= p.bit(c)
		}
		own[i], table.Probes[i].Capture, p.arch = c, c.id, probe.Arch
	}
	spots := spotSet{at: map[spotKey]*spot{}}
	for i := range probes {
		probe := &probes[i]
		switch {
		case probe.Role == model.RoleEntry && (own[i] != nil || ofExits[probe.Site] != nil):
			s := spots.of(probe)
			s.starts = append(s.starts, start{probe, own[i], ofExits[probe.Site]})
		case probe.Role == model.RoleHit && own[i] != nil:
			s := spots.of(probe)
			s.starts = append(s.starts, start{probe: probe, now: own[i]})
		case probe.Role == model.RoleExit && own[i] != nil && !probe.Borrows:
			spots.of(probe).end(probe, p.bit(own[i]))
		case probe.Role == model.RoleRet && borrowers != 0 && probe.Arch.Name == p.arch.Name:
			spots.of(probe).end(probe, borrowers)
		}
	}
	for _, s := range spots.list {
		p.addToEvent(s, group)
	}
	return p
}

func (p *Plan) bit(c *capture) uint64 { return 1 << slices.Index(p.atExits, c) }

func (s *spot) end(exit *place.Probe, captures uint64) {
	s.exit = exit
	s.ends |= captures
}

// pageOffset is all that a program can know of the instruction, wherever its file is loaded.
func (s *spot) pageOffset() int { return int(s.probe.Offset % model.PageSize) }

type spotKey struct {
	file         *target.File
	offset       elfsym.Offset
	kernelReturn bool
}

type spotSet struct {
	at   map[spotKey]*spot
	list []*spot
}

func (s *spotSet) of(probe *place.Probe) *spot {
	key := spotKey{probe.Site.File, probe.Offset, probe.KernelReturn}
	if s.at[key] == nil {
		s.at[key] = &spot{probe: probe}
		s.list = append(s.list, s.at[key])
	}
	return s.at[key]
}

// addToEvent puts a spot in the first event whose program can tell it from the others there.
// Kernel return probes need no telling apart, as the map says whose call has ended.
func (p *Plan) addToEvent(s *spot, group string) {
	clashes := func(other *spot) bool { return !s.probe.KernelReturn && other.pageOffset() == s.pageOffset() }
	for i := range p.Events {
		event := &p.Events[i]
		if event.Return == s.probe.KernelReturn && !slices.ContainsFunc(event.spots, clashes) {
			event.spots = append(event.spots, s)
			return
		}
	}
	name := tracefs.Event{Group: group, Name: fmt.Sprint(eventPrefix, len(p.Events))}
	p.Events = append(p.Events, Event{Event: name, Return: s.probe.KernelReturn, spots: []*spot{s}})
}

// Twins returns the event's probes.
func (e *Event) Twins() []Twin {
	var twins []Twin
	for _, s := range e.spots {
		file := s.probe.Site.File
		twins = append(twins, Twin{File: file.File, Probe: tracefs.Probe{
			Event: e.Event, Return: e.Return, Path: file.DiskPath(), Offset: uint64(s.probe.Offset),
			RefCounter: s.probe.Semaphore(), // the kernel refuses two counters at one instruction
		}})
	}
	return twins
}

// NeedsThreadPointer reports whether a thread-local variable is read.
func (p *Plan) NeedsThreadPointer() bool {
	return slices.ContainsFunc(p.atExits, func(c *capture) bool {
		return slices.ContainsFunc(c.reads, func(read fetch.Read) bool { return read.From.IsThreadLocal() })
	})
}
