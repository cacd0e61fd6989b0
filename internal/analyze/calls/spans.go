package calls

import (
	"iter"
	"slices"

	"github.com/uprobe/uprobe/internal/model"
)

// A span is a call from one site to another. It need not keep to a stack frame, so a thread holds its open spans
// apart from its stack, and an end belongs to the latest start. Those that pair by a key are in keyed.go.

// threadSpans is what a thread knows of its spans.
type threadSpans struct {
	// spans holds the open ones, in the order of their starts.
	spans []*Call
	// enclosingSpans counts those that a confined run is kept to.
	enclosingSpans int
	// setjmps holds the latest call of setjmp at each stack position, outermost first.
	setjmps []setjmp
}

// noSpans is shared by the threads that have started none, and never changes.
var noSpans = new(threadSpans)

// IsKeyed reports a span whose ends are paired by a key. It may end in another thread, and so it has no calls
// around it or inside it.
func (c *Call) IsKeyed() bool { return c.Entry.Probe.Span != nil && c.Entry.Probe.Span.Key != nil }

// spanHit takes a hit at either end of a span.
func (p *Pairer) spanHit(hit *model.Hit) error {
	t := p.threadOf(hit)
	if p.confined {
		if err := p.leaveBelow(t, hit); err != nil {
			return err
		}
	}
	keyed, starts := hit.Probe.Span.Key != nil, hit.Probe.Role == model.RoleEntry
	switch {
	case keyed && starts:
		return p.startKeyed(t, hit)
	case keyed:
		return p.endKeyed(t, hit)
	case starts:
		return p.startSpan(t, hit)
	}
	return p.endSpan(t, hit)
}

func (p *Pairer) startSpan(t *thread, hit *model.Hit) error {
	span := hit.Probe.Span
	superseded := func(open *Call) bool {
		frameIsGone := open.Entry.Position < hit.Position || open.Entry.Position == hit.Position && !span.Reenters
		return open.jumpedOver || span.InFrame && frameIsGone
	}
	if err := p.abandonSpans(t, hit, superseded); err != nil {
		return err
	}
	p.confine(t, hit)
	c := p.newCall(hit)
	c.trapsBefore = t.traps
	if !span.InFrame { // that its first frame is gone says nothing about the span
		c.Entry.ReturnAddress = 0
	}
	if parent := t.innermost(); parent != nil {
		c.nestIn(parent)
	}
	if t.threadSpans == noSpans {
		t.threadSpans = new(threadSpans)
	}
	t.spans = append(t.spans, c)
	if hit.Probe.Within {
		t.enclosingSpans++
	}
	return p.begin(c)
}

func (p *Pairer) endSpan(t *thread, hit *model.Hit) error {
	c := t.startOf(hit)
	if c == nil {
		return p.unstarted(t, hit)
	}
	startedLater := func(open *Call) bool { return open != c }
	if err := p.abandonSpans(t, hit, startedLater); err != nil {
		return err
	}
	t.removeSpan(c)
	return p.finishSpan(t, c, hit)
}

// finishSpan passes on a span that has reached its end.
func (p *Pairer) finishSpan(t *thread, c *Call, hit *model.Hit) error {
	if c.Entry.Probe.Tail { // it began at a return that no probe saw
		return p.end(c, Untimed)
	}
	return p.finish(t, c, hit)
}

// sameSpan reports whether a hit is at an end of the span that c is a call of.
func (c *Call) sameSpan(hit *model.Hit) bool {
	return c.Entry.Probe.Func == hit.Probe.Func && c.Entry.Probe.Hidden == hit.Probe.Hidden
}

// startOf returns the open span that ends at a hit, or nil.
func (t *thread) startOf(end *model.Hit) *Call {
	span := end.Probe.Span
	// Failing a better one, this is the latest start that the end could belong to.
	var fallback *Call
	for _, c := range slices.Backward(t.spans) {
		switch {
		case !c.sameSpan(end):
		case c.Entry.Position == end.Position, !c.jumpedOver && !span.InFrame:
			return c
		case span.InFrame && !span.Reenters && c.Entry.Position > end.Position:
			return nil
		case fallback == nil && (span.Reenters || !span.InFrame):
			fallback = c
		}
	}
	return fallback
}

