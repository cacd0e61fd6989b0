package recording

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/decode"
	"github.com/uprobe/uprobe/internal/model"
)

// Damage says where a recording stops being readable. All before Offset is sound.
type Damage struct {
	Offset int64
	// Cut means that the file just ends, as after kill -9 or a full disk.
	Cut   bool
	cause string
}

func (d *Damage) Error() string {
	if d.Cut {
		return fmt.Sprintf("the recording is truncated after byte %d, as by kill -9, a full disk or an incomplete copy", d.Offset)
	}
	return fmt.Sprintf("the recording is corrupt from byte %d on: %s", d.Offset, d.cause)
}

// Reader replays a recording in constant memory.
type Reader struct {
	Header
	// capturedBytes is the size of what has been captured for the next record.
	capturedBytes int
	r             *bufio.Reader
	version       uint32
	// names, texts and stacks are what the entries so far have defined.
	names  *names
	texts  []string
	stacks []*model.Stack
	// offset is where the current chunk starts, and next where the one after it does.
	offset, next int64
	checksum     uint32
	payload      bytes.Buffer
	record       model.Record
	change       model.StateChange
}

// NewReader reads and validates the header.
func NewReader(r io.Reader) (*Reader, error) {
	rec := &Reader{r: bufio.NewReader(r), names: newNames(), next: int64(preambleSize)}
	if err := rec.readPreamble(); err != nil {
		return nil, err
	}
	kind, head, err := rec.readChunk(maxHeadBytes)
	if err == nil && kind != kindHead {
		err = rec.corrupt("it does not start with its header")
	}
	if err != nil {
		return nil, fmt.Errorf("%w; without its header no event can be read", err)
	}
	if err := rec.decodeHeader(head); err != nil {
		return nil, fmt.Errorf("the recording's header is invalid: %w", err)
	}
	rec.payload = bytes.Buffer{}
	return rec, nil
}

func (r *Reader) readPreamble() error {
	const unmangled = 4
	preamble := make([]byte, preambleSize)
	n, err := io.ReadFull(r.r, preamble)
	seen := string(preamble[:min(n, len(Magic))])
	switch {
	case seen != Magic[:len(seen)] && len(seen) > unmangled && seen[:unmangled] == Magic[:unmangled]:
		return errors.New("the recording's line endings were converted, as by ssh -t or a text-mode transfer; copy it again as binary")
	case seen != Magic[:len(seen)]:
		return errors.New("this is not a recording made by uprobe record")
	case err != nil:
		return r.readFailed(err)
	}
	r.version = binary.LittleEndian.Uint32(preamble[len(Magic):])
	if r.version < oldestVersion || r.version > version {
		return fmt.Errorf("the recording has format version %d, and this uprobe reads only versions %d to %d; use a newer uprobe",
			r.version, oldestVersion, version)
	}
	return nil
}

func (r *Reader) decodeHeader(head []byte) error {
	if err := checkHeadSize(head); err != nil {
		return err
	}
	var wire wireHead
	if err := json.Unmarshal(head, &wire); err != nil {
		return err
	}
	switch {
	case wire.Table == nil:
		return errors.New("it has no table")
	case r.version == 1:
		r.Table = tableFromVersion1(wire.Table)
	default:
		r.Table = tableFromWire(wire.Table)
	}
	r.ProbeCost, r.Started = time.Duration(wire.ProbeCostNS), wire.Started
	r.ValueNames = wire.ValueNames
	return decode.Validate(r.Table)
}

// Names answers as the recorded host did, for the record being replayed.
func (r *Reader) Names() model.Names {
	if r.version == 1 {
		return struct{ model.Names }{r.names} // it has no [model.Surroundings]
	}
	return r.names
}

func (r *Reader) corrupt(cause string) error { return &Damage{Offset: r.offset, cause: cause} }

func (r *Reader) readFailed(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return &Damage{Offset: r.offset, Cut: true}
	}
	return err
}

