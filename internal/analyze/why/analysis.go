package why

import (
	"errors"
	"maps"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
)

const (
	// A track's log is added to the accounts of its calls when it reaches longLog. Once the open calls hold
	// mostHeld intervals between them, that happens at shortLog, and no more than that are kept of each.
	longLog, shortLog, mostHeld = 2048, 16, 1 << 17
	// maxTracks is where the tracks without an open call are forgotten. Only losses hide so many exits.
	maxTracks = 1 << 18
)

var errKeyed = errors.New("`uprobe why` cannot explain a span with --key: it may end in another thread, " +
	"so no one thread's states account for it; time it with `uprobe latency`")

// Check refuses a run whose calls do not stay with the thread or goroutine that they start on.
func Check(table *model.Table) error {
	for i := range table.Probes {
		if span := table.Probes[i].Span; span != nil && span.Key != nil {
			return errKeyed
		}
	}
	return nil
}

// Options say which calls are slow, and how they are grouped.
type Options struct {
	// Min is the duration from which a call is slow. With 0, the slowest 1% of each group are, and at least five.
	Min time.Duration
	// Dimensions split each function's calls into groups, and Notation spells the values among them.
	Dimensions []aggregate.Dimension
	Notation   aggregate.Notation
	// Found, unless nil, takes each call that reaches a Min as it ends. A [Finding] has only the slowest of them.
	Found func(*Call) error
}

// An Analysis explains the slow calls of one run, in bounded memory.
type Analysis struct {
	options Options
	table   *model.Table

	tracks map[trackKey]*track
	// open has the calls by their IDs, and spare those that have ended, for reuse.
	open  map[uint64]*openCall
	spare []*openCall
	// held counts the intervals in the logs and in the accounts of open calls.
	held   int
	shapes shapes
	// blindUntil is the end of the latest loss.
	blindUntil uint64
	losses     uint64

	// keys says which key each call has, and which keys stay. The groups are in the order of their first calls.
	keys    *aggregate.Table[aggregate.NoDescription]
	groups  []*group
	groupBy map[Group]*group
	// capacity is how many calls each group may keep, and keptBytes what all of those take.
	capacity, keptBytes int
}

// New returns the analysis of a run.
func New(table *model.Table, options Options) *Analysis {
	a := &Analysis{
		options: options, table: table, tracks: map[trackKey]*track{}, open: map[uint64]*openCall{},
		groupBy: map[Group]*group{}, capacity: MaxKept,
	}
	a.keys = aggregate.NewTable(table, aggregate.Query[aggregate.NoDescription]{
		Dimensions: options.Dimensions, Notation: options.Notation, MaxKeys: maxKeys, CallerWeighs: true, Evicted: a.evict,
	})
	return a
}

// Losses counts the times that changes were lost.
func (a *Analysis) Losses() uint64 { return a.losses }

// KeyStack returns the stack in the key of a group, if the calls are grouped by that.
func (a *Analysis) KeyStack(key aggregate.Key) *model.Stack { return a.keys.Stack(key) }

func (a *Analysis) track(key trackKey) *track {
	t := a.tracks[key]
	if t == nil {
		if len(a.tracks) >= maxTracks {
			maps.DeleteFunc(a.tracks, func(_ trackKey, t *track) bool { return len(t.open) == 0 })
		}
		t = &track{current: Cause{State: Unknown}}
		a.tracks[key] = t
	}
	return t
}

// update lets a track move on, and keeps its log in bounds.
func (a *Analysis) update(t *track, move func()) {
	a.held -= len(t.log)
	move()
	a.held += len(t.log)
	most := MaxIntervals
	switch {
	case a.held >= mostHeld && len(t.log) >= shortLog:
		most = shortLog
	case len(t.log) < longLog:
		return
	}
	for _, call := range t.open {
		a.settle(call, call.unsettled(), most)
		call.logFrom = 0
	}
	a.held -= len(t.log)
	t.log = nil
}

// settle adds intervals of the log to a call's account.
func (a *Analysis) settle(call *openCall, intervals []Interval, most int) {
	if call.account == nil {
		call.account = new(account)
	}
	a.held -= len(call.account.intervals)
	call.account.add(intervals, call.function, &a.shapes, most)
	a.held += len(call.account.intervals)
}

// Change takes news of a thread or a goroutine, in order with the calls.
func (a *Analysis) Change(change *model.StateChange) {
	if change.Kind == model.ChangesLost {
		a.losses++
		a.blindUntil = max(a.blindUntil, change.Until)
		for _, t := range a.tracks {
			a.update(t, func() { t.become(Cause{State: Unknown}, change.Time) })
		}
		return
	}
	key := keyOf(change.Pid, change.Tid, change.Goroutine)
	t := a.track(key)
	t.watched = true
	switch {
	case change.Kind == model.Gone:
		a.update(t, func() { t.become(Cause{State: Unknown}, change.Time) })
		t.gone = true
		delete(a.tracks, key) // its id may be used again, and its open calls keep the track
	case change.Time >= a.blindUntil:
		a.update(t, func() { t.apply(change, a.table.States) })
	}
}

