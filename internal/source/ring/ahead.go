package ring

import (
	"bytes"
	"context"
	"encoding/binary"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/priority"
	"github.com/uprobe/uprobe/internal/model"
)

// Samples fill the kernel's buffers in milliseconds, and the first stack in a library takes longer than that to name.
// So in a run with stacks one goroutine only empties the buffers, into a bounded queue, and another consumes that.

const (
	// A batch is sent once it has batchRecords or batchBytes. recordRoom is more than the bytes of any one record.
	batchRecords, batchBytes, recordRoom = 512, 96 << 10, 96 << 10
	// queuedBatches bounds the queue. When it is full the kernel's buffers overflow, and count what is lost.
	queuedBatches = 256
	// Each end of the queue may hold one more.
	allBatches = queuedBatches + 2
)

// batchMemory lies outside Go's heap. A goroutine that allocates there may be made to wait for the collector.
type batchMemory struct {
	records [batchRecords]queuedRecord
	bytes   [batchBytes + recordRoom]byte
}

// A batch is records that have left the kernel's buffers.
type batch struct {
	records []queuedRecord
	// bytes has the data of each record in turn, and the changes to its thread's registers and stack.
	bytes []byte
	// idle asks for the idle call after the records, when the stream is complete up to the time given.
	idle     bool
	complete uint64
}

type queuedRecord struct {
	time   uint64
	lost   int64
	cgroup uint64
	from   task
	cpu    int32
	// hostTid is the record's own.
	hostTid int32
	// The lengths of the record's parts. It has a sample if it has registers.
	data, registers, stack, registerChanges, stackChanges int32
	end                                                   model.CopyEnd
	is32Bit                                               bool
}

// A readAhead is the queue and both its ends.
type readAhead struct {
	sampling    model.Sampling
	queue, free chan *batch
	// memory is that of all batches. Those that are unused have never been touched, and so take none.
	memory []byte
	unused []batch

	// The producer's side.
	filling *batch
	packed  shadows

	// The consumer's side. from is the thread of the record that it has been given.
	unpacked shadows
	record   model.Record
	sample   model.Sample
	from     task
	complete uint64
	thrift   thrift
}

