package why

import (
	"cmp"
	"slices"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/sorting"
)

const (
	// Without a Min, one call in slowFraction is slow, and at least leastSlow are.
	slowFraction, leastSlow = 100, 5
	// MaxKept is the most calls that a group keeps. All groups keep fewer once they take maxKeptBytes together.
	MaxKept, maxKeptBytes = 1000, 32 << 20
)

// A Group is the calls of one function, or of one key of it.
type Group struct {
	// Func is an index into the run's functions.
	Func int
	Key  aggregate.Key
	// Other marks the group for the keys that had to make room. It has no key.
	Other bool
}

type group struct {
	Group
	// row is its own in the table of keys. longest is the duration of its slowest call.
	row                 *keyRow
	longest             time.Duration
	untimed, unreturned uint64
	// durations and all are of every call that returned.
	durations aggregate.Histogram[time.Duration]
	all       Split
	// returned and unfinished are the slowest of each kind, the slowest first.
	returned, unfinished []*Call
	// slow adds up the calls that reached a Min.
	slow tally
}

// tally adds up explained calls.
type tally struct {
	returned, unfinished uint64
	// ofReturned is part of split.
	split, ofReturned Split
	shares            shares
}

func (t *tally) add(call *Call) {
	t.split = t.split.plus(call.Split)
	if call.Unfinished() {
		t.unfinished++
	} else {
		t.returned++
		t.ofReturned = t.ofReturned.plus(call.Split)
	}
	for _, share := range call.Causes {
		t.shares.add(share, maxGroupCauses)
	}
}

func (t *tally) merge(other *tally) {
	t.returned += other.returned
	t.unfinished += other.unfinished
	t.split = t.split.plus(other.split)
	t.ofReturned = t.ofReturned.plus(other.ofReturned)
	for _, share := range other.shares.list {
		t.shares.add(share, maxGroupCauses)
	}
}

// count takes note of a call that has no duration.
func (g *group) count(call *calls.Call) {
	switch {
	case call.Outcome == calls.Untimed:
		g.untimed++
	case call.Outcome.Unfinished():
		g.unreturned++
	}
}

func (g *group) listFor(call *calls.Call) *[]*Call {
	if call.Outcome == calls.Returned {
		return &g.returned
	}
	return &g.unfinished
}

// wants reports whether a call is slow, or may yet turn out to be.
func (a *Analysis) wants(g *group, call *calls.Call, duration time.Duration) bool {
	if a.options.Min > 0 {
		return duration >= a.options.Min
	}
	kept := *g.listFor(call)
	return len(kept) < a.capacity || duration > kept[len(kept)-1].Duration
}

func slowestFirst(a, b *Call) int {
	return cmp.Or(cmp.Compare(b.Duration, a.Duration), cmp.Compare(a.ID, b.ID))
}

func (a *Analysis) keep(g *group, call *Call) error {
	a.weigh(g, call.Duration)
	a.keptBytes += call.size()
	a.insert(g, call)
	for a.keptBytes > maxKeptBytes && a.capacity > leastSlow {
		a.capacity = max(a.capacity/2, leastSlow)
		for _, each := range a.groups {
			a.trim(&each.returned)
			a.trim(&each.unfinished)
		}
	}
	if a.options.Min == 0 {
		return nil
	}
	g.slow.add(call)
	if a.options.Found == nil {
		return nil
	}
	return a.options.Found(call)
}

func (a *Analysis) insert(g *group, call *Call) {
	kept := g.listFor(&call.Call)
	at, _ := slices.BinarySearchFunc(*kept, call, slowestFirst)
	*kept = slices.Insert(*kept, at, call)
	a.trim(kept)
}

func (a *Analysis) trim(kept *[]*Call) {
	if len(*kept) <= a.capacity {
		return
	}
	for _, dropped := range (*kept)[a.capacity:] {
		a.keptBytes -= dropped.size()
	}
	*kept = slices.Delete(*kept, a.capacity, len(*kept))
}

// A Finding is what the slow calls of a group come to.
type Finding struct {
	Group
	// Missing is what the group for the other keys may have of this one's. The figures below leave that out.
	Missing Missing
	// Untimed and Unreturned count the calls that have no duration, as `latency` does.
	Untimed, Unreturned uint64
	// Returned counts the calls that did, slow or not. Median and Longest are of their durations.
	Returned        uint64
	Median, Longest time.Duration
	// Slow counts the calls that were explained. Unfinished are those among them that did not return.
	Slow, Unfinished uint64
	// Split and Causes add up the slow calls. The largest cause comes first.
	Split  Split
	Causes []Share
	// Others counts the calls that returned and were not slow, and OthersSplit adds them up.
	Others      uint64
	OthersSplit Split
	// Calls are the slow ones, the slowest first. With a Min there may have been more.
	Calls []*Call
}

// Findings returns one for each group, first those whose slow calls took longest.
func (a *Analysis) Findings() []Finding {
	var findings []Finding
	for _, g := range a.groups {
		findings = append(findings, a.findingOf(g))
	}
	sorting.Stable(findings, func(x, y Finding) int { return cmp.Compare(y.Split.Sum(), x.Split.Sum()) })
	return findings
}

func (a *Analysis) findingOf(g *group) Finding {
	slow, explained := g.slow, slices.Concat(g.returned, g.unfinished)
	if a.options.Min == 0 {
		explained = g.slowest()
		for _, call := range explained {
			slow.add(call)
		}
	}
	sorting.Sort(explained, slowestFirst)
	return Finding{
		Group: g.Group, Missing: a.missingFrom(g), Untimed: g.untimed, Unreturned: g.unreturned,
		Returned: g.durations.Count, Median: g.durations.Percentile(50), Longest: g.durations.Max,
		Slow: slow.returned + slow.unfinished, Unfinished: slow.unfinished, Split: slow.split, Causes: slow.shares.ranked(),
		Others: g.durations.Count - slow.returned, OthersSplit: g.all.minus(slow.ofReturned), Calls: explained,
	}
}

// slowest returns the slow calls of a run without a Min. Any unfinished call that has taken as long is one more.
func (g *group) slowest() []*Call {
	wanted := max((g.durations.Count+slowFraction-1)/slowFraction, leastSlow)
	slow := slices.Clone(g.returned[:min(wanted, uint64(len(g.returned)))])
	var least time.Duration
	if len(slow) >= leastSlow {
		least = slow[len(slow)-1].Duration
	}
	for _, call := range g.unfinished {
		if call.Duration >= least {
			slow = append(slow, call)
		}
	}
	return slow
}
