package calls

import (
	"slices"

	"github.com/uprobe/uprobe/internal/model"
)

// After a longjmp, an exception or a panic, a thread can be as deep in its stack as before by the time that it next
// hits a probe. So runs with spans or enclosing calls also probe the places where such jumps land.

// setjmp is a call of that function: the stack position of its caller, and the ID of the last call before it.
type setjmp struct{ position, lastID uint64 }

// resumed takes a hit at one of those places.
func (p *Pairer) resumed(t *thread, hit *model.Hit) error {
	for _, c := range slices.Backward(t.stack) {
		if c.Entry.Position > hit.Position {
			break
		}
		// An ordinary return from setjmp only shows that the call was left at some time before.
		c.seenLeaving = hit.Probe.Role != model.RoleSetjmp
	}
	if err := p.leaveBelow(t, hit); err != nil {
		return err
	}
	if hit.Probe.Role == model.RoleCatch {
		t.caught()
	}
	if len(t.spans) == 0 {
		return nil
	}
	// A jump to a setjmp leaves alone the spans that began before that.
	var spared uint64
	t.setjmps = slices.DeleteFunc(t.setjmps, func(s setjmp) bool { return s.position < hit.Position })
	if last := len(t.setjmps) - 1; last >= 0 {
		spared = t.setjmps[last].lastID
	}
	if hit.Probe.Role == model.RoleSetjmp {
		t.setjmps = slices.DeleteFunc(t.setjmps, func(s setjmp) bool { return s.position == hit.Position })
		t.setjmps = append(t.setjmps, setjmp{hit.Position, p.lastID})
		return nil
	}
	for i := len(t.spans) - 1; i >= 0 && t.spans[i].ID > spared; i-- {
		c := t.spans[i]
		var err error
		switch {
		case c.Entry.Probe.Span.InFrame && c.Entry.Position < hit.Position:
			t.removeSpan(c)
			c.seenLeaving = true
			c.lastedUntil(hit.Time)
			err = p.end(c, Unwound)
		case hit.Probe.Role == model.RoleLongjmp && c.Entry.Position <= hit.Position && !c.jumpedOver:
			// The handler may yet reach the span's end. If the span starts again instead, it was unwound.
			t.stopEnclosing(c)
			c.jumpedOver, c.seenLeaving = true, true
			c.seenOutside(hit.Time)
			c.lastedUntil(hit.Time)
			err = p.leave(c)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// leaveBelow takes off the stack the calls that cannot be around a hit which starts no call of its own.
func (p *Pairer) leaveBelow(t *thread, hit *model.Hit) error {
	if hit.Probe.SP == "" && !hit.Probe.Borrows {
		return nil
	}
	for top := t.top(); top != nil; top = t.top() {
		var err error
		switch {
		case top.Entry.Position > hit.Position, top.Entry.Position == hit.Position && sameReturn(top, hit):
			return nil
		case top.Entry.Position < hit.Position && hit.Goroutine == 0 && !p.tooDeep(top):
			err = p.park(t, t.pop())
		default:
			err = p.end(t.pop(), Unwound)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