// Start implements [calls.Starter].
func (a *Analysis) Start(call *calls.Call) error {
	entry := &call.Entry
	t := a.track(keyOf(entry.Pid, entry.Tid, entry.Goroutine))
	a.update(t, func() { t.hit(entry.Time, entry.Time < a.blindUntil) })
	var open *openCall
	if last := len(a.spare) - 1; last >= 0 {
		open, a.spare = a.spare[last], a.spare[:last]
	} else {
		open = new(openCall)
	}
	open.function = a.table.Funcs[entry.Probe.Func].Name
	t.enter(open)
	a.open[call.ID] = open
	return nil
}

// Leave implements [calls.Nester].
func (a *Analysis) Leave(call *calls.Call) error {
	if open := a.open[call.ID]; open != nil && call.FilteredOut {
		a.release(call.ID, open)
	}
	return nil
}

func (a *Analysis) dropAccount(open *openCall) {
	if open.account != nil {
		a.held -= len(open.account.intervals)
	}
	open.account = nil
}

func (a *Analysis) release(id uint64, open *openCall) {
	a.dropAccount(open)
	a.update(open.track, func() { open.track.leave(open) })
	delete(a.open, id)
	*open = openCall{}
	a.spare = append(a.spare, open)
}

// End takes a call that has ended, or that is still running now that the run has.
func (a *Analysis) End(call *calls.Call, now uint64) error {
	g := a.groupOf(call)
	g.count(call)
	open := a.open[call.ID]
	if open == nil {
		return nil
	}
	defer a.release(call.ID, open)
	t := open.track
	switch {
	case call.Outcome == calls.Returned:
		a.update(t, func() { t.hit(call.Exit.Time, call.Exit.Time < a.blindUntil || t.gone) })
	case !ranOn(call, t):
		return a.endLeft(g, call, open)
	case !t.gone:
		a.update(t, func() { t.become(t.current, now) })
	}

	split := t.spent.minus(open.spentBefore)
	if call.Outcome == calls.Returned {
		g.durations.Add(split.Sum())
		g.all = g.all.plus(split)
	}
	if !a.wants(g, call, split.Sum()) {
		return nil
	}
	a.settle(open, open.unsettled(), MaxIntervals)
	return a.explain(g, call, open, split)
}

// endLeft explains a call that a longjmp or an exception left, for as long as it is known to have lasted.
func (a *Analysis) endLeft(g *group, call *calls.Call, open *openCall) error {
	wasLeft := call.Outcome == calls.Unwound || call.Outcome == calls.Running
	if !wasLeft || call.Lasted == 0 {
		return nil
	}
	t := open.track
	end := t.nextRun(call.Entry.Time + uint64(call.Lasted)) // only a thread that runs can leave a call
	lasted := time.Duration(end - call.Entry.Time)
	if !a.wants(g, call, lasted) {
		return nil
	}
	if end > t.since {
		a.update(t, func() { t.become(t.current, end) })
	}
	intervals, later := cutAt(open.unsettled(), end)
	split := t.spent.minus(open.spentBefore).minus(later)
	if split.Sum() > lasted { // what its thread did next has gone into its account, and cannot be taken out
		a.dropAccount(open)
		intervals = []Interval{{call.Entry.Time, end, Cause{State: Unknown}}}
		split = Split{Unknown: lasted}
	}
	a.settle(open, intervals, MaxIntervals)
	return a.explain(g, call, open, split)
}

// explain keeps a call whose account is complete.
func (a *Analysis) explain(g *group, call *calls.Call, open *openCall, split Split) error {
	explained := &Call{
		Call: lasting(call), Split: split, Causes: open.account.causes(split[OnCPU]), Intervals: open.account.intervals,
	}
	explained.Duration, explained.Lasted = split.Sum(), split.Sum()
	return a.keep(g, explained)
}

// ranOn reports whether a call without a return lasted until the end of the run, or of its thread.
// The second is how Ctrl-C ends a command that hangs.
func ranOn(call *calls.Call, t *track) bool {
	if call.Open() || call.Outcome != calls.Running || !t.gone {
		return call.Open()
	}
	if call.LeftBy != 0 && call.LeftBy < t.since { // its thread outlived it
		return false
	}
	// It must have been seen to go on until about then. Calls are looked at less often as they age.
	const slack, slackOfAge = 250 * time.Millisecond, 8
	age := time.Duration(t.since - call.Entry.Time)
	return age-call.Lasted <= slack+age/slackOfAge
}
