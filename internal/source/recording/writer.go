package recording

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/model"
)

// Writer is the [pipeline.Recorder] that makes a recording. It only appends, a whole chunk at a time.
type Writer struct {
	pipeline.Discard
	w        io.Writer
	options  Options
	progress pipeline.Progress
	live     model.Names
	stored   *names
	// textNumbers and stackNumbers are what the file calls the texts and stacks that it holds.
	textNumbers  map[string]int
	stackNumbers map[*model.Stack]int

	// chunk starts with room for its head. entry is where one is put together apart.
	chunk    []byte
	entry    []byte
	lastTime uint64
	checksum uint32
	// unsettled says that records have come since the last idle mark.
	unsettled bool
	lastIdle  uint64
	err       error
}

// idleMarkNS is how often a quiet run notes the time, so that a reader on a pipe can end its intervals.
const idleMarkNS = 1e9

// NewWriter returns a recording to w, which needs no buffer, and is neither flushed nor closed.
func NewWriter(w io.Writer, options Options) *Writer {
	return &Writer{w: w, options: options, stored: newNames(), unsettled: true}
}

// Needs implements [pipeline.Output]. Any view may be asked of a recording, so it keeps the names of whatever was fetched.
func (w *Writer) Needs() model.Needs { return Needs(true, true) } // it names whichever the run fetches

// Needs returns what a run has to fetch for a recording to serve every view.
// Callers and stacks cost so much that they are the user's choice.
func Needs(callers, stacks bool) model.Needs {
	return model.Needs{
		Callers: callers, Stacks: stacks, Comms: true, Pids: true, Calls: true, Ages: true, LoneExits: true,
		ProbeCost: true,
		Cgroups:   true, Globals: true,
	}
}

// Remember implements [pipeline.Recorder].
func (w *Writer) Remember(names model.Names) model.Names {
	w.live = names
	return (*nameStorer)(w)
}

// Begin implements [pipeline.Output]. It writes the header.
func (w *Writer) Begin(table *model.Table, progress pipeline.Progress) error {
	w.progress = progress
	w.textNumbers, w.stackNumbers = map[string]int{}, map[*model.Stack]int{}
	head, err := json.Marshal(wireHead{
		ProbeCostNS: int64(w.options.ProbeCost), Started: w.options.Started, Table: tableToWire(table),
		ValueNames: w.options.ValueNames,
	})
	if err != nil {
		return err
	}
	if err := checkHeadSize(head); err != nil {
		return fmt.Errorf("%w; record fewer functions or values", err)
	}
	w.write(binary.LittleEndian.AppendUint32([]byte(Magic), version))
	w.writeChunk(kindHead, append(make([]byte, chunkHeadSize), head...))
	w.chunk = make([]byte, chunkHeadSize, 2*chunkBytes)
	return w.err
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

// addCounts is addInts for numbers that cannot be negative.
func (w *Writer) addCounts(numbers ...int) {
	for _, n := range numbers {
		w.chunk = binary.AppendUvarint(w.chunk, uint64(n))
	}
}

// Record implements [pipeline.Recorder].
func (w *Writer) Record(record *model.Record) error {
	if record.Lost != 0 {
		w.beginAt(entryLost, record.Time)
		w.addInts(record.CPU)
		w.chunk = binary.AppendVarint(w.chunk, record.Lost)
	} else {
		w.addCaptured(record.Captured)
		w.beginAt(entryRecord, record.Time)
		w.addInts(record.CPU)
		w.chunk = append(binary.AppendUvarint(w.chunk, uint64(len(record.Data))), record.Data...)
	}
	w.settle()
	return w.err
}

// settle follows each event. It keeps what the file has stored within bounds.
func (w *Writer) settle() {
	w.unsettled = true
	if w.stored.bytes > maxNameBytes {
		w.stored.forget()
		clear(w.textNumbers)
		clear(w.stackNumbers)
		w.begin(entryForget)
	}
}

// Process implements [pipeline.Recorder].
func (w *Writer) Process(event model.ProcessEvent) error {
	payload, err := json.Marshal(processToWire(event))
	if err != nil {
		return err
	}
	w.flush()
	w.writeChunk(kindProcess, append(w.chunk, payload...))
	w.unsettled = true
	return w.err
}

// Idle implements [pipeline.Output]. It writes what has come so far.
func (w *Writer) Idle(now uint64) error {
	if w.unsettled || len(w.chunk) > chunkHeadSize || now >= w.lastIdle+idleMarkNS {
		w.beginAt(entryIdle, now)
		w.flush()
		w.unsettled, w.lastIdle = false, now
	}
	return w.err
}

// End implements [pipeline.Output]. It ends the recording.
func (w *Writer) End() error {
	w.flush()
	tail, err := json.Marshal(endToWire(w.progress.Totals().End))
	w.writeChunk(kindTail, append(w.chunk, tail...))
	return errors.Join(err, w.err)
}

// Summary is complete once the writer is closed.
func (w *Writer) Summary() calls.Summary {
	totals := w.progress.Totals()
	what := "Recorded " + totals.Exact(w.progress.Shown())
	return calls.Summary{Totals: totals, Shown: w.progress.Shown(), Lines: append([]string{totals.Headline(what)}, totals.Warnings()...)}
}
