// Package why says where the time of slow calls went.
//
// An [Analysis] takes calls as they start and end, and the [model.StateChange]s of their threads or goroutines.
// track.go turns the changes into intervals, account.go adds a call's intervals up by cause, and group.go keeps the
// slow calls of each function. A fast call costs a few subtractions, and leaves nothing behind.
package why

import (
	"time"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
)

// State is what a thread is doing.
type State uint8

const (
	// OnCPU is running, in the program or in the kernel.
	OnCPU State = iota
	// Runnable is waiting for a CPU.
	Runnable
	// Blocked is waiting for anything else.
	Blocked
	// Unknown is time that no record covers.
	Unknown

	states = iota
)

// String returns the word for the state in JSON.
func (s State) String() string { return [states]string{"cpu", "runnable", "blocked", "unknown"}[s] }

// Split is time by [State].
type Split [states]time.Duration

// Sum returns all of the time.
func (s Split) Sum() time.Duration { return s[OnCPU] + s[Runnable] + s[Blocked] + s[Unknown] }

func (s Split) plus(other Split) Split {
	for state := range s {
		s[state] += other[state]
	}
	return s
}

func (s Split) minus(other Split) Split {
	for state := range s {
		s[state] -= other[state]
	}
	return s
}

// Over returns the mean of n calls, or nothing if there are none.
func (s Split) Over(n uint64) Split {
	for state := range s {
		s[state] /= time.Duration(max(n, 1))
	}
	return s
}

// A Cause is a state with all that is known of why a thread was in it.
type Cause struct {
	State State
	// Stack is where the thread was, as far out as the traced function. It is nil if that is not known.
	Stack *model.Stack
	// Reason is what a blocked thread waited for.
	Reason model.WaitReason
	// IncludesRunnable marks blocked time whose wake-up was not seen, and which so runs on until the thread had a CPU.
	IncludesRunnable bool
	// Other is who woke a blocked thread, or had the CPU that a runnable one waited for. OtherStack is the waker's.
	Other      model.Task
	OtherStack *model.Stack
	// Quota is the cgroup whose CPU quota held a runnable thread back.
	Quota string
}

// An Interval is a stretch of time with one cause. One on CPU has a Stack only if it ends with a sample.
type Interval struct {
	Start, End uint64
	Cause
}

// Duration returns its length.
func (i *Interval) Duration() time.Duration { return time.Duration(i.End - i.Start) }

// A Share is the time that went to one cause, in one call or in several.
// Where several threads of one name were its Other, that has no ids. A runnable one has no Stack.
type Share struct {
	Cause
	Time time.Duration
	// Samples, unless 0, says that Time is an estimate: the time on CPU is shared out by the stacks that were sampled.
	Samples uint64
	// Calls counts those that had this cause.
	Calls uint64
	// Rest marks the share of the causes in a state that were too many to keep apart.
	Rest bool

	key causeKey
}

// A Call is one that has been explained. Unlike a [calls.Call], it lasts.
type Call struct {
	// Call has Returned, was left, or was still Running when its thread or the run ended. Each has a Duration.
	calls.Call
	// Split adds up to the Duration, and so do the Causes, which come largest first.
	Split  Split
	Causes []Share
	// Intervals are in order, and cover the call. If there were more than [MaxIntervals], only the longest are kept.
	Intervals []Interval
}

// Unfinished reports whether the call's Duration is only how long it had taken when it was last seen.
func (c *Call) Unfinished() bool { return c.Outcome != calls.Returned }

// size returns about how many bytes the call takes, besides its stacks.
func (c *Call) size() int {
	const callBytes, shareBytes, intervalBytes = 1024, 208, 112
	return callBytes + len(c.Entry.Slots.Data) + shareBytes*cap(c.Causes) + intervalBytes*cap(c.Intervals)
}

// lasting returns a copy of a call that outlives the pairer's.
func lasting(call *calls.Call) calls.Call {
	kept := *call
	kept.Entry = model.Hit{}
	kept.Entry.CopyFrom(&call.Entry)
	if call.Exit != nil {
		kept.Exit = new(model.Hit)
		kept.Exit.CopyFrom(call.Exit)
	}
	return kept
}
