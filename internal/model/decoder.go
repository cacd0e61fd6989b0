package model

import (
	"slices"

	"github.com/uprobe/uprobe/internal/model/value"
)

// Stats counts what a [Decoder] has seen.
type Stats struct {
	// Records counts the hits of traced sites. It leaves out the probes that only help to follow calls.
	Records uint64
	// Filtered counts the hits that failed a filter here; the kernel's filter leaves no trace.
	// Undecided are those among them whose values were not read far enough to tell.
	Filtered, Undecided uint64
	// Lost adds up the gaps of known size, and UnsizedGaps counts the others.
	Lost, UnsizedGaps uint64
	// Escapes and Untracked count the unsized gaps that a [ProcessEvent] of that kind made, and no full buffer.
	Escapes, Untracked uint64
	// Unreadable counts records that are cut short or fit no site.
	Unreadable uint64
	// Stackless counts the hits whose stack was asked for and never came.
	Stackless uint64
}

// Decoder turns records into hits, without allocating.
type Decoder struct {
	// Symbols, set before the first record, has callers and stacks named.
	Symbols bool

	table   *Table
	layout  *layout
	names   Names
	handler Handler
	hit     Hit
	waiting stackQueue
	stats   Stats
	// fallbacks is nil unless a site is one.
	fallbacks *fallbacks
	// bodies are the functions whose exits are probed for the sake of tail jumps.
	bodies map[body]bool
	// probe is the site that the handler is being told of, and resultLayouts caches where results lie in such records.
	probe         int
	resultLayouts map[resultPlace][]int
	rounds        rounds
	// returnProbes says that a site has a kernel return probe.
	returnProbes bool
	// repaired holds a record that had to be changed.
	repaired []byte
	// walk holds a stack that the probe fetched.
	walk []uint64
}

// NewDecoder validates the table, which must not change afterwards.
func NewDecoder(table *Table, names Names, handler Handler) (*Decoder, error) {
	layout, err := newLayout(table)
	if err != nil {
		return nil, err
	}
	d := &Decoder{table: table, layout: layout, names: names, handler: handler, fallbacks: newFallbacks(table)}
	d.bodies, d.resultLayouts, d.rounds = followedBodies(table.Probes), map[resultPlace][]int{}, rounds{}
	d.hit.Slots.Order, d.hit.decoder = layout.order, d
	d.returnProbes = slices.ContainsFunc(table.Probes, func(s Probe) bool { return s.KernelReturn })
	return d, nil
}

// Stats returns the counts so far.
func (d *Decoder) Stats() Stats { return d.stats }

// Record passes on what the record holds. With stacks, a hit is held back until its stack has come.
func (d *Decoder) Record(record *Record) error {
	switch {
	case record.Lost != 0:
		return d.lost(record)
	case d.table.Stacks:
		return d.joinStack(record)
	}
	return d.decode(record, nil)
}

func (d *Decoder) lost(record *Record) error {
	if err := d.Flush(); err != nil {
		return err
	}
	clear(d.rounds) // their landings may be among the lost
	if record.Lost > 0 {
		d.stats.Lost += uint64(record.Lost)
	} else {
		d.stats.UnsizedGaps++
	}
	return d.handler.Lost(Loss{Time: record.Time, CPU: record.CPU, Count: max(record.Lost, -1)})
}

// siteOf returns -1 if the record fits no site.
func (d *Decoder) siteOf(data []byte) int {
	event := d.layout.event(data)
	if event == nil || len(data) < event.size {
		return -1
	}
	if event.site.size == 0 {
		return event.only
	}
	if id := int(d.layout.read(data, event.site)); id < len(d.layout.sites) && d.layout.sites[id].event == event {
		return id
	}
	return -1
}

