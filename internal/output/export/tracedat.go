package export

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/text"
)

const (
	maxComms = 1 << 16
	// reportOwner stands for the function of events that are about the run.
	reportOwner = -1
)

// traceDat writes version 6 of trace-cmd's format. The run's own events have generic
// slots, so each function gets new ones, with its name and those of its values.
type traceDat struct {
	*run
	pages  *pageSpool
	events eventSet
	// bySite holds each site's event alone, and as the exit of a call.
	bySite                           [][2]siteEvent
	lost, untimed, unfinished, notes *datEvent
	payload                          payload
	comms                            map[int]string
	// entries holds where the open calls' entries are, if a filter on results may take them back.
	entries map[uint64]spooled
	now     uint64

	strays, nameless uint64
}

func newTraceDat(r *run) (*traceDat, error) {
	d := &traceDat{
		run: r, bySite: make([][2]siteEvent, len(r.table.Probes)), comms: map[int]string{},
		events: eventSet{byShape: map[string]*datEvent{}, names: nameSet{}},
	}
	if r.table.NeedsResult() {
		d.entries = map[uint64]spooled{}
	}
	// The first events cannot be too many, nor these too large.
	d.lost, _ = d.events.get(reportOwner, "uprobe_lost", []datField{{"count", textField}})
	d.unfinished, _ = d.events.get(reportOwner, "uprobe_unfinished", []datField{{"func", textField}, {"reason", textField}, {"entered_ns", unsignedField}})
	d.untimed, _ = d.events.get(reportOwner, "uprobe_untimed", []datField{{"func", textField}, {"entered_ns", unsignedField}})
	d.notes, _ = d.events.get(reportOwner, "uprobe_note", []datField{{"text", textField}})
	var err error
	d.pages, err = newPageSpool(r.SpoolDir)
	return d, err
}

// kindOf makes a number, which trace-cmd can filter on, only of a value that is always read.
func kindOf(v *value.Value) fieldKind {
	switch {
	case !v.IsPlain():
	case v.Kind == value.Hex:
		return hexField
	case v.Kind == value.Int && v.At.Signed:
		return signedField
	case v.Kind == value.Int:
		return unsignedField
	}
	return textField
}

func shownValues(hit *model.Hit) []value.Value {
	if hit.Probe.Leaves() {
		return results(hit)
	}
	return hit.Probe.Values
}

// extras says which fields an event has besides its values.
type extras struct{ name, duration, goroutine, stack, caller bool }

type siteEvent struct {
	event *datEvent
	with  extras
}

func (d *traceDat) extrasOf(hit *model.Hit, paired bool) extras {
	return extras{
		name: identifier(d.label(hit)) != d.label(hit), duration: paired, goroutine: hit.Probe.Goroutine != "",
		stack: d.table.Stacks && !paired, caller: !d.table.Stacks && hit.Caller.Name != "" && !paired,
	}
}

func (d *traceDat) newEvent(hit *model.Hit, with extras) (*datEvent, error) {
	var fields []datField
	addIf := func(wanted bool, name string, kind fieldKind) {
		if wanted {
			fields = append(fields, datField{name, kind})
		}
	}
	addIf(with.name, "func", textField)
	values := shownValues(hit)
	for i := range values {
		name := argName(values, i)
		switch {
		case hit.Probe.Leaves() && len(values) == 1:
			name = "ret"
		case hit.Probe.Leaves():
			name = "ret" + strconv.Itoa(i+1)
		}
		fields = append(fields, datField{name, kindOf(&values[i])})
	}
	addIf(with.duration, "duration_ns", unsignedField)
	addIf(with.goroutine, "goroutine", hexField)
	addIf(with.stack, "stack", textField)
	addIf(with.caller, "caller", textField)
	name := identifier(d.label(hit))
	switch {
	case hit.Probe.Role == model.RoleExit && !with.duration:
		name += "_unentered"
	case hit.Probe.Tail:
		name += "_tail"
	case hit.Probe.Leaves():
		name += "_ret"
	}
	return d.events.get(hit.Probe.Func, name, fields)
}

// addHit writes a hit, an entry, or with its call an exit.
func (d *traceDat) addHit(hit *model.Hit, ended *calls.Call) (spooled, error) {
	known := &d.bySite[hit.ProbeID][0]
	if ended != nil {
		known = &d.bySite[hit.ProbeID][1]
	}
	if known.event == nil {
		var err error
		known.with = d.extrasOf(hit, ended != nil)
		if known.event, err = d.newEvent(hit, known.with); err != nil {
			return spooled{}, err
		}
	}
	p, with := &d.payload, known.with
	p.start(known.event, hit.Tid)
	if with.name {
		p.text(append(p.data, d.label(hit)...))
	}
	values := shownValues(hit)
	for i := range values {
		if v := &values[i]; kindOf(v) == textField {
			p.text(v.AppendText(p.data, &hit.Slots))
		} else if n, ok := v.Number(&hit.Slots); ok {
			p.number(n)
		} else {
			return spooled{}, fmt.Errorf("the value %q of %s is %s", v.Name, d.label(hit), value.ShortRecord)
		}
	}
	if with.duration {
		p.number(uint64(ended.Duration))
	}
	if with.goroutine {
		p.number(hit.Goroutine)
	}
	if with.stack {
		p.text(appendStack(p.data, hit.Stack))
	}
	if with.caller {
		p.text(appendFrame(p.data, hit.Caller))
	}
	d.noteComm(hit)
	return d.add(hit.CPU, hit.Time, 0)
}

