package calls

import (
	"slices"
	"time"

	"github.com/uprobe/uprobe/internal/model"
)

// exit ends the call of a function that leaves by its own exit.
func (p *Pairer) exit(t *thread, hit *model.Hit) error {
	// A call that has a Result probe ends at a ret instead.
	endsHere := func(c *Call) bool { return c.Entry.Probe.Func == hit.Probe.Func && c.Entry.Probe.Result == 0 }
	found, err := p.surface(t, hit, endsHere)
	switch {
	case err != nil:
		return err
	case !found:
		return p.unentered(t, hit)
	}
	return p.finish(t, t.pop(), hit)
}

// unentered takes a function's exit whose entry was not seen.
func (p *Pairer) unentered(t *thread, hit *model.Hit) error {
	if hit.Probe.Within && hit.Probe.Span == nil && !t.encloses(hit) {
		p.stats.Unfollowed++
	}
	switch {
	case hit.Probe.Role == model.RoleReturn, hit.Probe.Span != nil:
		return p.point(hit, t.innermost())
	case hit.Probe.Hidden, t.isStrayCallee(hit), p.confined && !t.encloses(hit):
		return nil
	case !p.pairs, p.table.Filtered, p.needsResult, !p.table.Selection.IsZero():
		return nil
	}
	p.stats.Unentered++
	return p.consumer.Hit(hit, t.innermost())
}

// finish passes on a call that is off the stack, with the hit at which it left.
func (p *Pairer) finish(t *thread, c *Call, hit *model.Hit) (err error) {
	switch {
	case c.Entry.Probe.Role == model.RoleStart:
		err = p.point(hit, t.innermost())
	case hit.Probe.Tail:
		c.lastedUntil(hit.Time)
		return p.end(c, Untimed)
	case c.Entry.Rejected:
	default:
		c.Traps = t.traps - c.trapsBefore
		err = p.returned(c, hit)
	}
	p.release(c)
	return err
}

// returned passes on a call with its exit, unless the filters reject it.
func (p *Pairer) returned(c *Call, exit *model.Hit) error {
	if err := p.leaveInner(c); err != nil {
		return err
	}
	c.Exit, c.Outcome = exit, Returned
	if c.Entry.Caller.Address == 0 {
		c.Entry.Caller = exit.Caller
	}
	c.Duration = max(time.Duration(exit.Time-c.Entry.Time), 0)
	if exit.Rejected || !p.keepsReturned(c, exit) {
		c.FilteredOut = true
		return p.leave(c)
	}
	c.Self, c.Own = max(c.Duration-c.inChildren, 0), max(c.Duration-c.inSame, 0)
	c.passUp(c.Duration, c.Duration)
	p.stats.Calls[Returned]++
	if c.Inflated() {
		p.stats.Inflated++
	}
	return p.consumer.Call(c)
}

// surface finds the call whose frame a hit leaves, among those that fit, and makes it the top of the thread's stack.
func (p *Pairer) surface(t *thread, exit *model.Hit, fits func(*Call) bool) (found bool, err error) {
	index := t.find(exit, fits)
	if index < 0 {
		chain := p.parkedAt(t, exit.Position)
		if !slices.ContainsFunc(chain, fits) {
			return false, nil
		}
		if err := p.resume(t, chain[0]); err != nil {
			return false, err
		}
		index = t.find(exit, fits)
	}
	position := t.stack[index].Entry.Position
	for err == nil && len(t.stack) > index+1 {
		inner := t.pop()
		// Goroutines have one stack, and the kernel drops its own return probes here.
		if exit.Goroutine != 0 || inner.kernelReturn || inner.Entry.Position == position {
			err = p.end(inner, Unwound)
		} else {
			err = p.park(t, inner)
		}
	}
	return true, err
}

// leave tells the calls around c, and a [Nester], that c is off the stack without being passed on.
func (p *Pairer) leave(c *Call) error {
	if c.Entry.Rejected {
		return nil
	}
	if c.FilteredOut {
		// To the call around it, this one is like a call that is not traced.
		c.passUp(c.inChildren, c.inSame)
		if parent := c.Parent(); parent != nil && c.SelfAtMost {
			parent.SelfAtMost = true
		}
	} else {
		c.passUpUntimed()
	}
	if p.nester == nil {
		return nil
	}
	return p.nester.Leave(c)
}

// end passes on a call whose return was not seen.
func (p *Pairer) end(c *Call, outcome Outcome) (err error) {
	if c.jumpedOver {
		outcome = Unwound
	}
	p.loseSight(c, outcome)
	if outcome == Untimed || outcome == Unwound || outcome == Unended { // otherwise those inside it end too
		if err := p.leaveInner(c); err != nil {
			return err
		}
	}
	switch {
	case c.Entry.Rejected:
	case !p.keepsUnreturned(c):
		c.FilteredOut = true
		err = p.leave(c)
	default:
		if outcome == Unwound && p.tooDeep(c) {
			outcome = TooDeep
		}
		// The loader was still to choose where its jump went, so it may have returned from code without probes.
		if outcome == Unwound && c.landing.Followed && c.landing.Body == 0 {
			outcome = Untimed
		}
		c.Outcome = outcome
		c.passUpUntimed()
		p.stats.Calls[outcome]++
		err = p.consumer.Call(c)
	}
	p.release(c)
	return err
}
