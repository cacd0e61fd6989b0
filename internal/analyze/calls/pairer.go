package calls

import (
	"slices"
	"time"

	"github.com/uprobe/uprobe/internal/model"
)

// Pairer follows calls. It takes hits in time order, and passes hits and calls to a [Consumer].
type Pairer struct {
	table    *model.Table
	decoder  Decoder
	consumer Consumer
	nester   Nester
	starter  Starter
	pairs    bool
	// needsResult says that a filter tests results, so that nothing passes without one.
	needsResult bool
	// kernelReturn says by entry site whether a kernel return probe ends its calls.
	kernelReturn []bool

	threads map[threadKey]*thread
	// goroutines holds the latest to appear at each address, in any process.
	goroutines map[uint64]*thread
	processes  processFilter
	// recent saves a map lookup while one thread runs.
	recent *thread
	// parked holds calls that their thread has left, and may come back to. A chain of tail calls is innermost first.
	parked map[parkedKey][]*Call

	// stacks makes the stacks that differ from those that hits come with, and frames is where they are put together.
	stacks model.Interner
	frames []model.Frame

	free, scratch                      []*Call
	lastID, lastTrack                  uint64
	open, mostOpen, openBytes, sweepAt int
	stats                              Totals
}

// Options adjusts a [Pairer].
type Options struct {
	// EntriesOnly passes entries on as hits, and drops exits.
	EntriesOnly bool
	// Starter and Nester are told of what they ask for, unless they are nil.
	Starter Starter
	Nester  Nester
}

// NewPairer takes a valid table.
func NewPairer(table *model.Table, decoder Decoder, consumer Consumer, options Options) *Pairer {
	return &Pairer{
		table: table, decoder: decoder, consumer: consumer, starter: options.Starter, nester: options.Nester,
		pairs: table.Calls && !options.EntriesOnly, needsResult: table.NeedsResult(), kernelReturn: kernelReturns(table),
		threads: map[threadKey]*thread{}, goroutines: map[uint64]*thread{}, parked: map[parkedKey][]*Call{}, sweepAt: minSweep,
	}
}

// Close passes on the calls that are still open.
func (p *Pairer) Close() error { return p.endAll(Running) }

// Totals returns the pairer's share of the counts so far.
func (p *Pairer) Totals() Totals { return p.stats }

// Hit takes a hit at a probe of any role.
func (p *Pairer) Hit(hit *model.Hit) error {
	role := hit.Probe.Role
	switch {
	case role == model.RoleStart:
		return p.enter(p.threadOf(hit), hit)
	case role == model.RoleJump:
		return p.jump(p.trapped(hit), hit)
	case role == model.RoleBody:
		return p.clearPosition(p.trapped(hit), hit)
	case role == model.RoleLoop:
		p.trapped(hit)
		return nil
	case role == model.RoleRet:
		return p.ret(p.threadOf(hit), hit)
	case !p.pairs && role == model.RoleExit:
		return nil
	case !p.pairs:
		return p.point(hit, nil)
	}
	t := p.threadOf(hit)
	switch role {
	case model.RoleEntry:
		return p.enter(t, hit)
	case model.RoleExit:
		return p.exit(t, hit)
	}
	p.restoreStack(t, hit)
	return p.point(hit, t.innermost())
}

// point passes on a hit that is no part of a followed call.
func (p *Pairer) point(hit *model.Hit, within *Call) error {
	switch {
	case hit.Rejected:
		return nil
	case hit.Probe.Tail && p.needsResult:
		p.stats.Resultless++
		return nil
	case p.table.Funcs[hit.Probe.Func].Approximate:
		p.stats.Approximate++
	}
	return p.consumer.Hit(hit, within)
}

// Lost ends every open call, as any thread may have run on the CPU that lost events.
// An escape concerns only a process that has just execed, and so has no open call.
func (p *Pairer) Lost(loss model.Loss) error {
	if loss.Cause == model.Escape {
		return p.consumer.Lost(loss)
	}
	if err := p.endAll(Gap); err != nil {
		return err
	}
	return p.consumer.Lost(loss)
}

func (p *Pairer) enter(t *thread, hit *model.Hit) error {
	if hit.Probe.SP != "" {
		if err := p.clearPosition(t, hit); err != nil {
			return err
		}
	}
	p.restoreStack(t, hit)
	c := p.newCall(hit)
	fn := hit.Probe.Func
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
		c.parent, c.ParentID, c.Depth = linkTo(parent), parent.ID, parent.Depth+1
		c.ancestors = parent.ancestors | 1<<(parent.Entry.Probe.Func&63)
		for outer := parent; outer != nil && c.ancestors>>(fn&63)&1 != 0; outer = outer.Parent() {
			if outer.Entry.Probe.Func == fn {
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

// exit ends the call of a function that leaves by its own exit.
func (p *Pairer) exit(t *thread, hit *model.Hit) error {
	found, err := p.surface(t, hit, func(c *Call) bool { return c.Entry.Probe.Func == hit.Probe.Func && c.Entry.Probe.Result == 0 })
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
	switch {
	case hit.Probe.Role == model.RoleReturn:
		return p.point(hit, t.innermost())
	case !p.pairs, p.table.Filtered, p.needsResult:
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
	case c.Entry.Rejected:
	case hit.Probe.Tail:
		return p.end(c, Untimed)
	case hit.Rejected:
		c.Exit, c.FilteredOut = hit, true
		err = p.leave(c)
	default:
		c.Exit, c.Outcome = hit, Returned
		if c.Entry.Caller.Address == 0 {
			c.Entry.Caller = hit.Caller
		}
		c.Traps = t.traps - c.trapsBefore
		c.Duration = max(time.Duration(hit.Time-c.Entry.Time), 0)
		c.Self, c.Own = max(c.Duration-c.inChildren, 0), max(c.Duration-c.inSame, 0)
		c.passUp(c.Duration, c.Duration)
		p.stats.Calls[Returned]++
		if c.Inflated() {
			p.stats.Inflated++
		}
		err = p.consumer.Call(c)
	}
	p.release(c)
	return err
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
