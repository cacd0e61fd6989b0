// Package aggregate adds up hits and calls, in bounded memory. It prints nothing.
//
// A [Table] groups them by function and by the keys of a [Query]: count, latency, the totals of graph and the
// functions of the HTML page are tables. A [Tree] groups them by call path, for flame graphs and pprof.
// Both keep the same [Counts], so that every output sorts events into the same classes.
package aggregate

import (
	"time"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
)

// Counts sorts events by how much is known of them. Each event is in exactly one field, Inflated apart.
type Counts struct {
	// Hits were not part of a call, and are neither of the next two.
	Hits uint64
	// Jumps are hits on a tail jump, where the function has yet to return.
	Jumps uint64
	// Approximate hits are not known to equal calls.
	Approximate uint64

	// Returned calls are the only events that have a duration.
	Returned uint64
	// Inflated counts those of them whose duration is only an upper bound. See [calls.Call.Inflated].
	Inflated uint64
	// Untimed calls went on where no probe saw their end.
	Untimed uint64
	// Unfinished calls were not seen to leave their function.
	Unfinished uint64
}

// AllHits returns the number of events that were not calls.
func (c *Counts) AllHits() uint64 { return c.Hits + c.Jumps + c.Approximate }

// All returns the number of events.
func (c *Counts) All() uint64 { return c.AllHits() + c.Returned + c.Untimed + c.Unfinished }

func (c *Counts) addHits(n uint64, probe *model.Probe, funcs []model.Func) {
	switch {
	case funcs[probe.Func].Approximate:
		c.Approximate += n
	case probe.Tail:
		c.Jumps += n
	default:
		c.Hits += n
	}
}

func (c *Counts) addCall(call *calls.Call) {
	switch call.Outcome {
	case calls.Returned:
		c.Returned++
		if call.Inflated() {
			c.Inflated++
		}
	case calls.Untimed:
		c.Untimed++
	default:
		c.Unfinished++
	}
}

// Times adds up the calls that returned.
type Times struct {
	// Total counts the time of a recursive call once, unlike a sum of durations.
	Total time.Duration
	// Self leaves out the traced calls inside.
	Self time.Duration
	// SelfAtMost says that Self is only an upper bound, as it also holds calls that have no duration.
	SelfAtMost bool
}

func (t *Times) add(call *calls.Call) {
	t.Total += call.Own
	t.Self += call.Self
	t.SelfAtMost = t.SelfAtMost || call.SelfAtMost
}

// Losses says how many events are missing from a result.
type Losses struct {
	// Events is the number that are known to be lost.
	Events uint64
	// UnsizedGaps counts the losses of unknown size. If there are any, Events is only a lower bound.
	UnsizedGaps uint64
}

// Add counts a loss.
func (l *Losses) Add(loss model.Loss) {
	if loss.Count < 0 {
		l.UnsizedGaps++
	} else {
		l.Events += uint64(loss.Count)
	}
}
