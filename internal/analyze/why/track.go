package why

import (
	"slices"
	"sort"
	"time"

	"github.com/uprobe/uprobe/internal/model"
)

// trackKey is a thread, or a goroutine of a process.
type trackKey struct {
	task      int
	goroutine uint64
}

func keyOf(pid, tid int, goroutine uint64) trackKey {
	if goroutine != 0 {
		return trackKey{pid, goroutine}
	}
	return trackKey{task: tid}
}

// A track is the history of a thread or a goroutine, as far back as its open calls need it.
type track struct {
	// current has been so since a time.
	current Cause
	since   uint64
	// watched says that its changes are seen, and gone that it has exited.
	watched, gone bool

	// spent runs on while any call is open. A call's own time is what it has grown by.
	spent Split
	open  []*openCall
	// log has the intervals that have yet to be added to the accounts of the open calls.
	log []Interval
}

// An openCall is one that has started.
type openCall struct {
	track *track
	// function is the name at which its stacks end.
	function string
	// spentBefore is the track's at the call's entry, and logFrom the index of its first interval in the log.
	spentBefore Split
	logFrom     int
	// account has what has left the log, if anything has.
	account *account
}

// unsettled returns the call's part of the log.
func (c *openCall) unsettled() []Interval { return c.track.log[c.logFrom:] }

// nextRun returns the end of the wait that a time falls in, if the log has one, and otherwise the time.
func (t *track) nextRun(from uint64) uint64 {
	first := sort.Search(len(t.log), func(i int) bool { return t.log[i].End > from })
	for _, interval := range t.log[first:] {
		if interval.Start > from || interval.State != Blocked && interval.State != Runnable {
			break
		}
		from = interval.End
	}
	return from
}

// cutAt returns a copy of what lies before a time, and adds up the rest.
func cutAt(intervals []Interval, end uint64) (before []Interval, later Split) {
	for _, interval := range intervals {
		cut := min(max(end, interval.Start), interval.End)
		later[interval.State] += time.Duration(interval.End - cut)
		if interval.Start < end {
			interval.End = cut
			before = append(before, interval)
		}
	}
	return before, later
}

// become ends the current interval.
func (t *track) become(next Cause, now uint64) {
	now = max(now, t.since)
	// A sample counts even if no time has passed since the last.
	isSample := t.current.State == OnCPU && t.current.Stack != nil
	if len(t.open) > 0 && (now > t.since || isSample) {
		interval := Interval{t.since, now, t.current}
		t.spent[interval.State] += interval.Duration()
		t.log = append(t.log, interval)
	}
	t.current, t.since = next, now
}

// expect takes the state that the thread has just proved to be in. If that is news, nobody knows since when.
func (t *track) expect(state State) {
	if t.current.State != state {
		t.current = Cause{State: Unknown}
	}
}

// hit takes a probe's proof that the thread is running. It will stay so until a change comes, if those are seen.
func (t *track) hit(now uint64, blind bool) {
	t.expect(OnCPU)
	if t.watched && !blind {
		t.become(Cause{State: OnCPU}, now)
	} else {
		t.become(Cause{State: Unknown}, now)
	}
}

func (t *track) apply(change *model.StateChange, coverage model.Coverage) {
	switch change.Kind {
	case model.Sampled:
		t.expect(OnCPU)
		if t.current.State == OnCPU {
			t.current.Stack = change.Stack
		}
		t.become(Cause{State: OnCPU}, change.Time)
	case model.Preempted:
		t.expect(OnCPU)
		t.become(Cause{State: Runnable, Stack: change.Stack}, change.Time)
	case model.Missed:
		t.expect(Unknown)
		t.become(t.current, change.Time)
		t.watched = false
	case model.Blocked:
		// A goroutine that has left its thread has a wake-up that is always seen.
		unseenWake := coverage == model.Switches && change.Tid != 0
		t.expect(OnCPU)
		t.become(Cause{State: Blocked, Stack: change.Stack, Reason: change.Reason, IncludesRunnable: unseenWake}, change.Time)
	case model.Woken:
		t.expect(Blocked)
		if t.current.State == Blocked {
			t.current.Other, t.current.OtherStack = change.Waker, change.WakerStack
			t.current.IncludesRunnable = false
		}
		t.become(Cause{State: Runnable, Stack: t.current.Stack}, change.Time)
	case model.Ran:
		t.run(change)
	default:
	}
}

func (t *track) run(change *model.StateChange) {
	switch t.current.State {
	case Blocked:
		t.current.IncludesRunnable = true
	case Runnable:
		waiting := t.current
		for _, delay := range change.Delays {
			t.current.Other, t.current.Quota = delay.Rival, delay.Quota
			t.become(waiting, min(t.since+uint64(delay.Duration), change.Time))
		}
	default:
	}
	t.become(Cause{State: OnCPU}, change.Time)
}

func (t *track) enter(call *openCall) {
	call.track, call.spentBefore, call.logFrom = t, t.spent, len(t.log)
	t.open = append(t.open, call)
}

// leave is done with a call, which is nearly always the innermost.
func (t *track) leave(call *openCall) {
	const smallLog = 16
	for i, open := range slices.Backward(t.open) {
		if open == call {
			t.open = slices.Delete(t.open, i, i+1)
			break
		}
	}
	switch {
	case len(t.open) > 0:
	case cap(t.log) > smallLog:
		t.log = nil
	default:
		t.log = t.log[:0]
	}
}
