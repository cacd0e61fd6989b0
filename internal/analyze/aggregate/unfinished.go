package aggregate

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/sorting"
)

// noticeableAge keeps out the call that a busy function happens to be in at any moment.
const noticeableAge = 10 * time.Millisecond

// Unreturned is what a row knows of its calls that have no duration, and are in none of its percentiles.
type Unreturned struct {
	// Lasted adds up how long they are known to have lasted, and Oldest is the age of the oldest that may be running.
	Lasted, Oldest time.Duration
	// Running counts those that may be running.
	Running uint64
}

func (u *Unreturned) merge(other Unreturned) {
	u.Lasted += other.Lasted
	u.Oldest = max(u.Oldest, other.Oldest)
	u.Running += other.Running
}

// addUnreturned ranks a call by how long it has lasted.
func (l *Latency[D]) addUnreturned(call *calls.Call, describe func(*D, *calls.Call)) {
	if call.Lasted == 0 || call.Outcome == calls.Untimed || call.Open() && call.Lasted < noticeableAge {
		return
	}
	l.Unreturned.Lasted += call.Lasted
	if call.Open() {
		l.Unreturned.Running++
		l.Unreturned.Oldest = max(l.Unreturned.Oldest, call.Lasted)
	}
	if l.isSlow(call.Lasted, l.keep) {
		slow := l.insertSlow(call.Lasted, l.keep)
		slow.AtLeast = true
		describe(&slow.Description, call)
	}
}

// SetOpen shows the rows their calls that have yet to end, in place of those that it showed before.
// A call that its thread left before the time since is no news, and is skipped. Nothing is counted.
func (t *Table[D]) SetOpen(open iter.Seq[*calls.Call], since uint64) {
	t.ClearOpen()
	for call := range open {
		isNews := call.Open() || call.Entry.Time+uint64(call.Lasted) >= since
		if !isNews || call.Lasted < noticeableAge {
			continue
		}
		latency := t.rowOf(&call.Entry, nil).Latency
		if latency.open == nil {
			latency.open = &Latency[D]{keep: latency.keep}
		}
		latency.open.addUnreturned(call, t.query.Describe)
	}
}

// ClearOpen undoes [Table.SetOpen], but for the rows that it made, which may be left [Row.Empty].
func (t *Table[D]) ClearOpen() {
	for _, row := range t.rows {
		row.Latency.open = nil
	}
}

// Empty reports a row that has nothing to show.
func (r *Row[D]) Empty() bool {
	return r.Counts.All() == 0 && r.Latency != nil && r.Latency.open == nil
}

// AllUnreturned covers the open calls too.
func (l *Latency[D]) AllUnreturned() Unreturned {
	all := l.Unreturned
	if l.open != nil {
		all.merge(l.open.Unreturned)
	}
	return all
}

// AllSlowest ranks the open calls among the slowest.
func (l *Latency[D]) AllSlowest() []SlowCall[D] {
	if l.open == nil {
		return l.Slowest
	}
	all := slices.Concat(l.Slowest, l.open.Slowest)
	sorting.Stable(all, func(a, b SlowCall[D]) int { return cmp.Compare(b.Duration, a.Duration) })
	return all[:min(len(all), l.keep)]
}

// KnownTime adds to the durations how long the other calls have lasted. It is for ranking rows.
func (l *Latency[D]) KnownTime() time.Duration { return l.Durations.Sum + l.AllUnreturned().Lasted }