func (d *Decoder) decode(record *Record, stack []uint64) error {
	id := d.siteOf(record.Data)
	if id < 0 {
		d.stats.Unreadable++
		return nil
	}
	hit := &d.hit
	hit.Time, hit.CPU, hit.Slots.Data = record.Time, record.CPU, d.withoutOverrun(record.Data, d.layout.sites[id].event)
	hit.RawTid = d.layout.thread(record.Data)
	hit.Pid, hit.Tid = d.names.Task(hit.RawTid)
	for {
		if err := d.hitSite(id, stack); err != nil {
			return err
		}
		next := d.table.Probes[id].Then
		if next == nil {
			return nil
		}
		id = *next
	}
}

func (d *Decoder) hitSite(id int, stack []uint64) error {
	l, hit, data := d.layout, &d.hit, d.hit.Slots.Data
	site, at := &d.table.Probes[id], &l.sites[id]
	loadBias := l.read(data, at.event.probed) - site.Address
	if site.Guard != nil && !site.Guard.leaves(l.read(data, at.guard)&at.addressMask, loadBias) {
		return nil
	}
	hit.Probe, hit.ProbeID, hit.Slots.At = site, id, at.reads
	hit.Slots.Memory = site.Memory
	d.readFrame(at)
	switch {
	case site.Role == RoleLoop:
		d.rounds.expect(hit)
		return d.handler.Hit(hit)
	case site.HeadsLoop && d.rounds.arrived(hit):
		return nil
	case d.fallbacks != nil && d.fallbacks.repeats(site, hit.RawTid, loadBias):
		return nil
	}
	d.probe, hit.Body = id, site.Body+loadBias
	hit.Rejected = site.Role == RoleStart
	if site.Reported() {
		d.applyFilter(hit)
	}
	if hit.Rejected && (site.Role == RoleHit || site.Role == RoleReturn) {
		return nil
	}
	hit.Caller, hit.Stack = Frame{}, hit.Stack[:0]
	hit.commStart, hit.commEnd = 0, 0
	if at.comm.size > 0 {
		hit.commStart, hit.commEnd, _ = value.KernelStringBounds(data, l.read(data, at.comm))
	}
	if at.caller.size > 0 {
		address := l.read(data, at.caller) & at.addressMask
		if at.caller == at.event.ip {
			hit.Caller = d.frame(address, address)
		} else {
			hit.Caller = d.returnFrame(address)
		}
	}
	if len(stack) == 0 && d.table.Stacks {
		stack = d.fetchedWalk(at)
	}
	if len(stack) > 0 {
		d.nameStack(stack)
	}
	return d.handler.Hit(hit)
}

// readFrame reads what tells the hit's stack frame from others.
func (d *Decoder) readFrame(at *siteLayout) {
	l, hit, data := d.layout, &d.hit, d.hit.Slots.Data
	hit.Position, hit.Goroutine, hit.ReturnAddress = 0, 0, 0
	if at.sp.size > 0 {
		hit.Position = (l.read(data, at.sp) + uint64(hit.Probe.StackShift) - l.read(data, at.stackTop)) & at.addressMask
	}
	if at.goroutine.size > 0 {
		hit.Goroutine = l.read(data, at.goroutine) & at.addressMask
	}
	if at.returnAddress.size > 0 {
		hit.ReturnAddress = l.read(data, at.returnAddress) & at.addressMask
	}
}

// applyFilter counts a hit, and marks it if it fails its site's filter.
func (d *Decoder) applyFilter(hit *Hit) {
	d.stats.Records++
	matches, decided := hit.Probe.Filter.Match(&hit.Slots)
	hit.Rejected = !matches
	if matches {
		return
	}
	d.stats.Filtered++
	if !decided {
		d.stats.Undecided++
	}
}

// returnFrame names the call before a return address, as the address itself may be past its function's end.
func (d *Decoder) returnFrame(address uint64) Frame {
	frame := d.frame(address, address-1)
	if d.Symbols && d.returnProbes && address != 0 && frame.MayBeTrampoline() {
		frame.Name = trampolineName
	}
	return frame
}

func (d *Decoder) frame(address, named uint64) Frame {
	if !d.Symbols || d.hit.Rejected || address == 0 {
		return Frame{Address: address}
	}
	return Frame{address, d.names.Symbol(d.hit.RawTid, d.hit.Time, named)}
}
