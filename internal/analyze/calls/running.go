package calls

import (
	"cmp"
	"iter"
	"time"

	"github.com/uprobe/uprobe/internal/model"
)

// No probe fires when a call hangs, and none when a longjmp, an exception or the thread's death ends it.
// To tell these apart, a live run looks now and then at the threads of the open calls. What it sees comes back
// as [model.Inside] and [model.Outside] events, which recordings keep.

// Presence is what is known of where the thread of an open call is.
type Presence uint8

const (
	// Unchecked means that nothing says that the call is over, and nothing that it goes on.
	Unchecked Presence = iota
	// Inside means that the thread was in the call when it was last looked at.
	Inside
	// Outside means that the thread has died, or has been seen elsewhere.
	Outside
)

// A call is looked at again once it is older by a sixteenth, or by a second.
const (
	looksPerAge     = 16
	longestLookWait = uint64(time.Second)
)

// Open reports whether the call may still be running, so that [Call.Lasted] is its age.
func (c *Call) Open() bool { return c.Outcome == Running && c.Presence != Outside }

// DueForLook visits the open calls that it is time to look at. With all, that is every one that may be running.
func (p *Pairer) DueForLook(now uint64, all bool) iter.Seq[*Call] {
	return func(yield func(*Call) bool) {
		for _, t := range p.threads {
			for c := range t.open() {
				if c.Entry.Rejected || c.Presence == Outside || now < c.Entry.Time || now < c.nextLook && !all {
					continue
				}
				c.nextLook = now + min((now-c.Entry.Time)/looksPerAge, longestLookWait)
				if !yield(c) {
					return
				}
			}
		}
	}
}

// Sighted takes what a look at a call found. It returns the call, or nil if that has ended since.
func (p *Pairer) Sighted(event model.ProcessEvent) *Call {
	t := p.threads[threadKey{task: int64(event.RawTid)}]
	if event.Goroutine != 0 {
		t = p.threads[threadKey{int64(event.Pid), event.Goroutine}]
	}
	if t == nil {
		return nil
	}
	c := t.enteredAt(event.Entered)
	if c == nil {
		return nil
	}
	if event.Kind == model.Outside {
		c.seenOutside(event.Time)
		return c
	}
	if c.doubt != undoubted { // what was seen may be a frame that an exception has left behind
		return c
	}
	c.Presence = Inside
	c.lastedUntil(event.Time)
	return c
}

// seenOutside notes a time by which the call was over.
func (c *Call) seenOutside(now uint64) { c.Presence, c.LeftBy = Outside, cmp.Or(c.LeftBy, now) }

// lastedUntil notes a time at which the call had yet to end.
func (c *Call) lastedUntil(now uint64) { c.Lasted = max(c.Lasted, time.Duration(now-c.Entry.Time)) }

// asOf describes an open call as if the run ended now.
func (c openCall) asOf(now uint64) Call {
	described := *c.Call
	described.Outcome = Running
	// A call that has outlived the one around it was left there.
	if c.parked || c.ParentID != 0 && c.Parent() == nil && !c.overlaps && c.Presence != Inside {
		described.Presence = Outside
	}
	if described.Presence == Unchecked {
		described.lastedUntil(now)
	}
	return described
}

// OpenCalls visits the calls that have yet to end and that pass the filters, as [Pairer.Close] would pass them on now.
// Each is valid only during its visit.
func (p *Pairer) OpenCalls(now uint64) iter.Seq[*Call] {
	return func(yield func(*Call) bool) {
		var described Call
		for _, c := range p.openCalls() {
			described = c.asOf(now)
			if p.Wants(&described) && !yield(&described) {
				return
			}
		}
	}
}

// Wants reports whether a call that is still open is already known to pass the filters.
func (p *Pairer) Wants(c *Call) bool {
	passes, _ := p.selects(c)
	return passes && !c.Entry.Rejected && !p.needsResult
}

// Close passes on the calls that are still open at the end of the run.
func (p *Pairer) Close(now uint64) error {
	open := p.openCalls()
	for _, c := range open {
		described := c.asOf(now)
		c.Presence, c.Lasted = described.Presence, described.Lasted
	}
	return p.endEach(open, Running)
}

// MayHaveTrampoline reports whether a kernel return probe may have replaced the call's return address.
func (c *Call) MayHaveTrampoline() bool {
	return c.kernelReturn || c.landing.Followed || c.Entry.Probe.Span != nil
}
