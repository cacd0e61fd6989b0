package calls

import "slices"

// A thread that turns up above an open call has either unwound it or switched to another coroutine.
// The two look alike, so the call is parked until its position is used again, one way or the other.

type parkedKey struct {
	thread   *thread
	position uint64
}

// park takes calls innermost first, so the calls of a chain come one after another.
func (p *Pairer) park(t *thread, c *Call) error {
	key := parkedKey{t, c.Entry.Position}
	chain := p.parkedAt(t, key.position)
	if len(chain) > 0 && !chain[len(chain)-1].chained {
		if err := p.endParked(t, key.position); err != nil {
			return err
		}
	}
	p.parked[key] = append(p.parked[key], c)
	t.parked++
	return p.leave(c)
}

// parkedAt returns the chain of calls that is parked at a position, innermost first.
func (p *Pairer) parkedAt(t *thread, position uint64) []*Call {
	if t.parked == 0 {
		return nil
	}
	return p.parked[parkedKey{t, position}]
}

// unparkAll removes the chain at a position, and returns it.
func (p *Pairer) unparkAll(t *thread, position uint64) []*Call {
	chain := p.parkedAt(t, position)
	if len(chain) > 0 {
		delete(p.parked, parkedKey{t, position})
		t.parked -= len(chain)
	}
	return chain
}

// unpark removes one call from its chain.
func (p *Pairer) unpark(t *thread, c *Call) {
	position := c.Entry.Position
	rest := slices.DeleteFunc(p.unparkAll(t, position), func(other *Call) bool { return other == c })
	if len(rest) > 0 {
		p.parked[parkedKey{t, position}] = rest
		t.parked += len(rest)
	}
}

// endParked ends the calls at a position that a new call has taken.
func (p *Pairer) endParked(t *thread, position uint64) error {
	for _, c := range p.unparkAll(t, position) {
		if err := p.end(c, Unwound); err != nil {
			return err
		}
	}
	return nil
}

// resume makes a parked call, and the parked calls around it, the top of the thread's stack again.
func (p *Pairer) resume(t *thread, c *Call) error {
	resumed, outer := p.scratch[:0], c
	for outer != nil && slices.Contains(p.parkedAt(t, outer.Entry.Position), outer) {
		resumed = append(resumed, p.unparkAll(t, outer.Entry.Position)...)
		outer = resumed[len(resumed)-1].Parent()
	}
	p.scratch = resumed
	outermost := resumed[len(resumed)-1]
	for top := t.top(); top != nil && top != outer && top.Entry.Position <= outermost.Entry.Position; top = t.top() {
		if err := p.park(t, t.pop()); err != nil {
			return err
		}
	}
	for _, c := range slices.Backward(resumed) {
		t.stack = append(t.stack, c)
	}
	return nil
}