func (r *Reader) readChunk(limit uint32) (kind string, payload []byte, err error) {
	r.offset = r.next
	var head [chunkHeadSize]byte
	if _, err := io.ReadFull(r.r, head[:]); err != nil {
		return "", nil, r.readFailed(err)
	}
	length := binary.LittleEndian.Uint32(head[len(kindData):])
	if length > limit {
		return "", nil, r.corrupt(fmt.Sprintf("a chunk claims %d bytes, and the limit is %d", length, limit))
	}
	r.payload.Reset()
	if _, err := io.CopyN(&r.payload, r.r, int64(length)); err != nil {
		return "", nil, r.readFailed(err)
	}
	r.checksum = checksum(r.checksum, head[:], r.payload.Bytes())
	if r.checksum != binary.LittleEndian.Uint32(head[checksumAt:]) {
		return "", nil, r.corrupt("a chunk fails its checksum")
	}
	r.next += chunkHeadSize + int64(length)
	return string(head[:len(kindData)]), r.payload.Bytes(), nil
}

// Replay feeds the sink, and returns what to close it with, even after an error.
// The error is a [*Damage] if the rest of the recording is missing or unreadable.
func (r *Reader) Replay(sink model.Sink) (model.End, error) {
	for {
		kind, payload, err := r.readChunk(maxChunkBytes)
		switch {
		case err != nil:
		case kind == kindData:
			err = r.replayChunk(entries{rest: payload}, sink)
		case kind == kindProcess:
			err = r.replayProcess(payload, sink)
		case kind == kindTail:
			return r.finish(payload)
		default: // a later uprobe may add kinds that a reader can do without
		}
		if err != nil {
			return model.End{}, err
		}
	}
}

func (r *Reader) replayProcess(payload []byte, sink model.Sink) error {
	var event wireProcess
	if err := json.Unmarshal(payload, &event); err != nil {
		return r.corrupt("its news of a process is malformed")
	}
	return sink.Process(processFromWire(event))
}

func (r *Reader) finish(tail []byte) (model.End, error) {
	var wire wireTail
	if err := json.Unmarshal(tail, &wire); err != nil {
		return model.End{}, r.corrupt("its last chunk is malformed")
	}
	end := endFromWire(wire)
	if _, err := r.r.Peek(1); err == nil {
		return end, &Damage{Offset: r.next, cause: "more data follows its end, as if two files were joined"}
	}
	return end, nil
}

func (r *Reader) replayChunk(e entries, sink model.Sink) (err error) {
	for len(e.rest) > 0 && err == nil {
		entry := e.rest[0]
		e.rest = e.rest[1:]
		r.readEntry(entry, &e)
		switch {
		case e.bad:
			return r.corrupt("a chunk holds a malformed entry")
		case r.names.bytes > 4*maxNameBytes:
			return r.corrupt("it holds more names at once than any run needs")
		case entry == entryRecord || entry == entryLost:
			err = sink.Record(&r.record)
			r.record.Stacks = r.record.Stacks[:0]
			r.record.Captured, r.capturedBytes = r.record.Captured[:0], 0
		case entry == entryChange:
			err = sink.Record(&model.Record{Time: r.change.Time, Change: &r.change})
		case entry == entryIdle:
			err = sink.Idle(e.now)
		}
	}
	return err
}

// readEntry reads the fields of one entry into the reader.
func (r *Reader) readEntry(entry byte, e *entries) {
	record := &r.record
	switch entry {
	case entryRecord:
		record.Time, record.CPU, record.Data, record.Lost = e.time(), int(e.signed()), e.bytes(), 0
	case entryLost:
		record.Time, record.CPU, record.Data, record.Lost = e.time(), int(e.signed()), nil, e.signed()
	case entryIdle:
		e.time()
	case entryTask:
		r.names.setTask(int(e.signed()), task{int(e.signed()), int(e.signed())})
	case entrySymbol:
		r.names.setSymbol(place{int(e.signed()), e.unsigned()}, string(e.bytes()))
	case entryCgroup:
		r.names.setCgroup(int(e.signed()), string(e.bytes()))
	case entryForget:
		r.names.forget()
		r.texts, r.stacks = nil, nil
	case entryText:
		r.readText(e)
	case entryStack:
		r.readStack(e)
	case entryChange:
		r.readChange(e)
	case entryHitStack:
		r.readHitStack(e)
	case entryCaptured:
		r.readCaptured(e)
	default:
		e.bad = entry < firstSkippable
		e.time()
		e.bytes()
	}
}
