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
	// finalCount is what [perfRing.readCount] gave when the events were closed.
	finalCount int64
	// long is nil unless there are long copies of stacks.
	long *longCopies

	// These hold the latest record.
	parsed perfSample
	data   []byte
	sample model.Sample

	// samples counts those that have been read, even if they were discarded.
	samples int64
	// afterGap says that the next sample is the first since some were lost.
	afterGap bool
	// missedUntil, unless 0, is when this CPU got its events after running without.
	missedUntil uint64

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
	if p.missedUntil != 0 {
		p.gap(r, p.missedUntil, p.reported)
		p.missedUntil = 0
		return true, nil
	}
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
			p.afterGap = true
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
	total, err := p.readCount()
	p.mu.Unlock()
	if p.options.PerCPU {
		total = p.lossesByCount(total)
	}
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

// readCount adds up the events' losses or, if they are per CPU, their hits.
func (p *perfRing) readCount() (int64, error) {
	total := p.finalCount
	for _, fd := range p.events {
		var counters [16]byte // the hits, and then the losses if the event counts them
		n, err := unix.Read(fd, counters[:])
		if err != nil {
			return 0, fmt.Errorf("counting lost events: %w", err)
		}
		if n >= 8 {
			total += int64(binary.NativeEndian.Uint64(counters[n-8:]))
		}
	}
	return total, nil
}

// sampleShape is what the layout of a sample depends on.
type sampleShape struct {
	hasCounts, hasCgroup bool
	registers            int
}

// A perfSample is a PERF_RECORD_SAMPLE, taken apart. Its slices are the buffer's own memory.
type perfSample struct {
	task
	time, writer, cgroup uint64
	raw                  []byte
	// abi is PERF_SAMPLE_REGS_ABI_NONE if there are no registers.
	abi       uint64
	registers []byte
	// stack is the part of stackRoom that the kernel could fill.
	stack     []byte
	stackRoom int
}

func (s *perfSample) parse(body []byte, shape sampleShape) error {
	if end := len(body) - 8; shape.hasCgroup && end >= 0 { // it comes last, after the parts that vary
		body, s.cgroup = body[:end], binary.NativeEndian.Uint64(body[end:])
	}
	fields := perfevent.Fields{Rest: body}
	s.task = task{pid: fields.Uint32(), tid: fields.Uint32()}
	s.time, s.writer = fields.Uint64(), fields.Uint64()
	if shape.hasCounts {
		fields.Skip(16) // PERF_SAMPLE_READ
	}
	s.raw = fields.Bytes(int(fields.Uint32()))
	s.abi, s.registers, s.stack, s.stackRoom = unix.PERF_SAMPLE_REGS_ABI_NONE, nil, nil, 0
	if len(fields.Rest) > 0 {
		s.abi = fields.Uint64()
	}
	if s.abi != unix.PERF_SAMPLE_REGS_ABI_NONE {
		s.registers = fields.Bytes(8 * shape.registers)
		s.stackRoom = int(fields.Uint64())
	}
	if s.stackRoom != 0 {
		room := fields.Bytes(s.stackRoom)
		s.stack = room[:min(fields.Uint64(), uint64(len(room)))]
	}
	if fields.Short || len(s.raw) < commonSize {
		return errBadSample
	}
	return nil
}

// decode turns a sample into a record, unless it is to be discarded.
func (p *perfRing) decode(body []byte, r *model.Record) (bool, error) {
	p.samples++
	hit := &p.parsed
	if err := hit.parse(body, p.shape); err != nil {
		return false, err
	}
	long, err := p.longCopyOf(hit)
	if err != nil {
		return false, err
	}
	from := hit.task
	if from.tid == 0 {
		from = task{tid: ForeignTid | binary.NativeEndian.Uint32(hit.raw[commonPidOffset:])}
	}
	if p.repeats(from, binary.NativeEndian.Uint16(hit.raw), hit.writer) || !p.covered(from.tid, hit.time) {
		return false, nil
	}
	p.recent[from.tid%uint32(len(p.recent))] = from
	p.data = append(p.data[:0], hit.raw...)
	binary.NativeEndian.PutUint32(p.data[commonPidOffset:], from.tid)
	r.Time, r.CPU, r.Data, r.Lost, r.Sample = hit.time, p.buffer.CPU, p.data, 0, nil
	r.Cgroup = hit.cgroup
	r.HostTid = int(binary.NativeEndian.Uint32(hit.raw[commonPidOffset:]))
	if hit.registers != nil {
		p.sample = sampleOf(hit, long, p.options.Sampling)
		r.Sample = &p.sample
	}
	return true, nil
}

func (p *perfRing) longCopyOf(hit *perfSample) (*perfSample, error) {
	if p.long == nil || hit.registers == nil {
		return nil, nil
	}
	long, err := p.long.of(hit, p.shape)
	if !p.afterGap {
		return long, err
	}
	// The copies of the lost hits come first, and one of them could be taken for this hit's.
	p.afterGap = false
	for long != nil {
		long, err = p.long.of(hit, p.shape)
	}
	return nil, err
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

func (p *perfRing) pollFD() int { return p.buffer.FD() }

func (p *perfRing) close() error {
	if p.long == nil {
		return p.buffer.Close()
	}
	return errors.Join(p.buffer.Close(), p.long.buffer.Close())
}
