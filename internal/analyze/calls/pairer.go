package calls

import (
	"github.com/uprobe/uprobe/internal/model"
)

// Pairer follows calls. It takes hits in time order, and passes hits and calls to a [Consumer].
type Pairer struct {
	table    *model.Table
	decoder  Decoder
	consumer Consumer
	nester   Nester
	starter  Starter
	// pairs says that entries wait for their exits. Otherwise they are passed on at once.
	pairs bool
	// needsResult says that a filter tests results, so that nothing passes without one.
	needsResult bool
	// confined says that only what is inside certain calls is wanted.
	confined bool
	// testsFacts marks the exits whose filters have been left to the pairer.
	testsFacts []bool
	// kernelReturn says by entry probe whether a kernel return probe ends its calls.
	kernelReturn []bool

	threads map[threadKey]*thread
	// goroutines holds the latest to appear at each address, in any process.
	goroutines map[uint64]*thread
	processes  processFilter
	// recent saves a map lookup while one thread runs.
	recent *thread
	// parked holds calls that their thread has left, and may come back to. A chain of tail calls is innermost first.
	parked map[parkedKey][]*Call

	keyed keyedSpans

	// stacks makes the stacks that differ from those that hits come with, and frames is where they are put together.
	stacks model.Interner
	frames []model.Frame

	// free holds ended calls for reuse.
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
		testsFacts: table.FactTesters(), confined: table.Confined(),
	}
}

// Totals returns the pairer's share of the counts so far.
func (p *Pairer) Totals() Totals { return p.stats }

// Hit takes a hit at a probe of any role.
func (p *Pairer) Hit(hit *model.Hit) error {
	role := hit.Probe.Role
	switch {
	case hit.Probe.Span != nil:
		return p.spanHit(hit)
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
	case role.Resumes():
		return p.resumed(p.landed(hit), hit)
	case role == model.RoleThrow:
		p.landed(hit).thrown(hit)
		return nil
	case role == model.RoleCleanup:
		p.landed(hit).cleanedUp(hit)
		return nil
	case !p.pairs && hit.Probe.Within && role == model.RoleEntry:
		return p.enterUnpaired(p.threadOf(hit), hit)
	case hit.Probe.Within && role == model.RoleExit:
		return p.exit(p.threadOf(hit), hit)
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
	if hit.Probe.Span != nil { // a return that was found at the end of a chain of tail calls
		return p.spanHit(hit)
	}
	if p.confined {
		t := p.threadOf(hit)
		if err := p.confinePoint(t, hit); err != nil {
			return err
		}
		within = t.innermost()
	}
	switch {
	case hit.Rejected:
		return nil
	case hit.Probe.Tail && p.needsResult:
		p.stats.Resultless++
		return nil
	case !p.table.Selection.IsZero() && !p.keepsHit(hit):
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
