package calls

import (
	"time"

	"github.com/uprobe/uprobe/internal/stream"
)

// pairer is a [stream.Handler] that follows calls.
type pairer struct {
	table    *stream.Table
	consumer Consumer
	nester   Nester
	starter  Starter
	pairs    bool
	// needsResult says that a filter tests results, so that nothing passes without one.
	needsResult bool
	// kernelReturn says by function whether its exit is a kernel return probe.
	kernelReturn []bool

	threads map[threadKey]*thread
	// goroutines holds the latest to appear at each address, in any process.
	goroutines map[uint64]*thread
	// recent saves a map lookup while one thread runs.
	recent *thread
	// parked holds calls that their thread has left, and may come back to.
	parked map[parkedKey]*Call

	free, scratch                      []*Call
	lastID, lastTrack                  uint64
	open, mostOpen, openBytes, sweepAt int
	stats                              Totals
}

type parkedKey struct {
	thread   *thread
	position uint64
}

func newPairer(table *stream.Table, consumer Consumer, pairs bool) *pairer {
	p := &pairer{
		table: table, consumer: consumer, pairs: pairs, kernelReturn: make([]bool, len(table.Funcs)),
		threads: map[threadKey]*thread{}, goroutines: map[uint64]*thread{}, parked: map[parkedKey]*Call{}, sweepAt: minSweep,
	}
	p.needsResult = table.NeedsResult()
	p.nester, _ = consumer.(Nester)
	p.starter, _ = consumer.(Starter)
	for i := range table.Sites {
		site := &table.Sites[i]
		if site.Role == stream.RoleExit && site.KernelReturn && site.Func >= 0 && site.Func < len(table.Funcs) {
			p.kernelReturn[site.Func] = true
		}
	}
	return p
}

// Hit implements [stream.Handler].
func (p *pairer) Hit(hit *stream.Hit) error {
	if p.needsResult && hit.Site.Tail && hit.Site.Role == stream.RoleReturn {
		p.stats.Resultless++
		return nil
	}
	if !p.pairs {
		if hit.Rejected || hit.Site.Role == stream.RoleExit {
			return nil
		}
		return p.point(hit, nil)
	}
	t := p.threadOf(hit)
	switch hit.Site.Role {
	case stream.RoleEntry:
		return p.enter(t, hit)
	case stream.RoleExit:
		return p.exit(t, hit)
	}
	p.restoreStack(t, hit)
	return p.point(hit, t.innermost())
}

// point passes on a hit that is no part of a followed call.
func (p *pairer) point(hit *stream.Hit, within *Call) error {
	if p.table.Funcs[hit.Site.Func].Approximate {
		p.stats.Approximate++
	}
	return p.consumer.Hit(hit, within)
}

// Lost ends every open call, as any thread may have run on the CPU that lost events.
func (p *pairer) Lost(loss stream.Loss) error {
	if err := p.endAll(Gap); err != nil {
		return err
	}
	return p.consumer.Lost(loss)
}

