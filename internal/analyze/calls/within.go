package calls

import "github.com/uprobe/uprobe/internal/model"

// A confined run wants only what happens inside certain calls or spans: see [model.Probe.Within].
// Those are followed like any other, and a hit or an entry outside them is treated as if it had failed the filter.

// encloses reports whether a hit is inside such a call or span. The thread's stack must be up to date.
func (t *thread) encloses(hit *model.Hit) bool { return t.enclosingSpans > 0 || t.stackEncloses(hit) }

func (t *thread) stackEncloses(hit *model.Hit) bool {
	top := t.top()
	if top == nil {
		return false
	}
	// A function's entry can have two probes, and no call is inside itself.
	isEntry := hit.ReturnAddress != 0 && (hit.Probe.Span == nil || !hit.Probe.Span.InFrame)
	isOwnEntry := isEntry && hit.Position == top.Entry.Position && hit.Body == top.Entry.Body &&
		!top.landing.Followed && top.Entry.ProbeID != hit.ProbeID
	return top.enclosed || top.Entry.Probe.Within && !isOwnEntry
}

// confine rejects a hit or an entry that is outside, or that is only there to tell what is inside.
func (p *Pairer) confine(t *thread, hit *model.Hit) {
	if !p.confined {
		return
	}
	if hit.Probe.Within {
		p.stats.Enclosing++
	}
	switch {
	case hit.Rejected:
	case hit.Probe.Hidden:
		hit.Rejected = true
	case !t.encloses(hit):
		hit.Rejected = true
		p.stats.Outside++
	}
}

// confinePoint is confine for a hit that starts no call.
func (p *Pairer) confinePoint(t *thread, hit *model.Hit) error {
	if err := p.leaveBelow(t, hit); err != nil {
		return err
	}
	if top := t.top(); top != nil && top.Entry.Position == hit.Position && mayBeTrampoline(hit.Caller.Address) {
		hit.Caller = top.Entry.Caller // a tail call from a function whose return probe has hidden the caller
	}
	if !hit.Rejected && !t.encloses(hit) {
		hit.Rejected = true
		p.stats.Outside++
	}
	return nil
}

// enterUnpaired takes the entry of an enclosing call in a run whose other entries are passed on at once.
func (p *Pairer) enterUnpaired(t *thread, hit *model.Hit) error {
	if !hit.Probe.Hidden {
		if err := p.clearPosition(t, hit); err != nil {
			return err
		}
		if err := p.point(hit, nil); err != nil {
			return err
		}
	}
	hit.Rejected = true
	return p.enter(t, hit)
}

// loseSight counts an enclosing call whose end is not known, so that hits may be on the wrong side of it.
func (p *Pairer) loseSight(c *Call, outcome Outcome) {
	switch {
	case !c.Entry.Probe.Within || c.enclosed:
	case outcome == Gap:
		p.stats.Unfollowed++
	case outcome == Untimed, outcome == Forgotten:
		p.stats.Unfollowed++
		p.stats.Abandoned++
	case c.seenLeaving:
	case outcome == Unwound, outcome == Unended, outcome == Running && c.Presence == Outside:
		p.stats.Overstayed++
	}
}
