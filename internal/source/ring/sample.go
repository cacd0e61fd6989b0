package ring

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/model"
)

// Every event's data starts with a u16 id, two bytes of flags and a u32 thread.
const (
	commonPidOffset = 4
	commonSize      = 8
)

var errBadSample = errors.New("the kernel wrote a perf sample of an unexpected shape")

// A perfRing is one CPU's perf buffer, and the events that write to it.
type perfRing struct {
	*attachment
	buffer *perfevent.Buffer
	events []int
	// finalLosses is what the events had lost when they were closed.
	finalLosses int64

	// data and walk hold the latest record.
	data []byte
	walk []uint64

	// hit is the latest event, and writers are the perf events that reported it.
	hit struct {
		task
		event uint16
	}
	writers []uint64

	// The kernel announces losses only with the next sample that fits, which
	// may never come, so the events' own counters are consulted too.
	announced, reported  int64
	suspect, justCounted bool
}

func (p *perfRing) next(r *model.Record, final bool) (bool, error) {
	for {
		kind, _, body, err := p.buffer.Next()
		if err != nil {
			return false, err
		}
		if body == nil {
			if found, err := p.countLosses(r, final); found || err != nil || !p.suspect {
				return found, err
			}
			continue
		}
		counted := p.justCounted
		p.justCounted = false
		switch kind {
		case unix.PERF_RECORD_SAMPLE:
			if ok, err := p.decode(body, r); ok || err != nil {
				return ok, err
			}
		case unix.PERF_RECORD_LOST:
			fields := perfevent.Fields{Rest: body}
			fields.Skip(8) // id
			p.announced += int64(fields.Uint64())
			fields.Skip(8) // pid and tid
			time := fields.Uint64()
			if fields.Short {
				return false, errBadSample
			}
			if p.announced > p.reported || !counted {
				p.gap(r, time, p.announced)
				return true, nil
			}
		}
	}
}

// gap reports whatever part of total has not been reported yet.
func (p *perfRing) gap(r *model.Record, time uint64, total int64) {
	*r = model.Record{Time: time, CPU: p.buffer.CPU, Lost: events.LostUnknown}
	if total > p.reported {
		r.Lost, p.reported = total-p.reported, total
	}
	p.writers = p.writers[:0]
}

// countLosses looks for unannounced losses in a buffer that has run empty. If it
// leaves suspect set, more has arrived, which may be older than a gap ending now
// and must be read first.
func (p *perfRing) countLosses(r *model.Record, final bool) (bool, error) {
	p.suspect = p.buffer.WasFull() || p.suspect || final
	if !p.suspect {
		return false, nil
	}
	now := p.clock.Now()
	p.mu.Lock()
	total, err := p.totalLosses()
	p.mu.Unlock()
	if err != nil || !p.buffer.Empty() {
		return false, err
	}
	p.suspect = false
	if total <= p.reported {
		return false, nil
	}
	p.gap(r, now, total)
	p.justCounted = true
	return true, nil
}

func (p *perfRing) totalLosses() (int64, error) {
	total := p.finalLosses
	for _, fd := range p.events {
		var counters [16]byte // hits, lost
		if _, err := unix.Read(fd, counters[:]); err != nil {
			return 0, fmt.Errorf("counting lost events: %w", err)
		}
		total += int64(binary.NativeEndian.Uint64(counters[8:]))
	}
	return total, nil
}

// decode turns a sample into a record, unless it is to be discarded.
func (p *perfRing) decode(body []byte, r *model.Record) (bool, error) {
	fields := perfevent.Fields{Rest: body}
	from := task{pid: fields.Uint32(), tid: fields.Uint32()}
	time, writer := fields.Uint64(), fields.Uint64()
	fields.Skip(16) // PERF_SAMPLE_READ
	var chain []byte
	if p.options.Stacks {
		chain = fields.Bytes(8 * int(uint16(fields.Uint64())))
	}
	raw := fields.Bytes(int(fields.Uint32()))
	if fields.Short || len(raw) < commonSize {
		return false, errBadSample
	}
	if p.repeats(from, binary.NativeEndian.Uint16(raw), writer) || !p.covered(from.tid, time) {
		return false, nil
	}
	p.recent[from.tid%uint32(len(p.recent))] = from
	p.data = append(p.data[:0], raw...)
	binary.NativeEndian.PutUint32(p.data[commonPidOffset:], from.tid)
	r.Time, r.CPU, r.Data, r.Lost = time, p.buffer.CPU, p.data, 0
	if p.options.Stacks {
		p.walk = appendWalk(p.walk[:0], chain)
		r.Walk = p.walk
	}
	return true, nil
}

// repeats recognises a second report of one hit. A thread born while we attach
// can both inherit an event and be given its own; each hit then yields adjacent
// samples from different writers. A writer that comes round again has a new hit.
func (p *perfRing) repeats(from task, event uint16, writer uint64) bool {
	repeat := len(p.writers) > 0 && p.hit.task == from && p.hit.event == event && !slices.Contains(p.writers, writer)
	if !repeat {
		p.hit.task, p.hit.event, p.writers = from, event, p.writers[:0]
	}
	p.writers = append(p.writers, writer)
	return repeat
}

func (p *perfRing) pollFD() int  { return p.buffer.FD() }
func (p *perfRing) close() error { return p.buffer.Close() }
