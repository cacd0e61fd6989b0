package calls

import (
	"cmp"
	"maps"
	"slices"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/sorting"
)

// Threads can die inside a call without a trace, so open calls are bounded.
// Beyond either bound, the quarter whose threads have been silent longest is forgotten.
const (
	// MaxOpen is the most calls that are followed at once.
	MaxOpen = 50_000
	// MaxOpenBytes bounds the records that their entries hold.
	MaxOpenBytes = 16 << 20

	// Ended calls are kept for reuse, but only the first few with the buffer of a large record.
	maxLargeFree, smallBytes = 256, 256

	minSweep = 1024
)

// bytes counts the stack too, as the call may be the last to hold it.
func (c *Call) bytes() int { return cap(c.Entry.Slots.Data) + c.Entry.Stack.Size() }

// newCall copies an entry into a call, reusing one that has ended if it can.
func (p *Pairer) newCall(entry *model.Hit) *Call {
	var c *Call
	if last := len(p.free) - 1; last >= 0 {
		c, p.free = p.free[last], p.free[:last]
		*c = Call{Entry: c.Entry} // the entry keeps its buffers
	} else {
		c = new(Call)
	}
	p.lastID++
	c.ID = p.lastID
	c.Entry.CopyFrom(entry)
	p.open++
	p.mostOpen = max(p.mostOpen, p.open)
	p.openBytes += c.bytes()
	return c
}

// release takes back a call that has ended.
func (p *Pairer) release(c *Call) {
	p.open--
	p.openBytes -= c.bytes()
	c.ID, c.Exit, c.parent, c.outerSame = 0, nil, link{}, link{}
	c.Entry.Stack = nil
	if len(p.free) >= maxLargeFree && c.bytes() > smallBytes {
		c.Entry = model.Hit{}
	}
	p.free = append(p.free, c)
}

// dropIdleThreads runs each time the number of threads has doubled.
func (p *Pairer) dropIdleThreads() {
	if len(p.threads) < p.sweepAt {
		return
	}
	maps.DeleteFunc(p.threads, func(_ threadKey, t *thread) bool { return t.idle() })
	maps.DeleteFunc(p.goroutines, func(_ uint64, t *thread) bool { return t.idle() })
	p.sweepAt = max(minSweep, 2*len(p.threads))
}

type openCall struct {
	*Call
	thread *thread
	parked bool
	// lastSeen is the last time that the call was known to be alive.
	lastSeen uint64
	// id repeats the call's, so that sorting follows no pointers.
	id uint64
}

func (p *Pairer) openCalls() []openCall {
	all := make([]openCall, 0, p.open)
	for _, t := range p.threads {
		for _, c := range t.stack {
			all = append(all, openCall{c, t, false, t.lastSeen, c.ID})
		}
		for _, c := range t.spans {
			all = append(all, openCall{c, t, false, c.Entry.Time, c.ID})
		}
	}
	for _, spans := range p.keyed.open {
		for _, c := range spans {
			all = append(all, openCall{c, nil, false, c.Entry.Time, c.ID})
		}
	}
	for key, chain := range p.parked {
		for _, c := range chain {
			all = append(all, openCall{c, key.thread, true, c.Entry.Time, c.ID})
		}
	}
	return all
}

func (p *Pairer) forgetOldest() error {
	all := p.openCalls()
	sorting.Sort(all, func(a, b openCall) int {
		return cmp.Or(cmp.Compare(a.lastSeen, b.lastSeen), cmp.Compare(a.id, b.id))
	})
	return p.endEach(all[:len(all)/4+1], Forgotten)
}

func (p *Pairer) endAll(outcome Outcome) error {
	if p.open == 0 {
		return nil
	}
	err := p.endEach(p.openCalls(), outcome)
	// Walking a map costs as much as it has ever held, and gaps come in runs.
	if p.open == 0 && p.mostOpen > minSweep {
		p.threads, p.goroutines, p.parked = map[threadKey]*thread{}, map[uint64]*thread{}, map[parkedKey][]*Call{}
		p.keyed.open, p.recent, p.sweepAt, p.mostOpen = nil, nil, minSweep, 0
	}
	return err
}

// endEach goes from the latest entry back, so that calls end before those around them.
func (p *Pairer) endEach(ending []openCall, outcome Outcome) (err error) {
	sorting.Sort(ending, func(a, b openCall) int { return cmp.Compare(b.id, a.id) })
	shortened := map[*thread]bool{}
	for _, c := range ending {
		switch {
		case c.parked:
			p.unpark(c.thread, c.Call)
		case c.IsKeyed():
			p.keyed.remove(c.Call)
		default:
			c.thread.stopEnclosing(c.Call)
			shortened[c.thread] = true
		}
		err = p.end(c.Call, outcome)
		if err != nil {
			break
		}
	}
	for t := range shortened {
		hasEnded := func(c *Call) bool { return c.ID == 0 }
		t.stack = slices.Clone(slices.DeleteFunc(t.stack, hasEnded))
		if len(t.spans) > 0 {
			t.spans = slices.Clone(slices.DeleteFunc(t.spans, hasEnded))
		}
	}
	return err
}
