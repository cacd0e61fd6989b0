package model

import (
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/text"
)

// Hit is one pass of a thread through a site.
type Hit struct {
	Probe *Probe
	// ProbeID is the index of Site in the table.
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
	// Body is where the function that holds the probe starts in the process, if the site has a Body.
	Body uint64
	// ReturnAddress is where the function will return to, or 0 if that was not fetched.
	ReturnAddress uint64
	// Caller has Address 0 if it was not fetched.
	Caller Frame
	// Stack starts with the function itself.
	Stack []Frame
	// Slots is where the site's values are read from.
	Slots value.Slots
	// Rejected marks an entry or exit that failed the filter. Pairing needs to see it all the same.
	Rejected bool

	commStart, commEnd int
	decoder            *Decoder
}

// Comm returns the thread's name, which is empty if it was not fetched.
func (h *Hit) Comm() []byte { return h.Slots.Data[h.commStart:h.commEnd] }

// CopyFrom makes h a lasting copy of other, reusing the memory that h has.
func (h *Hit) CopyFrom(other *Hit) {
	slots, stack := h.Slots, h.Stack[:0]
	*h = *other
	slots.Data, slots.At, slots.Order = append(slots.Data[:0], other.Slots.Data...), other.Slots.At, other.Slots.Order
	slots.Memory = other.Slots.Memory
	h.Slots = slots
	h.Stack = append(stack, other.Stack...)
}

// Frame is a place in the code of a traced process.
type Frame struct {
	Address uint64
	// Name is "" if unknown or not asked for.
	Name string
}

// String returns the name, or failing that the address.
func (f Frame) String() string {
	if f.Name != "" {
		return f.Name
	}
	return text.Hex(f.Address).String()
}

// trampolineName stands for a caller whose return address a kernel return probe has replaced.
const trampolineName = "[return probe]"

// StartsPage reports an address that could be the kernel's return trampoline, which starts a page.
func (f Frame) StartsPage() bool { return f.Address%(1<<12) == 0 }

// MayBeTrampoline reports a frame that starts a page and is in no file.
func (f Frame) MayBeTrampoline() bool {
	return f.StartsPage() && (f.Name == "" || f.Name[0] == '[')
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

// Handler takes what a [Decoder] finds. A hit is valid only during the call.
type Handler interface {
	Hit(*Hit) error
	Lost(Loss) error
	Exec(ProcessEvent) error
}