func (d *traceDat) add(cpu int, time uint64, lost int64) (spooled, error) {
	if cpu < 0 || cpu >= maxCPUs {
		cpu = 0
		d.strays++
	}
	d.now = max(d.now, time)
	return d.pages.add(cpu, time, lost, d.payload.words())
}

func (d *traceDat) noteComm(hit *model.Hit) {
	comm := commOf(hit)
	switch old, known := d.comms[hit.Tid]; {
	case old == string(comm) || len(bytes.TrimSpace(comm)) == 0:
	case known || len(d.comms) < maxComms:
		d.comms[hit.Tid] = string(comm)
	default:
		d.nameless++
	}
}

func (d *traceDat) Hit(hit *model.Hit, _ *calls.Call) error {
	_, err := d.addHit(hit, nil)
	return err
}

func (d *traceDat) Start(c *calls.Call) error {
	at, err := d.addHit(&c.Entry, nil)
	if d.entries != nil && err == nil {
		d.entries[c.ID] = at
	}
	return err
}

func (d *traceDat) Leave(c *calls.Call) error {
	at, written := d.entries[c.ID]
	if !written || !c.FilteredOut {
		return nil
	}
	delete(d.entries, c.ID)
	return d.pages.discard(at)
}

func (d *traceDat) Call(c *calls.Call) (err error) {
	delete(d.entries, c.ID)
	if c.Outcome == calls.Returned {
		_, err = d.addHit(c.Exit, c)
		return err
	}
	p := &d.payload
	if c.Outcome == calls.Untimed {
		p.start(d.untimed, c.Entry.Tid)
		p.text(append(p.data, d.label(&c.Entry)...))
	} else {
		p.start(d.unfinished, c.Entry.Tid)
		p.text(append(p.data, d.label(&c.Entry)...))
		p.text(append(p.data, c.Outcome.String()...))
	}
	p.number(c.Entry.Time)
	_, err = d.add(c.Entry.CPU, d.now, 0)
	return err
}

// Lost marks the page as the kernel does. Readers show that mark with the next event, so it adds one.
func (d *traceDat) Lost(loss model.Loss) error {
	p := &d.payload
	if p.start(d.lost, 0); loss.Count < 0 {
		p.text(append(p.data, "unknown"...))
	} else {
		p.text(appendInt(p.data, loss.Count))
	}
	_, err := d.add(loss.CPU, loss.Time, loss.Count)
	return err
}

func (d *traceDat) caveats() (lines []string) {
	if d.payload.cut > 0 {
		lines = append(lines, fmt.Sprintf("%s did not fit an event of %d KB, and end in %s", text.Count(d.payload.cut, "text"), pageSize>>10, ellipsis))
	}
	if d.strays > 0 {
		lines = append(lines, fmt.Sprintf("%s had no CPU below %d, and went to CPU 0", text.Count(d.strays, "event"), maxCPUs))
	}
	if d.nameless > 0 {
		lines = append(lines, fmt.Sprintf("Only the first %d threads have names", maxComms))
	}
	return lines
}

func (d *traceDat) finish(end closing) error {
	for _, warning := range end.warnings {
		d.payload.start(d.notes, 0)
		d.payload.text(append(d.payload.data, warning...))
		if _, err := d.add(0, max(d.now, end.Time), 0); err != nil {
			return err
		}
	}
	size := 0
	put := func(b []byte) {
		size += len(b)
		d.w.Write(b)
	}
	d.writeHeader(put)
	return d.pages.writeTo(d.w, size)
}

// writeHeader follows trace-cmd.dat.v6(5).
func (d *traceDat) writeHeader(put func([]byte)) {
	const littleEndian, longSize = 0, 8
	word := func(n int) { put(le.AppendUint32(nil, uint32(n))) }
	sized := func(s string) { put(append(le.AppendUint64(nil, uint64(len(s))), s...)) }

	put(append([]byte("\x17\x08\x44tracing6\x00"), littleEndian, longSize))
	word(pageSize)
	put([]byte("header_page\x00"))
	sized(fmt.Sprintf("\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"+
		"\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"+
		"\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"+
		"\tfield: char data;\toffset:%d;\tsize:%d;\tsigned:1;\n", pageHead, pageSize-pageHead))
	put([]byte("header_event\x00"))
	sized(fmt.Sprintf("# compressed entry header\n\ttype_len    :    %d bits\n\ttime_delta  :   %d bits\n\tarray       :   32 bits\n\n"+
		"\tpadding     : type == %d\n\ttime_extend : type == %d\n\tdata max type_len  == %d\n",
		typeBits, deltaBits, typePadding, typeTimeExtend, maxShortEvent/4))
	word(0) // ftrace's own events
	word(1) // systems
	put([]byte("uprobe\x00"))
	word(len(d.events.all))
	for _, e := range d.events.all {
		sized(e.format())
	}
	word(0) // kernel symbols
	word(0) // printk formats
	var comms []byte
	for _, tid := range slices.Sorted(maps.Keys(d.comms)) {
		comms = append(text.AppendEscaped(append(appendInt(comms, tid), ' '), d.comms[tid]), '\n')
	}
	sized(string(comms))
	word(len(d.pages.cpus))
	put([]byte("flyrecord\x00"))
}
