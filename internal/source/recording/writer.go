package recording

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
)

// Writer is the [model.Sink] that makes a recording. It only appends, a whole chunk at a time.
type Writer struct {
	w io.Writer
	// follower decodes each record as a reader will, to learn which names that needs.
	follower *calls.Follower
	counter  counter
	live     model.Names
	stored   *names

	// chunk starts with room for its head.
	chunk    []byte
	lastTime uint64
	checksum uint32
	// unsettled says that records have come, or waited for their stacks, since the last idle mark.
	unsettled bool
	lastIdle  uint64
	err       error
}

// idleMarkNS is how often a quiet run notes the time, so that a reader on a pipe can end its intervals.
const idleMarkNS = 1e9

// NewWriter writes the header. w needs no buffer, and is neither flushed nor closed.
func NewWriter(w io.Writer, table *model.Table, names model.Names, options Options) (*Writer, error) {
	rec := &Writer{w: w, live: names, stored: newNames(), counter: counter{limit: options.Limit}, unsettled: true}
	var err error
	if rec.follower, err = calls.NewFollower(table, (*nameStorer)(rec), &rec.counter, calls.Options{Symbols: true}); err != nil {
		return nil, err
	}
	head, err := json.Marshal(Header{options, table})
	if err != nil {
		return nil, err
	}
	if err := checkHeadSize(head); err != nil {
		return nil, fmt.Errorf("%w; record fewer functions or values", err)
	}
	rec.write(binary.LittleEndian.AppendUint32([]byte(Magic), version))
	rec.writeChunk(kindHead, append(make([]byte, chunkHeadSize), head...))
	rec.chunk = make([]byte, chunkHeadSize, 2*chunkBytes)
	return rec, rec.err
}

func (w *Writer) write(b []byte) {
	if w.err != nil {
		return
	}
	if _, err := w.w.Write(b); err != nil {
		w.err = fmt.Errorf("cannot write the recording: %w", err)
	}
}

func (w *Writer) writeChunk(kind string, chunk []byte) {
	copy(chunk, kind)
	binary.LittleEndian.PutUint32(chunk[len(kind):], uint32(len(chunk)-chunkHeadSize))
	w.checksum = checksum(w.checksum, chunk, chunk[chunkHeadSize:])
	binary.LittleEndian.PutUint32(chunk[checksumAt:], w.checksum)
	w.write(chunk)
}

func (w *Writer) flush() {
	if len(w.chunk) > chunkHeadSize {
		w.writeChunk(kindData, w.chunk)
		w.chunk, w.lastTime = w.chunk[:chunkHeadSize], 0
	}
}

func (w *Writer) begin(entry byte) {
	if len(w.chunk) >= chunkBytes {
		w.flush()
	}
	w.chunk = append(w.chunk, entry)
}

func (w *Writer) beginAt(entry byte, time uint64) {
	w.begin(entry)
	w.chunk, w.lastTime = binary.AppendVarint(w.chunk, int64(time-w.lastTime)), time
}

func (w *Writer) addInts(numbers ...int) {
	for _, n := range numbers {
		w.chunk = binary.AppendVarint(w.chunk, int64(n))
	}
}

// Record implements [model.Sink].
func (w *Writer) Record(record *events.Record) error {
	if w.counter.full() {
		return model.ErrEnough
	}
	if w.stored.bytes > maxNameBytes {
		w.stored.forget()
		w.begin(entryForget)
	}
	enough := w.follower.Record(record) // first, so that its names precede it
	if record.Lost != 0 {
		w.beginAt(entryLost, record.Time)
		w.addInts(record.CPU)
		w.chunk = binary.AppendVarint(w.chunk, record.Lost)
	} else {
		w.beginAt(entryRecord, record.Time)
		w.addInts(record.CPU)
		w.chunk = append(binary.AppendUvarint(w.chunk, uint64(len(record.Data))), record.Data...)
	}
	w.unsettled = true
	if w.err != nil {
		return w.err
	}
	return enough
}

// Process implements [model.Sink].
func (w *Writer) Process(event model.ProcessEvent) error {
	if w.counter.full() {
		return model.ErrEnough
	}
	enough := w.follower.Process(event)
	payload, err := json.Marshal(event)
	if err != nil {
		return err
	}
	w.flush()
	w.writeChunk(kindProcess, append(w.chunk, payload...))
	return cmp.Or(w.err, enough)
}

// Idle implements [model.Sink]. It writes what has come so far.
func (w *Writer) Idle(now uint64) error {
	if w.counter.full() {
		return model.ErrEnough
	}
	enough := w.follower.Idle(now)
	if w.unsettled || len(w.chunk) > chunkHeadSize || now >= w.lastIdle+idleMarkNS {
		w.beginAt(entryIdle, now)
		w.flush()
		w.unsettled, w.lastIdle = w.follower.Now() < now, now
	}
	if w.err != nil {
		return w.err
	}
	return enough
}

// Close ends the recording.
func (w *Writer) Close(end model.End) error {
	closeErr := w.follower.Close(end)
	w.flush()
	tail, err := json.Marshal(w.follower.Totals().End)
	w.writeChunk(kindTail, append(w.chunk, tail...))
	return errors.Join(closeErr, err, w.err)
}

// Summary is complete once the writer is closed.
func (w *Writer) Summary() calls.Summary {
	totals := w.follower.Totals()
	what := "Recorded " + totals.Exact(w.counter.count)
	return calls.Summary{Totals: totals, Shown: w.counter.count, Lines: append([]string{totals.Headline(what)}, totals.Warnings()...)}
}

// nameStorer answers as the live names do, and stores each answer that a reader would not yet give.
type nameStorer Writer

func (s *nameStorer) Task(rawTid int) (pid, tid int) {
	w := (*Writer)(s)
	pid, tid = w.live.Task(rawTid)
	if oldPid, oldTid := w.stored.Task(rawTid); pid != oldPid || tid != oldTid {
		w.stored.setTask(rawTid, task{pid, tid})
		w.begin(entryTask)
		w.addInts(rawTid, pid, tid)
	}
	return pid, tid
}

func (s *nameStorer) Symbol(rawTid int, time, address uint64) string {
	w := (*Writer)(s)
	name := w.live.Symbol(rawTid, time, address)
	name = name[:min(len(name), maxSymbolSize)]
	if name != w.stored.Symbol(rawTid, time, address) {
		w.stored.setSymbol(place{rawTid, address}, name)
		w.begin(entrySymbol)
		w.addInts(rawTid)
		w.chunk = append(binary.AppendUvarint(binary.AppendUvarint(w.chunk, address), uint64(len(name))), name...)
	}
	return name
}

// counter counts what the trace view would.
type counter struct{ count, limit uint64 }

func (c *counter) full() bool { return c.limit != 0 && c.count >= c.limit }

func (c *counter) Hit(*model.Hit, *calls.Call) error {
	if c.count++; c.full() {
		return model.ErrEnough
	}
	return nil
}

func (c *counter) Call(call *calls.Call) error {
	if call.Outcome.Unfinished() {
		return nil
	}
	return c.Hit(&call.Entry, nil)
}

func (*counter) Lost(model.Loss) error { return nil }
