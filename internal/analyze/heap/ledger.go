// Package heap works out which blocks a program holds, from the calls of its allocator.
//
// A block enters the ledger when its call returns, and leaves it when a free or a realloc begins. The allocator can
// hand an address to another thread only between those two moments, so threads cannot confuse the order.
package heap

import (
	"errors"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
)

// MaxBlocks is how many blocks a ledger holds at once. Further ones are only counted.
const MaxBlocks = 2_000_000

// Needs returns what a run has to fetch for a ledger.
func Needs() model.Needs { return model.Needs{Heap: true, Stacks: true, Pids: true, Calls: true} }

// Amount is some blocks and their bytes.
type Amount struct{ Count, Bytes uint64 }

func (a *Amount) add(other Amount) {
	a.Count += other.Count
	a.Bytes += other.Bytes
}

// block is one that has been handed out.
type block struct {
	size uint64
	// born is when it was allocated. A realloc keeps that, so that a buffer which only ever grows gets old.
	born   uint64
	origin *origin
}

// openCall is what has to be remembered of a call until it returns. Most calls need none.
type openCall struct {
	// replaced is the block that a realloc took out of the ledger. Its origin is nil if there is none.
	replaced block
	// stored is the block that posix_memalign has stored.
	stored uint64
	// inner and innerSize are the last block that a call inside this one returned.
	inner, innerSize uint64
}

// Ledger takes the hits and calls of a run on a heap, and the news of its processes.
type Ledger struct {
	funcs []model.Func
	older time.Duration
	// operands is by probe.
	operands  []operands
	open      map[uint64]openCall
	processes processes
	origins   origins
	// held counts the blocks of all processes, up to maxBlocks.
	held, maxBlocks int
	totals          Totals
	// allocated says by function whether it has made a block, rather than passed one on.
	allocated []bool
}

// Totals are a ledger's counts since the run began.
type Totals struct {
	// Allocations counts the calls that handed out a block. One inside another counts once.
	Allocations uint64
	// Untracked are the blocks that found the ledger full, and Unseen counts those whose address could not be read.
	Untracked Amount
	Unseen    uint64
	// Withheld are the blocks that were held when events were lost, and so may have been freed.
	Withheld Amount
	// LastLoss is the time of the latest loss, or 0.
	LastLoss uint64
}

// New returns an empty ledger, whose snapshots leave out the blocks that are younger than older.
func New(table *model.Table, older time.Duration) (*Ledger, error) {
	if !table.Heap {
		return nil, errors.New("these events are not those of a whole allocator; make them with `uprobe record --leaks`")
	}
	l := &Ledger{
		funcs: table.Funcs, older: older, maxBlocks: MaxBlocks,
		open: map[uint64]openCall{}, allocated: make([]bool, len(table.Funcs)),
		processes: newProcesses(), origins: newOrigins(),
	}
	for i := range table.Probes {
		l.operands = append(l.operands, operandsOf(&table.Probes[i]))
	}
	return l, nil
}

// Hit takes a free, or a store inside posix_memalign.
func (l *Ledger) Hit(hit *model.Hit, within *calls.Call) {
	p, own := l.processOf(hit), &l.operands[hit.ProbeID]
	switch {
	case own.block != nil:
		l.origins.release(l.take(p, read(own.block, hit)).origin)
	case own.stored != nil && within != nil:
		out := l.operands[within.Entry.ProbeID].out
		if out != nil && read(out, &within.Entry) == read(own.to, hit) {
			open := l.open[within.ID]
			open.stored = read(own.stored, hit)
			l.open[within.ID] = open
		}
	}
}

// Start takes the entry of a call. A realloc may free its block at any moment from now on.
func (l *Ledger) Start(call *calls.Call) {
	entry := &call.Entry
	p, own := l.processOf(entry), &l.operands[entry.ProbeID]
	if own.block == nil {
		return
	}
	if replaced := l.take(p, read(own.block, entry)); replaced.origin != nil {
		l.open[call.ID] = openCall{replaced: replaced}
	}
}

