package model

import (
	"github.com/uprobe/uprobe/internal/model/value"
)

// Hit is one pass of a thread through a probe.
type Hit struct {
	Probe *Probe
	// ProbeID is the index of Probe in the table.
	ProbeID int
	Time    uint64
	CPU     int
	// RawTid is the kernel's id of the thread. Pid is 0 if unknown.
	RawTid, Pid, Tid int
	// Goroutine is 0 outside Go.
	Goroutine uint64
	// Track is set where calls are followed. It numbers the thread or goroutine, and can change only while that has no open call.
	Track uint64
	// Position is the stack pointer at the function's entry, in Go relative to the stack's top.
	// It is lower in a callee than in its caller.
	Position uint64
	// Body is where the function that holds the probe starts in the process, if the probe has a Body.
	Body uint64
	// ReturnAddress is where the function will return to, or 0 if that was not fetched.
	ReturnAddress uint64
	// Caller has Address 0 if it was not fetched.
	Caller Frame
	// Stack is nil unless the run has stacks and the output needs them.
	Stack *Stack
	// Setting is nil unless the output needs it. It is apart so that open calls stay small.
	Setting *Setting
	// Slots is where the probe's values are read from.
	Slots value.Slots
	// Rejected marks an entry or exit that failed the filter. Pairing needs to see it all the same.
	Rejected bool
	// CommAt is where the thread's name lies in the slots' Data.
	CommAt Span
}

// Comm returns the thread's name, which is empty if it was not fetched.
func (h *Hit) Comm() []byte { return h.Slots.Data[h.CommAt.Start:h.CommAt.End] }

// CopyFrom makes h a lasting copy of other, reusing the memory that h has.
func (h *Hit) CopyFrom(other *Hit) {
	slots, setting := h.Slots, h.Setting
	*h = *other
	h.Setting = other.Setting.copyTo(setting)
	slots.Data, slots.At, slots.Order = append(slots.Data[:0], other.Slots.Data...), other.Slots.At, other.Slots.Order
	slots.Memory = other.Slots.Memory
	h.Slots = slots
}

// Loss is a gap in one CPU's records, ending at Time.
type Loss struct {
	Time uint64
	CPU  int
	// Count is -1 if unknown.
	Count int64
	// Cause is "" for a full buffer. Otherwise CPU is -1, and Time is when the loss began or was noticed.
	Cause ProcessEventKind
	// Pid is the process that escaped, if that is the cause.
	Pid int
}
