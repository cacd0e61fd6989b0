package export

import (
	"fmt"
	"slices"

	"github.com/uprobe/uprobe/internal/analyze/why"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/output/envelope"
	"github.com/uprobe/uprobe/internal/output/view"
	"github.com/uprobe/uprobe/internal/text"
)

// This file writes a call's states as slices inside its own.

// maxFilled bounds the stretches that all tracks remember together, beyond the first of each.
const maxFilled = 1 << 18

// A stretch is part of a track.
type stretch struct{ start, end uint64 }

// chromeStates is what [chrome] needs for that.
type chromeStates struct {
	// explainer is nil unless states are shown.
	explainer *view.Explainer
	// explained is the call that is ending, or nil.
	explained *why.Call
	// filledCount adds up the tracks' filled stretches.
	filledCount int
	// patchy counts the calls that lack some of their states.
	patchy uint64
	// crowded says that maxFilled was reached.
	crowded bool
}

// stateColours are among the names that the format reserves.
var stateColours = [...]string{
	why.OnCPU: "thread_state_running", why.Runnable: "thread_state_runnable",
	why.Blocked: "thread_state_iowait", why.Unknown: "grey",
}

// writeStates follows the slice of a call. The slices inside it have their own states, so it fills only the time
// between those. That way the states nest, whatever the thread did.
func (c *chrome) writeStates(t *track, s slice, end uint64) error {
	first, _ := slices.BinarySearchFunc(t.filled, s.start, func(filled stretch, start uint64) int {
		if filled.end <= start {
			return -1
		}
		return 1
	})
	whole := stretch{s.start, end}
	if call := c.explained; call != nil && call.ID == s.call.ID {
		if err := c.writeBetween(t, call, whole, t.filled[first:]); err != nil {
			return err
		}
	}
	if first < len(t.filled) {
		whole.start = min(whole.start, t.filled[first].start)
	}
	c.filledCount -= len(t.filled)
	t.filled = t.filled[:first]
	switch {
	case len(t.open) == 0:
		t.filled = nil
	case c.filledCount+len(t.filled) >= maxFilled && first > 0:
		t.filled[first-1].end = end // the call around them goes without states in the gap
		c.crowded = true
	default:
		t.filled = append(t.filled, whole)
	}
	c.filledCount += len(t.filled)
	return nil
}

func (c *chrome) recountFilled() {
	c.filledCount = 0
	for _, t := range c.tracks {
		c.filledCount += len(t.filled)
	}
}

// writeBetween writes the parts of a call's intervals that are within its slice, and outside those inside it.
func (c *chrome) writeBetween(t *track, call *why.Call, whole stretch, inner []stretch) error {
	var covered uint64
	for i := range call.Intervals {
		interval := &call.Intervals[i]
		covered += interval.End - interval.Start
		start, end := max(interval.Start, whole.start), min(interval.End, whole.end)
		for start < end {
			for len(inner) > 0 && inner[0].end <= start {
				inner = inner[1:]
			}
			next := stretch{end, end}
			if len(inner) > 0 && inner[0].start < end {
				next = inner[0]
			}
			if err := c.writeState(t, interval.Cause, stretch{start, next.start}); err != nil {
				return err
			}
			start = next.end
		}
	}
	if covered < uint64(call.Duration) {
		c.patchy++
	}
	return nil
}

func (c *chrome) writeState(t *track, cause why.Cause, part stretch) error {
	// Viewers add ts and dur as floats, so slices that touch could seem to cross.
	start, end := part.start+1, part.end-1
	if part.end <= start+1 {
		return nil
	}
	line := append(c.begin(completePhase, intervalWords(c.explainer, cause), t), `,"cat":"state","cname":`...)
	line = text.AppendJSON(line, stateColours[cause.State])
	line = appendMicros(appendMicros(line, `,"ts":`, start), `,"dur":`, end-start)
	line = text.AppendJSON(append(line, `,"args":{"state":`...), cause.State.String())
	line = c.appendStateStack(line, "stack", cause.Stack)
	if waker := view.WakerWords(&cause); waker != "" {
		line = text.AppendJSON(envelope.AppendKey(line, "end"), waker)
	}
	return c.end(c.appendStateStack(line, "waker's stack", cause.OtherStack))
}

func (c *chrome) appendStateStack(dst []byte, key string, stack *model.Stack) []byte {
	if stack == nil {
		return dst
	}
	c.scratch = c.run.stacks.Append(c.scratch[:0], stack)
	return text.AppendJSON(envelope.AppendKey(dst, key), c.scratch)
}

func (c *chrome) stateCaveats() (lines []string) {
	if c.patchy > 0 {
		lines = append(lines, fmt.Sprintf("%s changed state too often for all to be kept; the shortest states are left out",
			text.Count(c.patchy, "call")))
	}
	if c.crowded {
		lines = append(lines, fmt.Sprintf("Calls that had over %d others inside them lack states between those", maxFilled))
	}
	return lines
}
