package calls

import (
	"sort"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/fetch"
)

// A call that an exception or a panic leaves is timed up to the throw, or to the end of its own destructors.
// The catch would be too late, as the destructors and deferred functions of its callers run before that.

// doubt is whether a call that is still on its thread's stack may have been left by an exception.
type doubt uint8

const (
	undoubted doubt = iota
	// untilCaught means that an exception began in the call, and has not been seen to stop.
	untilCaught
	// forGood means that another began after that, so a catch no longer tells what became of the first.
	forGood
)

// thrown takes the start of an exception.
func (t *thread) thrown(hit *model.Hit) {
	for _, c := range t.stack {
		if c.Presence == Outside {
			continue
		}
		if c.isAt(hit) || c.doubt == undoubted && c.isAround(hit) {
			c.lastedUntil(hit.Time)
		}
		c.doubt, c.Presence = min(c.doubt+1, forGood), Unchecked
	}
}

// cleanedUp takes the last step of an exception in a traced function.
func (t *thread) cleanedUp(hit *model.Hit) {
	// One exception can pass through thousands of recursive calls, so each step must not visit them all.
	first := sort.Search(len(t.stack), func(i int) bool { return t.stack[i].Entry.Position <= hit.Position })
	for _, c := range t.stack[first:] {
		if c.Entry.Position != hit.Position {
			break
		}
		if c.isAt(hit) {
			c.lastedUntil(hit.Time)
			c.seenOutside(hit.Time)
		}
	}
}

// caught takes the end of an exception, once the calls that it left are off the stack.
func (t *thread) caught() {
	for _, c := range t.stack {
		if c.doubt == untilCaught {
			c.doubt = undoubted
		}
	}
}

// isAt reports a hit in the call's own frame. Any later call there would have been seen to start.
func (c *Call) isAt(hit *model.Hit) bool {
	return c.Entry.Position == hit.Position && c.Entry.Body == hit.Body
}

// isAround reports whether a throw in another function is known to be inside the call.
func (c *Call) isAround(throw *model.Hit) bool {
	switch {
	case c.Entry.Position < throw.Position, c.landing.Followed && c.landing.Body == 0:
		return false
	case len(throw.Probe.Fields) == 0: // all that can unwind passes this probe, so nothing has left the call unseen
		return true
	}
	// An earlier exception may have begun and stopped in libraries, so the call's return address has to be in its place.
	distance := c.Entry.Position - throw.Position
	if distance >= uint64(len(throw.Probe.Fields))*fetch.MaxBlock {
		return false
	}
	found := throw.Slots.Word(int(distance/fetch.MaxBlock), int(distance%fetch.MaxBlock), throw.Probe.WordSize)
	return found != 0 && found == c.Entry.ReturnAddress
}
