package calls

import (
	"slices"

	"github.com/uprobe/uprobe/internal/model"
)

// threadKey is a thread, or a goroutine of a process.
type threadKey struct {
	task      int64
	goroutine uint64
}

// thread is what is known of a thread or goroutine.
type thread struct {
	key   threadKey
	track uint64
	// stack holds the open calls around the thread's position, outermost first.
	stack []*Call
	*threadSpans
	parked   int
	lastSeen uint64
	// traps counts the hits of probes that are never reported.
	traps uint32
}

// threadOf returns the thread or goroutine of a hit, and gives the hit its Track.
func (p *Pairer) threadOf(hit *model.Hit) *thread {
	key := threadKey{task: int64(hit.RawTid)}
	if hit.Goroutine != 0 {
		key = threadKey{int64(hit.Pid), hit.Goroutine}
	}
	t := p.recent
	if t == nil || t.key != key {
		t = p.threads[key]
		if t == nil {
			t = p.unlistedThread(key)
		}
		p.recent = t
		p.processes.add(hit.Pid)
	}
	t.lastSeen, hit.Track = hit.Time, t.track
	return t
}

// unlistedThread makes a new thread, unless the key is that of a goroutine which
// has moved between a thread whose process is known and one whose process is not.
func (p *Pairer) unlistedThread(key threadKey) *thread {
	t := p.goroutines[key.goroutine]
	switch {
	case t != nil && key.task == 0:
		return t
	case t != nil && t.key.task == 0:
		delete(p.threads, t.key)
	default:
		p.dropIdleThreads()
		p.lastTrack++
		t = &thread{track: p.lastTrack, threadSpans: noSpans}
	}
	t.key, p.threads[key] = key, t
	if key.goroutine != 0 {
		p.goroutines[key.goroutine] = t
	}
	return t
}

func (t *thread) idle() bool { return len(t.stack) == 0 && len(t.spans) == 0 && t.parked == 0 }

func (t *thread) top() *Call {
	if len(t.stack) == 0 {
		return nil
	}
	return t.stack[len(t.stack)-1]
}

func (t *thread) pop() *Call {
	c := t.top()
	t.stack[len(t.stack)-1] = nil
	t.stack = t.stack[:len(t.stack)-1]
	return c
}

// innermost returns the open call or span that began last. It skips those whose entry failed the filter.
func (t *thread) innermost() *Call {
	c := t.top()
	if c != nil && c.Entry.Rejected {
		c = c.Parent()
	}
	if len(t.spans) == 0 {
		return c
	}
	if span := t.innermostSpan(); c == nil || span != nil && span.ID > c.ID {
		return span
	}
	return c
}

// find returns the index in the stack of the call whose frame a hit leaves, among those that fit, or -1.
// Without stack pointers, as in saved text, all positions are 0 and that is the innermost call that fits.
func (t *thread) find(exit *model.Hit, fits func(*Call) bool) int {
	found := -1
	for i, c := range slices.Backward(t.stack) {
		switch {
		case c.Entry.Position > exit.Position && i == len(t.stack)-1 && fits(c) && pushedArguments(&c.Entry, exit):
			return i
		case c.Entry.Position > exit.Position:
			return found
		case !fits(c):
		case c.Entry.Position == exit.Position:
			return i
		case found < 0 && poppedArguments(&c.Entry, exit):
			found = i
		}
	}
	return found
}

// poppedArguments reports whether an exit above an entry's position is that of the same call, which has
// removed its own arguments from the stack.
func poppedArguments(entry, exit *model.Hit) bool {
	if exit.Probe.KernelReturn {
		return exit.Probe.WordSize == 4 && exit.Position-entry.Position <= maxCalleePop
	}
	return entry.ReturnAddress != 0 && entry.ReturnAddress == exit.ReturnAddress
}

// pushedArguments reports whether a tail jump below an entry's position is that of the same call,
// which has put more arguments on the stack for the next function.
func pushedArguments(entry, jump *model.Hit) bool {
	pushes := jump.Probe.Jump != nil && jump.Probe.Jump.Pushed
	return pushes && entry.ReturnAddress != 0 && entry.ReturnAddress == jump.ReturnAddress
}
