package export

import (
	"bytes"
	"fmt"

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
	run    *run
	pages  *pageSpool
	events eventSet
	// bySite holds each site's event alone, and as the exit of a call.
	bySite                           [][2]siteEvent
	lost, untimed, unfinished, notes *datEvent
	payload                          payload
	// comms holds the last name of each thread.
	comms map[int]string
	// entries holds where the open calls' entries are, if a filter may take them back.
	entries map[uint64]spooled
	// now is the latest time of an event.
	now uint64

	// strays counts the events with no usable CPU, and nameless those of threads beyond maxComms.
	strays, nameless uint64
}

func newTraceDat(r *run) (*traceDat, error) {
	d := &traceDat{
		run: r, bySite: make([][2]siteEvent, len(r.table.Probes)), comms: map[int]string{},
		events: eventSet{byShape: map[string]*datEvent{}, names: nameSet{}},
	}
	if r.table.DropsCalls() {
		d.entries = map[uint64]spooled{}
	}
	// The first events cannot be too many, nor these too large.
	d.lost, _ = d.events.get(reportOwner, "uprobe_lost", []datField{{"count", textField}})
	d.unfinished, _ = d.events.get(reportOwner, "uprobe_unfinished",
		[]datField{{"func", textField}, {"reason", textField}, {"entered_ns", unsignedField}})
	d.untimed, _ = d.events.get(reportOwner, "uprobe_untimed",
		[]datField{{"func", textField}, {"entered_ns", unsignedField}})
	d.notes, _ = d.events.get(reportOwner, "uprobe_note", []datField{{"text", textField}})
	var err error
	d.pages, err = newPageSpool(r.options.SpoolDir)
	return d, err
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
		p.text(append(p.data, d.run.label(hit)...))
	}
	values := shownValues(hit)
	for i := range values {
		v := &values[i]
		if kindOf(v) == textField {
			p.text(v.AppendText(p.data, &hit.Slots))
			continue
		}
		n, ok := v.Number(&hit.Slots)
		if !ok {
			return spooled{}, fmt.Errorf("the value %q of %s is %s", v.Name, d.run.label(hit), value.ShortRecord)
		}
		p.number(n)
	}
	for i := range hit.Probe.After {
		filled := p.data
		if after := &hit.Probe.After[i]; after.Applies(&hit.Slots) {
			filled = after.AppendText(p.data, &hit.Slots)
		}
		p.text(filled)
	}
	if with.duration {
		p.number(uint64(ended.Duration))
	}
	if with.goroutine {
		p.number(hit.Goroutine)
	}
	if with.stack {
		p.text(d.run.stacks.Append(p.data, hit.Stack))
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
		p.text(append(p.data, d.run.label(&c.Entry)...))
	} else {
		p.start(d.unfinished, c.Entry.Tid)
		p.text(append(p.data, d.run.label(&c.Entry)...))
		p.text(append(p.data, c.Outcome.String()...))
	}
	p.number(c.Entry.Time)
	_, err = d.add(c.Entry.CPU, d.now, 0)
	return err
}

// Lost marks the page as the kernel does. Readers show that mark with the next event, so it adds one.
func (d *traceDat) Lost(loss model.Loss) error {
	p := &d.payload
	p.start(d.lost, 0)
	if loss.Count < 0 {
		p.text(append(p.data, "unknown"...))
	} else {
		p.text(appendInt(p.data, loss.Count))
	}
	_, err := d.add(loss.CPU, loss.Time, loss.Count)
	return err
}

func (d *traceDat) caveats() (lines []string) {
	if d.payload.cut > 0 {
		lines = append(lines, fmt.Sprintf("%s did not fit an event of %d KB, and end in %s",
			text.Count(d.payload.cut, "text"), pageSize>>10, ellipsis))
	}
	if d.strays > 0 {
		lines = append(lines, fmt.Sprintf("%s had no CPU below %d, and went to CPU 0",
			text.Count(d.strays, "event"), maxCPUs))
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
		if _, err := d.add(0, max(d.now, end.totals.Time), 0); err != nil {
			return err
		}
	}
	headerSize := d.writeHeader()
	return d.pages.writeTo(d.run.w, headerSize)
}