// abandonSpans ends the thread's open calls of a hit's span, from the latest back for as long as they fit.
func (p *Pairer) abandonSpans(t *thread, hit *model.Hit, fits func(*Call) bool) error {
	for i := len(t.spans) - 1; i >= 0; i-- {
		c := t.spans[i]
		if !c.sameSpan(hit) {
			continue
		}
		if !fits(c) {
			break
		}
		t.removeSpan(c)
		if err := p.end(c, Unended); err != nil {
			return err
		}
	}
	return nil
}

// removeSpan searches from the latest span back, as that is usually the one.
func (t *thread) removeSpan(c *Call) {
	for i, open := range slices.Backward(t.spans) {
		if open == c {
			t.spans = slices.Delete(t.spans, i, i+1)
			break
		}
	}
	t.stopEnclosing(c)
}

// stopEnclosing notes that the thread is no longer inside an open call, if that is a span.
func (t *thread) stopEnclosing(c *Call) {
	if probe := c.Entry.Probe; probe.Span != nil && probe.Within && !c.jumpedOver {
		t.enclosingSpans--
	}
}

// unstarted takes the end of a span whose start was not seen.
func (p *Pairer) unstarted(t *thread, hit *model.Hit) error {
	if hit.Probe.Within {
		p.stats.Unfollowed++
	}
	if hit.Probe.Hidden || p.confined && !t.encloses(hit) {
		return nil
	}
	p.stats.Unstarted++
	if !p.pairs || p.table.Filtered || p.needsResult || !p.table.Selection.IsZero() {
		return nil
	}
	return p.consumer.Hit(hit, t.innermost())
}

// leaveInner takes a call or span that is ending, and lets go of the spans and calls that began in it and go on.
// Only a span can overlap another call in this way.
func (p *Pairer) leaveInner(c *Call) error {
	t := p.recent // that of the hit which is being handled
	if t == nil || t.threadSpans == noSpans || t.track != c.Entry.Track || c.Entry.Rejected {
		return nil
	}
	spans, stack := t.spans, t.stack
	for {
		span, call := lastAfter(spans, c), lastAfter(stack, c)
		inner := call
		switch {
		case span == nil && call == nil:
			return nil
		case call == nil || span != nil && span.ID > call.ID:
			inner, spans = span, spans[:len(spans)-1]
		default:
			stack = stack[:len(stack)-1]
		}
		inner.overlaps = c.Entry.Probe.Span != nil || inner.Entry.Probe.Span != nil
		if outer := c.Parent(); outer != nil && inner.overlaps { // the rest of the inner one is spent there
			outer.SelfAtMost = true
		}
		if err := p.leave(inner); err != nil {
			return err
		}
	}
}

// lastAfter returns the last of some open calls if it began after c, and otherwise nil.
func lastAfter(open []*Call, c *Call) *Call {
	if len(open) == 0 || open[len(open)-1].ID <= c.ID {
		return nil
	}
	return open[len(open)-1]
}

// innermostSpan returns the latest open span that is shown, or the call around one that is not.
func (t *thread) innermostSpan() *Call {
	c := t.spans[len(t.spans)-1]
	for c != nil && (c.Entry.Rejected || c.jumpedOver) {
		c = c.Parent()
	}
	return c
}

// open visits the calls on the thread's stack, and then its spans.
func (t *thread) open() iter.Seq[*Call] {
	return func(yield func(*Call) bool) {
		for _, calls := range [...][]*Call{t.stack, t.spans} {
			for _, c := range calls {
				if !yield(c) {
					return
				}
			}
		}
	}
}

// enteredAt returns the open call or span that began at a time, or nil. One instruction can begin several,
// and then it is the one of which least is known.
func (t *thread) enteredAt(time uint64) (found *Call) {
	for c := range t.open() {
		isCandidate := c.Entry.Time == time && !c.Entry.Rejected && c.Presence != Outside
		if isCandidate && (found == nil || c.Lasted < found.Lasted) {
			found = c
		}
	}
	return found
}
