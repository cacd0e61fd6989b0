package decode

import "github.com/uprobe/uprobe/internal/model"

const (
	// A stack is written microseconds after its hit, unless the thread is preempted in between.
	stackPatienceNS = 50e6
	maxWaiting      = 4096
)

// Joined takes what leaves a [Joiner].
type Joined interface {
	Record(*model.Record) error
	Process(model.ProcessEvent) error
}

// A Joiner gives each record its Walk, where a source delivers that later and apart, as an instance does.
// It holds a record until then, and those behind it to keep time order.
type Joiner struct {
	layout *layout
	next   Joined
	// queue is a ring, whose count entries from head on are in use.
	queue       []waiting
	head, count int
}

// waiting is a record, or news of a process that came behind one.
type waiting struct {
	record  model.Record
	parsed  model.Parsed
	process *model.ProcessEvent
	thread  int
	// ready says that its walk has come, or never will.
	ready bool
}

// NewJoiner returns a joiner for the decoder's run, or nil if that needs none.
func (d *Decoder) NewJoiner(next Joined) *Joiner {
	if d.layout.stack == nil && !d.table.Parsed {
		return nil
	}
	return &Joiner{layout: d.layout, next: next}
}

func (j *Joiner) at(i int) *waiting { return &j.queue[(j.head+i)%maxWaiting] }

// Record takes a hit's record, one that holds its walk, or a gap.
func (j *Joiner) Record(record *model.Record) error {
	var thread int
	var isWalk bool
	switch {
	case record.Parsed != nil:
		thread, isWalk = record.Parsed.RawTid, record.Parsed.Probe == model.NoProbe
	case record.Lost != 0, record.Walk != nil: // the walks before a gap may be in it, and perf's come with their hits
		if err := j.Flush(); err != nil {
			return err
		}
		return j.next.Record(record)
	default:
		event := j.layout.event(record.Data)
		if event == nil {
			return j.next.Record(record) // to be counted as unreadable
		}
		thread, isWalk = j.layout.thread(record.Data), event == j.layout.stack
	}
	// Whatever a thread writes next ends the wait of its last hit.
	if last := j.lastOf(thread); last != nil && !last.ready {
		last.ready = true
		if isWalk {
			last.record.Walk = j.appendWalk(last.record.Walk, record)
		}
	}
	if err := j.Idle(record.Time); err != nil {
		return err
	}
	if !isWalk {
		j.hold(record, thread)
	}
	return nil
}

func (j *Joiner) lastOf(thread int) *waiting {
	for i := j.count - 1; i >= 0; i-- {
		if w := j.at(i); w.thread == thread {
			return w
		}
	}
	return nil
}

// hold queues a copy of a record, in the memory of one that has left.
func (j *Joiner) hold(record *model.Record, thread int) {
	if j.queue == nil {
		j.queue = make([]waiting, maxWaiting)
	}
	w := j.at(j.count)
	j.count++
	w.process, w.thread, w.ready = nil, thread, false
	held := &w.record
	held.Time, held.CPU = record.Time, record.CPU
	held.Data, held.Walk = append(held.Data[:0], record.Data...), held.Walk[:0]
	if record.Parsed != nil {
		w.parsed = *record.Parsed
		held.Parsed = &w.parsed
	}
}

// appendWalk appends the addresses in a record that holds nothing else.
func (j *Joiner) appendWalk(walk []uint64, record *model.Record) []uint64 {
	if record.Parsed != nil {
		return append(walk, record.Walk...)
	}
	const declaredDepth = 8 // a record in an old recording may hold more
	callers := j.layout.stack.fields["caller"]
	wordSize := 8
	if callers.size == 4*declaredDepth {
		wordSize = 4
	}
	allOnes := uint64(1)<<(8*wordSize) - 1
	for offset := callers.offset; offset+wordSize <= len(record.Data) && len(walk) < model.MaxWalk; offset += wordSize {
		word := j.layout.newField(offset, wordSize)
		address := j.layout.read(record.Data, &word)
		if address == 0 || address == allOnes {
			break
		}
		walk = append(walk, address)
	}
	return walk
}

// Process passes news of a process on, after any records before it that still wait.
func (j *Joiner) Process(event model.ProcessEvent) error {
	if err := j.Idle(event.Time); err != nil {
		return err
	}
	if j.count == 0 {
		return j.next.Process(event)
	}
	const noThread = -1
	w := j.at(j.count)
	j.count++
	w.process, w.thread, w.ready = &event, noThread, true
	w.record.Time = event.Time
	return nil
}

// Idle passes on the records whose walks should have come by now. It always leaves room for another.
func (j *Joiner) Idle(now uint64) error {
	for j.count > 0 {
		first := j.at(0)
		if !first.ready && j.count < maxWaiting && now < first.record.Time+stackPatienceNS {
			break
		}
		if err := j.releaseFirst(); err != nil {
			return err
		}
	}
	return nil
}

// Settled returns how far, up to now, everything has been passed on.
func (j *Joiner) Settled(now uint64) uint64 {
	if j.count > 0 {
		return min(now, j.at(0).record.Time)
	}
	return now
}

// Flush passes on every record that still waits.
func (j *Joiner) Flush() error {
	for j.count > 0 {
		if err := j.releaseFirst(); err != nil {
			return err
		}
	}
	return nil
}

func (j *Joiner) releaseFirst() error {
	first := j.at(0)
	j.head = (j.head + 1) % maxWaiting
	j.count--
	if j.count == 0 {
		j.head = 0 // keeps to the few buffers that are in cache
	}
	if first.process != nil {
		return j.next.Process(*first.process)
	}
	return j.next.Record(&first.record)
}