func newReadAhead(a *attachment) (*readAhead, error) {
	const size = int(unsafe.Sizeof(batchMemory{}))
	memory, err := unix.Mmap(-1, 0, allBatches*size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	sampling := a.options.Sampling
	q := &readAhead{
		sampling: sampling, memory: memory, unused: make([]batch, allBatches),
		queue: make(chan *batch, queuedBatches), free: make(chan *batch, allBatches),
		thrift: thrift{pause: a.pauseLongCopies, over: sampling.Insist || !hasLongCopies(sampling)},
	}
	for i := range q.unused {
		own := (*batchMemory)(unsafe.Pointer(&memory[i*size]))
		q.unused[i] = batch{records: own.records[:0], bytes: own.bytes[:0]}
	}
	q.startBatch()
	return q, nil
}

func (q *readAhead) close() error { return unix.Munmap(q.memory) }

// runAhead is [Reader.Run] through the queue. What is left in that when ctx ends is for [Reader.Drain].
func (r *Reader) runAhead(ctx context.Context, emit func(*model.Record) error, idle func() error) error {
	q := r.ahead
	ctx, stop := context.WithCancel(ctx)
	produced := make(chan error)
	go func() {
		priority.Take()
		err := r.run(ctx, func(record *model.Record) error {
			q.add(record, r.perf.taskOf(record))
			if len(q.filling.bytes) >= batchBytes || len(q.filling.records) >= batchRecords {
				q.send(ctx)
			}
			return nil
		}, func() error {
			q.filling.idle, q.filling.complete = true, r.complete
			q.send(ctx)
			return nil
		})
		stop()
		produced <- err
	}()

	var err error
	for err == nil && ctx.Err() == nil {
		select {
		case b := <-q.queue:
			err = q.consume(b, emit, idle)
		case <-ctx.Done():
		}
	}
	stop()
	if failed := <-produced; err == nil {
		return failed
	}
	return err
}

// drain passes on what is left in the queue, once the producer has stopped.
func (q *readAhead) drain(emit func(*model.Record) error) error {
	for len(q.queue) > 0 {
		if err := q.consume(<-q.queue, emit, nil); err != nil {
			return err
		}
	}
	err := q.consume(q.filling, emit, nil)
	q.startBatch()
	q.from = task{}
	return err
}

func (q *readAhead) add(record *model.Record, from task) {
	b := q.filling
	queued := queuedRecord{
		time: record.Time, lost: record.Lost, from: from, cpu: int32(record.CPU), data: int32(len(record.Data)),
		hostTid: int32(record.HostTid), cgroup: record.Cgroup,
	}
	b.bytes = append(b.bytes, record.Data...)
	if sample := record.Sample; sample != nil {
		shadow := q.packed.of(from)
		queued.registerChanges = b.addChanges(shadow.registers[:], sample.Registers)
		queued.stackChanges = b.addChanges(shadow.stackFrom(q.stackPointer(sample)), sample.Stack)
		queued.registers, queued.stack = int32(len(sample.Registers)), int32(len(sample.Stack))
		queued.end, queued.is32Bit = sample.End, sample.Is32Bit
	}
	b.records = append(b.records, queued)
}

// send queues the batch that is being filled. If ctx ends first, that stays the last one.
func (q *readAhead) send(ctx context.Context) {
	select {
	case q.queue <- q.filling:
		q.startBatch()
	case <-ctx.Done():
	}
}

func (q *readAhead) startBatch() {
	select {
	case q.filling = <-q.free:
	default:
		q.filling, q.unused = &q.unused[0], q.unused[1:]
	}
}

func (q *readAhead) consume(b *batch, emit func(*model.Record) error, idle func() error) error {
	defer func() {
		*b = batch{records: b.records[:0], bytes: b.bytes[:0]}
		q.free <- b
	}()
	rest := b.bytes
	for i := range b.records {
		rest = q.unpack(&b.records[i], rest)
		if err := emit(&q.record); err != nil {
			return err
		}
		if q.record.Sample != nil {
			if err := q.thrift.saw(&q.sample, q.record.Time); err != nil {
				return err
			}
		}
	}
	q.complete = max(q.complete, b.complete)
	if !b.idle || idle == nil {
		return nil
	}
	if err := q.thrift.reach(q.complete); err != nil {
		return err
	}
	return idle()
}

// unpack makes a queued record the current one, and returns the bytes of those after it.
func (q *readAhead) unpack(queued *queuedRecord, rest []byte) []byte {
	take := func(n int32) []byte {
		taken := rest[:n:n]
		rest = rest[n:]
		return taken
	}
	q.from = queued.from
	q.record = model.Record{Time: queued.time, CPU: int(queued.cpu), Lost: queued.lost, Data: take(queued.data)}
	q.record.HostTid, q.record.Cgroup = int(queued.hostTid), queued.cgroup
	if queued.registers > 0 {
		shadow := q.unpacked.of(queued.from)
		q.sample = model.Sample{Registers: shadow.registers[:queued.registers], End: queued.end, Is32Bit: queued.is32Bit}
		applyChanges(q.sample.Registers, take(queued.registerChanges))
		q.sample.Stack = shadow.stackFrom(q.stackPointer(&q.sample))[:queued.stack]
		applyChanges(q.sample.Stack, take(queued.stackChanges))
		q.record.Sample = &q.sample
	}
	return rest
}

func (q *readAhead) stackPointer(sample *model.Sample) uint64 {
	return binary.NativeEndian.Uint64(sample.Registers[8*q.sampling.StackPointer:])
}

// A thread changes little from one hit to the next, so the queue holds only the changes. Each of its ends keeps the
// same shadows of the threads. Several may share a shadow, which merely makes for more changes.
type shadows [16]*shadow

// stackSpan is more than any copy of a stack.
const stackSpan = 1 << 16

type shadow struct {
	// registers has room for every bit of perf's mask.
	registers [64 * 8]byte
	// stack is indexed by the low bits of an address.
	stack [2 * stackSpan]byte
}

func (s *shadows) of(thread task) *shadow {
	i := thread.tid % uint32(len(s))
	if s[i] == nil {
		s[i] = new(shadow)
	}
	return s[i]
}

func (s *shadow) stackFrom(address uint64) []byte { return s.stack[address%stackSpan:] }

// Changes are found word by word. A loop alters a word or two in each frame, and larger pieces would then
// fill the queue with all the frames.
const changeOffset, changeWord = 2, 8

// addChanges adds the offset and content of each word of now that differs from the shadow, and updates that.
// It returns how many bytes it added.
func (b *batch) addChanges(shadow, now []byte) int32 {
	const stride = 256 // most are the same, and long comparisons are quicker
	changes := b.bytes
	whole := len(now) / changeWord * changeWord
	for start := 0; start < whole; start += stride {
		end := min(start+stride, whole)
		if bytes.Equal(shadow[start:end], now[start:end]) {
			continue
		}
		for at := start; at < end; at += changeWord {
			if word := binary.NativeEndian.Uint64(now[at:]); word != binary.NativeEndian.Uint64(shadow[at:]) {
				changes = binary.NativeEndian.AppendUint16(changes, uint16(at))
				changes = binary.NativeEndian.AppendUint64(changes, word)
			}
		}
		copy(shadow[start:end], now[start:end])
	}
	if whole < len(now) {
		changes = binary.NativeEndian.AppendUint16(changes, uint16(whole))
		changes = append(changes, now[whole:]...)
		copy(shadow[whole:], now[whole:])
	}
	added := len(changes) - len(b.bytes)
	b.bytes = changes
	return int32(added)
}

func applyChanges(shadow, changes []byte) {
	for len(changes) >= changeOffset+changeWord {
		at := binary.NativeEndian.Uint16(changes)
		binary.NativeEndian.PutUint64(shadow[at:], binary.NativeEndian.Uint64(changes[changeOffset:]))
		changes = changes[changeOffset+changeWord:]
	}
	if len(changes) > 0 { // the copy ends inside a word
		copy(shadow[binary.NativeEndian.Uint16(changes):], changes[changeOffset:])
	}
}