func (p *pairer) enter(t *thread, hit *stream.Hit) error {
	if hit.Site.SP != "" {
		if err := p.clearPosition(t, hit); err != nil {
			return err
		}
	}
	p.restoreStack(t, hit)
	c := p.newCall(hit)
	fn := hit.Site.Func
	if top := t.top(); top != nil {
		c.kernelDepth = top.kernelDepth
	}
	if p.kernelReturn[fn] {
		c.kernelDepth++
	}
	if parent := t.innermost(); parent != nil {
		c.parent, c.ParentID, c.Depth = linkTo(parent), parent.ID, parent.Depth+1
		c.ancestors = parent.ancestors | 1<<(parent.Entry.Site.Func&63)
		for outer := parent; outer != nil && c.ancestors>>(fn&63)&1 != 0; outer = outer.Parent() {
			if outer.Entry.Site.Func == fn {
				c.outerSame = linkTo(outer)
				break
			}
			if outer.ancestors>>(fn&63)&1 == 0 {
				break
			}
		}
	}
	t.stack = append(t.stack, c)
	if p.starter != nil && !hit.Rejected {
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
func (p *pairer) clearPosition(t *thread, hit *stream.Hit) error {
	for top := t.top(); top != nil && top.Entry.Position <= hit.Position; top = t.top() {
		var err error
		switch {
		case top.Entry.Position < hit.Position && hit.Goroutine == 0 && !p.tooDeep(top):
			err = p.park(t, t.pop())
		case top.Entry.Position == hit.Position && p.jumpedFrom(top, hit):
			// Only the trampoline is on the stack, and it returns to the first function's caller.
			hit.Caller = top.Entry.Caller
			return nil
		default:
			err = p.end(t.pop(), Unwound)
		}
		if err != nil {
			return err
		}
	}
	if c := p.parkedAt(t, hit.Position); c != nil {
		p.unpark(t, c)
		return p.end(c, Unwound)
	}
	return nil
}

func (p *pairer) exit(t *thread, hit *stream.Hit) error {
	c, err := p.unwindTo(t, hit)
	switch {
	case err != nil:
		return err
	case c == nil && (p.table.Filtered || p.needsResult):
		return nil
	case c == nil:
		p.stats.Unentered++
		return p.consumer.Hit(hit, t.innermost())
	case c.Entry.Rejected:
	case hit.Site.Tail:
		return p.end(c, Untimed)
	case hit.Rejected:
		c.Exit, c.FilteredOut = hit, true
		err = p.leave(c)
	default:
		c.Exit, c.Outcome = hit, Returned
		if c.Entry.Caller.Address == 0 {
			c.Entry.Caller = hit.Caller
		}
		c.Duration = max(time.Duration(hit.Time-c.Entry.Time), 0)
		c.Self, c.Own = max(c.Duration-c.inChildren, 0), max(c.Duration-c.inSame, 0)
		c.passUp(c.Duration, c.Duration)
		p.stats.Calls[Returned]++
		err = p.consumer.Call(c)
	}
	p.release(c)
	return err
}

// unwindTo takes the call that an exit ends off the stack, with all inside it. It returns nil if there is none.
func (p *pairer) unwindTo(t *thread, exit *stream.Hit) (*Call, error) {
	index := t.find(exit)
	if index < 0 {
		c := p.parkedAt(t, exit.Position)
		if c == nil || c.Entry.Site.Func != exit.Site.Func {
			return nil, nil
		}
		if err := p.resume(t, c); err != nil {
			return nil, err
		}
		return t.pop(), nil
	}
	for len(t.stack) > index+1 {
		inner := t.pop()
		var err error
		// Goroutines have one stack, and the kernel drops its own return probes here.
		if exit.Goroutine != 0 || p.kernelReturn[inner.Entry.Site.Func] || inner.Entry.Position == exit.Position {
			err = p.end(inner, Unwound)
		} else {
			err = p.park(t, inner)
		}
		if err != nil {
			return nil, err
		}
	}
	return t.pop(), nil
}

// resume makes a parked call, and the parked calls around it, the top of the thread's stack again.
func (p *pairer) resume(t *thread, c *Call) error {
	chain, outer := p.scratch[:0], c
	for ; outer != nil && p.parkedAt(t, outer.Entry.Position) == outer; outer = outer.Parent() {
		p.unpark(t, outer)
		chain = append(chain, outer)
	}
	p.scratch = chain
	for top := t.top(); top != nil && top != outer && top.Entry.Position <= chain[len(chain)-1].Entry.Position; top = t.top() {
		if err := p.park(t, t.pop()); err != nil {
			return err
		}
	}
	for i := len(chain) - 1; i >= 0; i-- {
		t.stack = append(t.stack, chain[i])
	}
	return nil
}

func (p *pairer) park(t *thread, c *Call) error {
	if older := p.parkedAt(t, c.Entry.Position); older != nil {
		p.unpark(t, older)
		if err := p.end(older, Unwound); err != nil {
			return err
		}
	}
	p.parked[parkedKey{t, c.Entry.Position}] = c
	t.parked++
	return p.leave(c)
}

func (p *pairer) parkedAt(t *thread, position uint64) *Call {
	if t.parked == 0 {
		return nil
	}
	return p.parked[parkedKey{t, position}]
}

func (p *pairer) unpark(t *thread, c *Call) {
	delete(p.parked, parkedKey{t, c.Entry.Position})
	t.parked--
}

func (p *pairer) leave(c *Call) error {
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
func (p *pairer) end(c *Call, outcome Outcome) (err error) {
	switch {
	case c.Entry.Rejected:
	case p.needsResult:
		c.FilteredOut = true
		p.stats.Resultless++
		err = p.leave(c)
	default:
		if outcome == Unwound && p.tooDeep(c) {
			outcome = TooDeep
		}
		c.Outcome = outcome
		c.passUpUntimed()
		p.stats.Calls[outcome]++
		err = p.consumer.Call(c)
	}
	p.release(c)
	return err
}
