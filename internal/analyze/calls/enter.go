package calls

import (
	"github.com/uprobe/uprobe/internal/model"
)

// enter opens a call on its thread's stack.
func (p *Pairer) enter(t *thread, hit *model.Hit) error {
	if hit.Probe.SP != "" {
		if err := p.clearPosition(t, hit); err != nil {
			return err
		}
	}
	p.restoreStack(t, hit)
	hit.Rejected = hit.Rejected || t.isStrayCallee(hit)
	p.confine(t, hit)
	c := p.newCall(hit)
	c.enclosed = p.confined && t.stackEncloses(hit)
	if top := t.top(); top != nil {
		c.kernelDepth = top.kernelDepth
		c.chained = top.Entry.Position == hit.Position
	}
	c.trapsBefore = t.traps
	c.kernelReturn = p.kernelReturn[hit.ProbeID]
	if c.kernelReturn {
		c.kernelDepth++
	}
	if parent := t.innermost(); parent != nil {
		c.nestIn(parent)
	}
	t.stack = append(t.stack, c)
	return p.begin(c)
}

// begin announces a call that has been opened, and makes room for it.
func (p *Pairer) begin(c *Call) error {
	if p.starter != nil && !c.Entry.Rejected {
		if err := p.starter.Start(c); err != nil {
			return err
		}
	}
	if p.open > MaxOpen || p.openBytes > MaxOpenBytes {
		return p.forgetOldest()
	}
	return nil
}

// clearPosition takes off the stack the calls that cannot be around a new one.
func (p *Pairer) clearPosition(t *thread, hit *model.Hit) error {
	for top := t.top(); top != nil && top.Entry.Position <= hit.Position; top = t.top() {
		var err error
		switch {
		case top.Entry.Position < hit.Position && hit.Goroutine == 0 && !p.tooDeep(top):
			err = p.park(t, t.pop())
		case top.Entry.Position == hit.Position && p.continues(top, hit):
			top.landing.Body, top.landing.AtEntry = hit.Body, false
			// The stack may hold only a trampoline, which returns to the first function's caller.
			if top.Entry.Caller.Address != 0 {
				hit.Caller = top.Entry.Caller
			}
			return nil
		default:
			err = p.end(t.pop(), Unwound)
		}
		if err != nil {
			return err
		}
	}
	return p.endParked(t, hit.Position)
}
