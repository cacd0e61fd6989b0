// Package calls pairs entries with exits.
//
// A call is known by its thread and the stack pointer at its entry; in Go, by its goroutine and the
// distance from the stack's top. Nothing is paired by counting, so a missing exit harms no other call.
//
// A [Pairer] takes each hit to enter.go or exit.go, or to jumps.go if it is part of a chain of tail calls.
// parked.go keeps the calls that a thread has left but may resume, and bounds.go limits how many are open.
// spans.go and keyed.go pair the ends of spans, and within.go keeps a run to the inside of some calls.
// running.go knows how long open calls have lasted, and selection.go which calls are wanted once they end.
// throws.go times the calls that an exception or a panic leaves.
package calls

import (
	"time"

	"github.com/uprobe/uprobe/internal/model"
)

// Outcome is how a call ended.
type Outcome uint8

const (
	// Returned means that the return to the caller was seen.
	Returned Outcome = iota
	// Untimed means that the call went on where no probe sees its end: it jumped to another function.
	// It counts as a call, but has no duration and no result.
	Untimed
	// Unwound means that the stack went on without the call: longjmp, an exception, a panic.
	Unwound
	// TooDeep means that the kernel placed no return probe, as the thread had [KernelReturnLimit] pending.
	TooDeep
	// Gap means that events were lost while the call was open.
	Gap
	// Forgotten means that too many calls were open at once. See [MaxOpen].
	Forgotten
	// Execed means that the process began a new program while the call was open.
	Execed
	// Unended means that a span began again, or that its function went on, without reaching the span's end.
	Unended
	// Running means that no exit had been seen when tracing ended.
	Running

	outcomes = iota
)

// String returns the word for the outcome in JSON.
func (o Outcome) String() string {
	return [outcomes]string{
		"returned", "untimed", "unwound", "too_deep", "events_lost", "forgotten", "exec", "no_end", "no_return",
	}[o]
}

// Unfinished reports an outcome in which the call was not seen to leave its function at all.
func (o Outcome) Unfinished() bool { return o != Returned && o != Untimed }

// Call is an entry and what became of it. It is valid only while a [Consumer] is handling it.
type Call struct {
	// ID counts calls from 1, in the order of their entries.
	ID uint64
	// ParentID is the ID of the traced call around this one at its entry, or 0. It outlasts [Call.Parent].
	ParentID uint64
	Entry    model.Hit
	// Exit is nil unless the call returned.
	Exit *model.Hit
	// Depth is the number of traced calls around this one at its entry.
	Depth int
	// Duration is 0 unless the call returned. Self leaves out the traced calls inside it, and Own
	// the calls of the same function inside it, so that Own adds up to a function's total time.
	Duration, Self, Own time.Duration
	// Lasted is how long a call that has no Duration is known to have lasted, or its age if it is [Call.Open].
	Lasted time.Duration
	// LeftBy is when a call that is still on its stack was first seen to be over, or 0.
	LeftBy uint64
	// nextLook is the time from which it is worth looking at the call's thread again.
	nextLook uint64
	// Traps counts the hits, during a call that returned, of the probes that only follow tail calls and loops.
	// Each adds a trap to Duration. See [Call.Inflated].
	Traps       uint32
	trapsBefore uint32
	Outcome     Outcome
	Presence    Presence
	// SelfAtMost says that Self is only an upper bound, as it also holds a call inside that has no duration.
	SelfAtMost bool
	// FilteredOut says that the call was rejected as it ended, for its result or its duration, or for lack of one.
	FilteredOut bool
	// Mark is the consumer's to use, and 0 at first.
	Mark uint8
	// kernelReturn says that a kernel return probe will end the call.
	kernelReturn bool
	// chained says that the call began as the tail call of the one before it on the stack.
	chained bool
	// enclosed says that a call further up its stack is one of a [model.Probe.Within] probe.
	enclosed bool
	// overlaps says that it has outlasted a call or span around it, as only a span or a call in one may.
	overlaps bool
	// jumpedOver marks a span whose thread has made a longjmp to a setjmp from before its start.
	jumpedOver bool
	// seenLeaving says that a probe fired where the jump out of it landed, so no later hit was taken to be inside.
	seenLeaving bool
	// doubt says whether an exception may have left the call.
	doubt doubt
	// kernelDepth counts the thread's pending kernel return probes, this call's included.
	kernelDepth int32

	parent, outerSame link
	// ancestors has bit f%64 set if function f may be around this call.
	ancestors uint64
	// What calls inside this one took, and how much of that it has already passed up.
	inChildren, inSame, passedChildren, passedSame time.Duration
	// landing is where the call's last tail jump went. It is not Followed until there has been one.
	landing model.Landing
}

// link points to a call that may since have ended and had its memory reused.
type link struct {
	call *Call
	id   uint64
}

func linkTo(c *Call) link { return link{c, c.ID} }

func (l link) get() *Call {
	if l.call == nil || l.call.ID != l.id {
		return nil
	}
	return l.call
}

// Parent returns the traced call around c, of which only ID, Entry, Depth and Mark mean anything yet.
// It is nil if there was none, or if that call has ended: a coroutine can outlive what resumed it.
func (c *Call) Parent() *Call { return c.parent.get() }

// funcBit returns a function's bit in a call's ancestors.
func funcBit(fn int) uint64 { return 1 << (uint(fn) % 64) }

// nestIn links a new call to the one around it, and to the nearest call of its own function.
func (c *Call) nestIn(parent *Call) {
	c.parent, c.ParentID, c.Depth = linkTo(parent), parent.ID, parent.Depth+1
	c.ancestors = parent.ancestors | funcBit(parent.Entry.Probe.Func)
	fn := c.Entry.Probe.Func
	// The search stops where the ancestors' bits rule the function out, which is usually at once.
	for inner := c; inner.ancestors&funcBit(fn) != 0; {
		outer := inner.Parent()
		if outer == nil {
			return
		}
		if outer.Entry.Probe.Func == fn {
			c.outerSame = linkTo(outer)
			return
		}
		inner = outer
	}
}

// passUp tells the calls around c what it has taken so far, in all and within its own function.
func (c *Call) passUp(all, same time.Duration) {
	if parent := c.parent.get(); parent != nil {
		parent.inChildren += all - c.passedChildren
	}
	if outer := c.outerSame.get(); outer != nil {
		outer.inSame += same - c.passedSame
	}
	c.passedChildren, c.passedSame = all, same
}

// passUpUntimed tells the calls around c that part of their time is c's, and that nobody knows how much.
func (c *Call) passUpUntimed() {
	c.passUp(c.inChildren, c.inSame)
	if parent := c.parent.get(); parent != nil {
		parent.SelfAtMost = true
	}
}

// Consumer takes a run as hits and calls. A call comes when it ends, so after the calls inside it.
type Consumer interface {
	// Hit takes a point, a return alone, or an exit whose entry was not seen.
	// within is the innermost open call of the thread, or nil.
	Hit(hit *model.Hit, within *Call) error
	Call(*Call) error
	Lost(model.Loss) error
}

// Nester is a [Consumer] that needs every call to end before the call around it.
type Nester interface {
	// Leave takes a call that is off its thread's stack but is not passed to Call now. Either it is
	// FilteredOut, or the thread is elsewhere: a longjmp looks the same as a switch to another
	// coroutine, so such a call is kept, and may be left again or passed to Call later.
	Leave(*Call) error
}

// Starter is a [Consumer] that needs entries as they happen.
type Starter interface {
	// Start takes a call whose entry passed the filter. Its exit may yet fail it: see [Nester].
	Start(*Call) error
}
