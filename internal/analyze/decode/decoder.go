// Package decode turns records into hits, whether they come from a live run or a file.
package decode

import (
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
)

// Handler takes what a [Decoder] finds. A hit is valid only during the call.
type Handler interface {
	Hit(*model.Hit) error
	Lost(model.Loss) error
	Exec(model.ProcessEvent) error
}

// Decoder turns records into hits, without allocating.
type Decoder struct {
	// NameCallers, set before the first record, has each hit's caller named.
	NameCallers bool

	table   *model.Table
	layout  *layout
	names   model.Names
	symbols Symbols
	stats   model.Stats

	// hit is what the handler is given, and probe the index of the probe that it was decoded for.
	hit   model.Hit
	probe int

	// testsFacts marks the probes whose filters test more than their values.
	testsFacts []bool
	// cgroup is nil unless the run is narrowed to one.
	cgroup *cgroupTest
	// fallbacks is nil unless a probe is on one.
	fallbacks *fallbacks
	rounds    rounds
	// captures is nil unless a BPF program makes some of the reads.
	captures *captures
	// bodies are the functions whose exits are probed for the sake of tail jumps.
	bodies map[body]bool
	// resultLayouts caches where a call's results lie in the records of each probe at which it can end.
	resultLayouts map[resultPlace][]int

	// repaired holds a record that had to be changed, and walk the addresses that a probe fetched.
	repaired []byte
	walk     []uint64
}

// New validates the table, which must not change afterwards.
func New(table *model.Table, names model.Names) (*Decoder, error) {
	layout, err := newLayout(table)
	if err != nil {
		return nil, err
	}
	if err := table.Selection.Filter.Validate(0); err != nil {
		return nil, err
	}
	cgroup, err := newCgroupTest(table, names)
	if err != nil {
		return nil, err
	}
	d := &Decoder{
		table: table, layout: layout, names: names, symbols: NewSymbols(table, names),
		fallbacks: newFallbacks(table), rounds: rounds{}, testsFacts: table.FactTesters(), cgroup: cgroup,
		bodies: followedBodies(table.Probes), resultLayouts: map[resultPlace][]int{}, captures: newCaptures(table),
	}
	d.hit.Slots.Order = layout.order
	return d, nil
}

// Stats returns the counts so far.
func (d *Decoder) Stats() model.Stats { return d.stats }

// Record passes on what a record holds: a gap, or a hit for each meaning of the probe that wrote it.
func (d *Decoder) Record(record *model.Record, handler Handler) error {
	switch {
	case record.Lost != 0:
		return d.lost(record, handler)
	case record.Parsed != nil:
		return d.parsed(record, handler)
	}
	id := d.ProbeOf(record.Data)
	if id < 0 {
		d.stats.Unreadable++
		return nil
	}
	data := record.Data
	if event := d.layout.probes[id].event; event.strings != nil {
		data = d.withoutOverrun(data, event)
	}
	d.startHit(record, data, d.layout.thread(data))
	if d.captures == nil {
		return d.passHits(id, handler)
	}
	first := &d.table.Probes[id]
	d.captures.begin(record, &d.hit, first)
	defer d.captures.end(&d.hit, first)
	return d.passHits(id, handler)
}

// passHits passes on the current record's hit at a probe, and at each that follows it.
func (d *Decoder) passHits(id int, handler Handler) error {
	for {
		if d.readHit(id) {
			if err := handler.Hit(&d.hit); err != nil {
				return err
			}
		}
		next := d.table.Probes[id].Then
		if next == nil {
			return nil
		}
		id = *next
	}
}

// ProbeOf returns the index of the probe that wrote a record, or -1 if it fits none.
func (d *Decoder) ProbeOf(data []byte) int {
	event := d.layout.event(data)
	if event == nil || len(data) < event.size {
		return -1
	}
	if event.probe.size == 0 {
		return event.only
	}
	id := int(d.layout.read(data, &event.probe))
	if id >= len(d.layout.probes) || d.layout.probes[id].event != event {
		return -1
	}
	return id
}

// startHit fills in what all the hits of a record have in common.
func (d *Decoder) startHit(record *model.Record, data []byte, rawTid int) {
	hit := &d.hit
	hit.Time, hit.CPU, hit.Slots.Data = record.Time, record.CPU, data
	hit.RawTid = rawTid
	hit.Pid, hit.Tid = d.names.Task(rawTid)
}