// Call takes a call that has ended.
func (l *Ledger) Call(call *calls.Call) {
	open := l.open[call.ID]
	delete(l.open, call.ID)
	defer l.origins.release(open.replaced.origin)
	switch {
	case call.Outcome == calls.Returned:
		l.returned(call, open)
	case call.Outcome == calls.Untimed && open.inner == 0:
		l.totals.Unseen++
	}
}

func (l *Ledger) returned(call *calls.Call, open openCall) {
	entry := &call.Entry
	p, own := l.processOf(entry), &l.operands[entry.ProbeID]
	size, overflows := own.bytes(entry)
	result := read(l.operands[call.Exit.ProbeID].result, call.Exit)
	switch {
	case own.resized != nil:
		p.resize(read(own.resized, entry), size, result)
	case own.out != nil && uint32(result) != 0: // an errno
	case own.out != nil && open.stored != 0:
		l.allocate(p, call, open, open.stored, size)
	case own.out != nil && open.inner == 0 && size > 0:
		l.totals.Unseen++
	case own.out != nil:
	case result != 0:
		l.allocate(p, call, open, result, size)
	case open.replaced.origin != nil && (size > 0 || overflows): // it failed, whereas a size of 0 frees
		l.put(p, read(own.block, entry), open.replaced)
	}
}

// allocate enters the block that a call handed out.
func (l *Ledger) allocate(p *process, call *calls.Call, open openCall, address, size uint64) {
	// The outer call stands for both. It may return a place inside the inner one's block, to align it or skip a header.
	repeats := open.inner != 0 && open.inner <= address && address-open.inner <= open.innerSize
	if repeats {
		l.origins.release(l.take(p, open.inner).origin)
	} else {
		l.totals.Allocations++
		l.allocated[call.Entry.Probe.Func] = true
	}
	if parent := call.Parent(); parent != nil {
		outer := l.open[parent.ID]
		outer.inner, outer.innerSize = address, size
		l.open[parent.ID] = outer
	}
	made := block{size: size, born: call.Exit.Time, origin: l.origins.of(call.Entry.Stack)}
	if open.replaced.origin != nil {
		made.born = open.replaced.born
	}
	if !l.put(p, address, made) && !repeats {
		l.totals.Untracked.add(Amount{1, size})
	}
}

// put reports whether there was room for the block.
func (l *Ledger) put(p *process, address uint64, b block) bool {
	l.origins.release(l.take(p, address).origin)
	if l.held >= l.maxBlocks {
		l.retireExited()
	}
	if l.held >= l.maxBlocks {
		return false
	}
	l.origins.retain(b.origin)
	p.blocks[address] = b
	l.held++
	return true
}

// take removes a block, whose origin the caller has to release. That is nil if the block is not known.
func (l *Ledger) take(p *process, address uint64) block {
	b, known := p.blocks[address]
	if known {
		delete(p.blocks, address)
		l.held--
	}
	return b
}

// Lost takes a gap in the events. Any block may have been freed in it, so none is kept.
func (l *Ledger) Lost(loss model.Loss) {
	if loss.Cause == model.Escape { // of a process that has just begun a program, and so has no blocks
		return
	}
	l.totals.LastLoss = loss.Time
	for _, p := range l.processes.byPid {
		l.totals.Withheld.add(l.empty(p))
	}
	// Their exits may lie in the gap too.
	for origin, left := range l.processes.retired {
		l.totals.Withheld.add(left.Amount)
		l.origins.release(origin)
	}
	clear(l.processes.retired)
}

// empty drops all the blocks of a process, and returns how much that was.
func (l *Ledger) empty(p *process) (dropped Amount) {
	for _, b := range p.blocks {
		dropped.add(Amount{1, b.size})
		l.origins.release(b.origin)
	}
	l.held -= len(p.blocks)
	p.blocks = map[uint64]block{} // clearing would keep its memory
	return dropped
}
