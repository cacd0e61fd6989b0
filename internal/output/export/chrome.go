package export

import (
	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/output/envelope"
	"github.com/uprobe/uprobe/internal/text"
)

const (
	// lastKnownAlive stands for the end of a slice whose call was not seen to end.
	lastKnownAlive = 0
	// leftReason is why a slice is unfinished when its thread has gone on elsewhere.
	leftReason = "left"
)

// chrome writes the Trace Event format: a complete event for each call, as it ends.
//
// Slices of a track must nest, and the calls of a thread that switches between coroutines do not.
// So a call that its thread leaves is cut there, and goes on in a new slice if the thread comes back.
type chrome struct {
	run    *run
	tracks map[trackKey]*track
	// nextTid is for the next goroutine.
	nextTid int
	// forgotAt is when tracks were last forgotten, and so the earliest that a resumed slice may start.
	forgotAt      uint64
	line, scratch []byte
	// written says that the next event is not the first.
	written bool
	// dropsCalls says that only the calls that pass the filters as they end get a slice.
	dropsCalls bool
	chromeStates
}

func newChrome(r *run) *chrome {
	r.w.WriteString(`{"displayTimeUnit":"ns","traceEvents":[`)
	return &chrome{run: r, tracks: map[trackKey]*track{}, nextTid: firstGoroutineTid, dropsCalls: r.table.DropsCalls()}
}

func (c *chrome) Start(call *calls.Call) error {
	if call.IsKeyed() {
		return nil
	}
	t := c.visit(&call.Entry)
	if len(t.open) == 0 { // the last call may have had no slice
		c.filledCount, t.filled = c.filledCount-len(t.filled), nil
	}
	c.resume(t, call.Parent())
	t.push(call, call.Entry.Time, false)
	return nil
}

func (c *chrome) Call(call *calls.Call) error {
	if call.IsKeyed() {
		return c.writeKeyed(call)
	}
	if call.Outcome == calls.Returned {
		t := c.trackOf(&call.Entry)
		c.resume(t, call)
		return c.close(t, call, call.Exit.Time, "")
	}
	if call.Outcome == calls.Untimed {
		return c.markUntimed(call)
	}
	if call.Mark != onTrack {
		return nil // its slice already says that it was left
	}
	var at uint64 = lastKnownAlive
	switch {
	case c.explained != nil: // its thread's states show more exactly how long it went on
		at = call.Entry.Time + uint64(c.explained.Duration)
	case call.Lasted > 0:
		at = call.Entry.Time + uint64(call.Lasted)
	}
	return c.close(c.trackOf(&call.Entry), call, at, call.Outcome.String())
}

// markUntimed writes an instant at the call's entry, as a slice would give it a length.
func (c *chrome) markUntimed(call *calls.Call) error {
	entry := &call.Entry
	t := c.trackOf(entry)
	if call.Mark == onTrack {
		if _, err := c.pop(t, call); err != nil {
			return err
		}
	}
	line := c.beginInstant(c.run.label(entry)+untimedMark, t, entry.Time)
	line = c.appendArgs(line, entry)
	return c.end(c.appendContext(line, entry))
}

func (c *chrome) Leave(call *calls.Call) error {
	if call.Mark != onTrack {
		return nil
	}
	t := c.trackOf(&call.Entry)
	if !c.dropsCalls {
		return c.close(t, call, lastKnownAlive, leftReason)
	}
	_, err := c.pop(t, call)
	return err
}

// close ends a call's slice. unfinished is why, or "" if the call returned.
func (c *chrome) close(t *track, call *calls.Call, at uint64, unfinished string) error {
	s, err := c.pop(t, call)
	if err != nil {
		return err
	}
	return c.writeSlice(t, s, at, unfinished)
}

func (c *chrome) writeSlice(t *track, s slice, at uint64, unfinished string) error {
	if err := c.writeCall(t, s, at, unfinished); err != nil || c.explainer == nil {
		return err
	}
	return c.writeStates(t, s, t.reached)
}

func (c *chrome) writeCall(t *track, s slice, at uint64, unfinished string) error {
	entry, name := &s.call.Entry, c.run.label(&s.call.Entry)
	switch {
	case unfinished != "":
		// Viewers add ts and dur as floats, so slices that end together could seem to cross.
		at = max(at, t.reached+1)
		name += " (unfinished)"
	case s.resumed:
		name += " (resumed)"
	}
	t.reached = max(t.reached, at)
	line := c.beginSlice(name, t, s.start, t.reached-s.start)
	line = c.appendArgs(line, entry)
	line = c.appendContext(line, entry)
	if unfinished != "" {
		return c.end(text.AppendJSON(envelope.AppendKey(line, "[unfinished]"), unfinished))
	}
	if s.resumed {
		line = appendInt(envelope.AppendKey(line, "[duration_ns]"), s.call.Duration)
	}
	if s.call.Inflated() {
		line = appendInt(envelope.AppendKey(line, "[inflated by probe hits]"), int64(s.call.Traps))
	}
	return c.end(c.appendReturn(line, s.call.Exit))
}

func (c *chrome) Hit(hit *model.Hit, within *calls.Call) error {
	t, name := c.visit(hit), c.run.label(hit)
	c.resume(t, within)
	t.reached = max(t.reached, hit.Time)
	switch {
	case hit.Probe.Tail:
		name += " (tail call)"
	case hit.Probe.Leaves():
		name += " (return)"
	}
	line := c.beginInstant(name, t, hit.Time)
	if hit.Probe.Leaves() {
		line = c.appendReturn(line, hit)
	} else {
		line = c.appendArgs(line, hit)
	}
	return c.end(c.appendContext(line, hit))
}

func (c *chrome) Lost(loss model.Loss) error {
	line := c.beginInstant(lossText(loss), nil, loss.Time)
	if loss.CPU >= 0 {
		line = appendInt(envelope.AppendKey(line, "cpu"), loss.CPU)
	}
	return c.end(line)
}

func (*chrome) caveats() []string { return nil }

func (c *chrome) finish(end closing) error {
	for _, warning := range end.warnings {
		if err := c.end(c.beginInstant(warning, nil, end.totals.Time)); err != nil {
			return err
		}
	}
	last := text.AppendJSON([]byte("\n"+`],"otherData":{"summary":`), end.headline)
	return c.run.write(append(last, "}}\n"...))
}