// readHit completes the hit for one probe, and reports whether there is anything to pass on.
func (d *Decoder) readHit(id int) bool {
	l, hit, data := d.layout, &d.hit, d.hit.Slots.Data
	probe, at := &d.table.Probes[id], &l.probes[id]
	loadBias := l.read(data, &at.event.probed) - probe.Address
	if probe.Guard != nil && !probe.Guard.Passes(l.read(data, &at.guard)&at.addressMask, loadBias) {
		return false
	}
	hit.Probe, hit.ProbeID = probe, id
	hit.Slots.At, hit.Slots.Memory = at.reads, probe.Memory
	d.readFrame(at)
	switch {
	case probe.Role == model.RoleLoop:
		d.rounds.expect(hit)
		return true // for its cost to be counted
	case probe.HeadsLoop && d.rounds.arrived(hit):
		return false
	case d.fallbacks != nil && d.fallbacks.repeats(probe, hit.RawTid, loadBias):
		return false
	}
	d.probe, hit.Body = id, probe.Body+loadBias
	if d.captures != nil {
		d.captures.join(hit, id)
	}
	hit.Rejected = probe.Role == model.RoleStart
	// Naming a caller is work, so it comes before the filter only if that needs it.
	if d.testsFacts[id] {
		d.readContext(at)
	}
	if probe.Reported() {
		d.applyFilter(hit)
	}
	// Pairing needs to see an entry or exit that was rejected, but nothing needs a point.
	if hit.Rejected && (probe.Role == model.RoleHit || probe.Role == model.RoleReturn) {
		return false
	}
	if !d.testsFacts[id] {
		d.readContext(at)
	}
	return true
}

// readContext reads the thread's name and the caller.
func (d *Decoder) readContext(at *probeLayout) {
	l, hit, data := d.layout, &d.hit, d.hit.Slots.Data
	hit.CommAt = model.Span{}
	if at.comm.size > 0 {
		hit.CommAt.Start, hit.CommAt.End, _ = value.KernelStringBounds(data, l.read(data, &at.comm))
	}
	hit.Caller.Address, hit.Caller.Func = 0, ""
	if at.caller.size > 0 {
		d.setCaller(l.read(data, &at.caller)&at.addressMask, at.caller == at.event.ip)
	}
}

// readFrame reads what tells the hit's stack frame from others.
func (d *Decoder) readFrame(at *probeLayout) {
	l, hit, data := d.layout, &d.hit, d.hit.Slots.Data
	hit.Position, hit.Goroutine, hit.ReturnAddress = 0, 0, 0
	if at.sp.size > 0 {
		entrySP := l.read(data, &at.sp) + uint64(hit.Probe.StackShift)
		hit.Position = (entrySP - l.read(data, &at.stackTop)) & at.addressMask
	}
	if at.goroutine.size > 0 {
		hit.Goroutine = l.read(data, &at.goroutine) & at.addressMask
	}
	if at.returnAddress.size > 0 {
		hit.ReturnAddress = l.read(data, &at.returnAddress) & at.addressMask
	}
}

// setCaller takes a return address, or for an inlined copy the probe's own address, which lies in its caller.
func (d *Decoder) setCaller(address uint64, inlined bool) {
	hit := &d.hit
	hit.Caller.Address = address
	switch {
	case !d.NameCallers || hit.Rejected:
	case inlined:
		hit.Caller.Func = d.symbols.At(hit, address)
	default:
		hit.Caller.Func = d.symbols.CallerAt(hit, address)
	}
}

// applyFilter counts a hit, and marks it if it fails its probe's filter.
func (d *Decoder) applyFilter(hit *model.Hit) {
	if !hit.Probe.Hidden {
		d.stats.Records++
	}
	var matches, decided bool
	switch {
	case hit.Probe.Filter == nil:
		matches = true
	case !d.testsFacts[hit.ProbeID]:
		matches, decided = hit.Probe.Filter.Match(&hit.Slots)
	case hit.Probe.Role == model.RoleExit: // only the pairer has the call's facts
		matches = true
	default:
		facts := hit.Facts()
		matches, decided = hit.Probe.Filter.MatchWith(&hit.Slots, &facts)
	}
	if matches && d.cgroup != nil {
		matches, decided = d.isInCgroup(hit), true
	}
	hit.Rejected = !matches
	if matches {
		return
	}
	d.stats.Filtered++
	if !decided {
		d.stats.Undecided++
	}
}

// parsed passes on a hit that was read from text, which has no frames or guards.
func (d *Decoder) parsed(record *model.Record, handler Handler) error {
	hit, line := &d.hit, record.Parsed
	d.startHit(record, record.Data, line.RawTid)
	hit.Probe, hit.ProbeID = &d.table.Probes[line.Probe], line.Probe
	hit.Slots.At, hit.CommAt = line.Reads, line.Comm
	hit.Caller, hit.Rejected = model.Frame{}, false
	if hit.Probe.Caller != "" {
		d.setCaller(line.Caller, false)
	}
	d.applyFilter(hit)
	return handler.Hit(hit)
}

// FetchedWalk returns the walk along frame pointers that the current hit's probe made itself, or nil.
// It stands in for the kernel's, where that records none.
func (d *Decoder) FetchedWalk(hit *model.Hit) []uint64 {
	at, data := &d.layout.probes[d.probe], hit.Slots.Data
	if len(at.frames) == 0 {
		return nil
	}
	ip := at.event.ip
	if hit.Probe.KernelReturn {
		ip = at.event.returnIP
	}
	d.walk = append(d.walk[:0], d.layout.read(data, &ip))
	for _, frame := range at.frames {
		address := d.layout.read(data, &frame) & model.AddressMask
		if address == 0 { // the read faulted, and those after it mean nothing
			break
		}
		d.walk = append(d.walk, address)
	}
	return d.walk
}
