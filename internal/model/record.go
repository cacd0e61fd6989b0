package model

import "errors"

// A Record is what a source delivers: one undecoded event with whatever came with it, or a gap in the events.
// It belongs to its source, and is valid until the next one.
type Record struct {
	Time uint64
	CPU  int
	// Data is the event as the kernel wrote it, unless it comes Parsed.
	Data []byte
	// Lost is 0 for an event. Otherwise so many events are missing on the CPU before Time, or -1 if that is unknown.
	Lost int64
	// Cgroup is the id of the thread's cgroup, from a source that has it. Otherwise it is 0.
	Cgroup uint64
	// HostTid is the thread's id in the initial PID namespace, from a source that writes another into Data. Otherwise it is 0.
	HostTid int

	// Captured is what a BPF program read at the same hit.
	Captured []Captured
	// Sample is what the kernel copied of the thread for unwinding its stack, or nil.
	Sample *Sample
	// Walk is the kernel's walk along the thread's frame pointers, starting at the instruction pointer.
	// Only saved text and recordings of format 1 have one.
	Walk []uint64
	// Stacks are those that the event's hits had when it was recorded.
	Stacks []ProbeStack
	// Change, unless nil, is all that the record holds, besides the Sample for its stack.
	Change *StateChange
	// Tally, unless nil, is all that the record holds.
	Tally *Tally
	// Parsed is set if the event was read from text.
	Parsed *Parsed
}

// A Tally is hits at one probe that the kernel added up, in the place of their records.
type Tally struct {
	Probe int
	Hits  uint64
}

// Captured is one read that a BPF program made just before tracefs wrote a record.
type Captured struct {
	// Capture is that of a probe, and Read an index into that probe's reads.
	Capture, Read int
	// Data stops short where the memory could not be read.
	Data []byte
}

// MaxWalk is the most addresses that a record's Walk holds.
const MaxWalk = 256

// ProbeStack is the stack of a record's hit at one probe.
type ProbeStack struct {
	Probe int
	Stack *Stack
}

// Parsed is what a line of text says of its event, where the kernel's record would have fields.
type Parsed struct {
	// Probe is an index into the table's probes, or [NoProbe].
	Probe  int
	RawTid int
	// Caller is the return address, or 0.
	Caller uint64
	// Comm is where the thread's name lies in the record's Data.
	Comm Span
	// Reads says where each read of the probe's values lies in Data. It outlasts the record.
	Reads []int
}

// NoProbe marks a record that is only the Walk of its thread's last hit, which text may print some lines later.
const NoProbe = -1

// Span is a half-open range of a record's bytes.
type Span struct{ Start, End int }

// Names knows what records do not hold. A raw thread id is a record's common_pid.
type Names interface {
	// Task returns ids in our own PID namespace; pid is 0 if unknown.
	Task(rawTid int) (pid, tid int)
	// Symbol names the code at an address, or returns "".
	Symbol(rawTid int, time, address uint64) string
}

// Sink takes a run's records in time order.
type Sink interface {
	Record(*Record) error
	// Process takes an event that is no probe's, in order with the records.
	Process(ProcessEvent) error
	// Idle says that the stream is complete up to now, and is the moment to flush.
	// The first call should come as tracing starts: intervals count from it.
	Idle(now uint64) error
	Close(End) error
}

// ErrEnough is what a [Sink] returns once it has as many events as were asked for. It must still be closed.
var ErrEnough = errors.New("the event limit was reached")
