package decode

import (
	"errors"
	"slices"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
)

// captures puts what a BPF program read at a hit behind the hit's record, where its values can find it.
type captures struct {
	// absent is why a read that did not come has nothing.
	absent value.Shortfall
	// unused are the current record's captured reads that no hit has taken yet.
	unused []model.Captured
	// leftOver holds those of each thread's last record, if that was a kernel return probe's. A chain of
	// tail calls gives a record for each such probe, and the program captures for them all at the first.
	leftOver map[int][]model.Captured

	// record is the current one's own bytes, and joined a copy with the captured reads after them.
	record, joined []byte
	// layouts caches where the reads lie in joined.
	layouts map[joinedPlace][]int
}

// joinedPlace is what the layout of a joined record depends on.
type joinedPlace struct{ probe, wroteRecord, recordSize int }

// maxLeftOver bounds the threads that have something left over. Each loses it at its next record.
const maxLeftOver = 1024

// newCaptures returns nil for a run that captures nothing.
func newCaptures(table *model.Table) *captures {
	if !slices.ContainsFunc(table.Probes, func(p model.Probe) bool { return p.Capture != 0 }) {
		return nil
	}
	c := &captures{absent: value.Uncaptured, leftOver: map[int][]model.Captured{}, layouts: map[joinedPlace][]int{}}
	if table.WithoutBPF {
		c.absent = value.WithoutBPF
	}
	return c
}

// begin takes a record, whose first probe and thread the hit has.
func (c *captures) begin(record *model.Record, hit *model.Hit, probe *model.Probe) {
	c.record = hit.Slots.Data
	c.unused = append(c.unused[:0], record.Captured...)
	if probe.KernelReturn && len(c.unused) == 0 {
		c.unused = append(c.unused, c.leftOver[hit.RawTid]...)
	}
	delete(c.leftOver, hit.RawTid)
}

// end keeps what the thread's next record may need.
func (c *captures) end(hit *model.Hit, probe *model.Probe) {
	if !probe.KernelReturn || len(c.unused) == 0 {
		return
	}
	if len(c.leftOver) == maxLeftOver {
		clear(c.leftOver)
	}
	kept := slices.Clone(c.unused)
	for i := range kept {
		kept[i].Data = slices.Clone(kept[i].Data)
	}
	c.leftOver[hit.RawTid] = kept
}

// join completes a hit's slots, which so far know only the record of the probe wroteRecord. A read is given once:
// where tail calls come round to the same function, it belongs to the innermost call alone.
func (c *captures) join(hit *model.Hit, wroteRecord int) {
	probe := hit.Probe
	if probe.Capture == 0 {
		hit.Slots.Data = c.record
		return
	}
	at := c.layout(hit, wroteRecord)
	c.joined = append(c.joined[:0], c.record...)
	for _, source := range probe.Memory.Sources {
		if source.Captured > 0 {
			start, size := len(c.joined), value.CapturedHeaderSize+source.Captured
			c.joined = slices.Grow(c.joined, size)[:start+size]
			value.PutCaptured(c.joined[start:], nil, c.absent)
		}
	}
	isOwn := func(read model.Captured) bool { return read.Capture == probe.Capture }
	for _, read := range c.unused {
		if isOwn(read) && read.Read < len(at) && probe.Memory.Sources[read.Read].Captured >= max(len(read.Data), 1) {
			value.PutCaptured(c.joined[at[read.Read]-value.CapturedHeaderSize:], read.Data, value.Faulted)
		}
	}
	c.unused = slices.DeleteFunc(c.unused, isOwn)
	hit.Slots.Data, hit.Slots.At = c.joined, at
}

func (c *captures) layout(hit *model.Hit, wroteRecord int) []int {
	place := joinedPlace{hit.ProbeID, wroteRecord, len(c.record)}
	if at, known := c.layouts[place]; known {
		return at
	}
	at, end := slices.Clone(hit.Slots.At), len(c.record)
	for i, source := range hit.Probe.Memory.Sources {
		if source.Captured > 0 {
			at[i] = end + value.CapturedHeaderSize
			end = at[i] + source.Captured
		}
	}
	if len(c.layouts) == maxResultPlaces {
		clear(c.layouts)
	}
	c.layouts[place] = at
	return at
}

// isCaptured reports whether one of a probe's reads has no field, as a BPF program makes it.
func isCaptured(probe *model.Probe, read int) bool {
	return probe.Memory != nil && read < len(probe.Memory.Sources) && probe.Memory.Sources[read].Captured > 0
}

// checkCaptured is the part of [checkValues] for what is captured, and for what is read after a call.
func checkCaptured(probe *model.Probe, reads int) error {
	const mostBytes = 1 << 17
	total := 0
	for i := range reads {
		if isCaptured(probe, i) {
			total += min(probe.Memory.Sources[i].Captured, mostBytes)
		}
	}
	if total >= mostBytes || (total > 0) != (probe.Capture != 0) {
		return errors.New("the description of what it captures is damaged")
	}
	for i := range probe.After {
		if err := errors.Join(probe.After[i].Validate(reads), probe.After[i].When.Validate(reads)); err != nil {
			return err
		}
	}
	return nil
}
