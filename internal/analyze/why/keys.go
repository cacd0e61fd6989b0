package why

import (
	"slices"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/analyze/calls"
)

// maxKeys bounds the groups that have a key. A new key always gets one: when there are so many, the half whose calls
// were least slow go to their functions' groups for the other keys.
const maxKeys = 512

type keyRow = aggregate.Row[aggregate.NoDescription]

// Missing bounds the calls that a key had before it had to make room, if it has come back since.
type Missing struct {
	Calls uint64
	// MayBeSlow is false if none of them can have been.
	MayBeSlow bool
}

func (a *Analysis) groupOf(call *calls.Call) *group {
	evictions := a.keys.Evictions()
	row := a.keys.AddCall(call)
	if a.keys.Evictions() != evictions {
		a.groups = slices.DeleteFunc(a.groups, func(g *group) bool { return a.groupBy[g.Group] != g })
	}
	g := a.group(Group{Func: row.Func, Key: row.Key, Other: row.Other})
	g.row = row
	return g
}

func (a *Analysis) group(id Group) *group {
	g := a.groupBy[id]
	if g == nil {
		g = &group{Group: id}
		a.groups = append(a.groups, g)
		a.groupBy[id] = g
	}
	return g
}

// weigh gives a key its claim to stay: the time of its slow calls.
// Without a Min any call may count as slow, so that many quick ones would outweigh a slow one. There it is the longest.
func (a *Analysis) weigh(g *group, duration time.Duration) {
	longest := max(g.longest, duration)
	if a.options.Min == 0 {
		duration = longest - g.longest
	}
	g.longest = longest
	g.row.AddWeight(uint64(duration))
}

// evict moves all that is known of a key to the group for the other keys.
func (a *Analysis) evict(row *keyRow) {
	id := Group{Func: row.Func, Key: row.Key}
	g, rest := a.groupBy[id], a.group(Group{Func: row.Func, Other: true})
	delete(a.groupBy, id)
	rest.untimed += g.untimed
	rest.unreturned += g.unreturned
	rest.durations.Merge(&g.durations)
	rest.all = rest.all.plus(g.all)
	rest.slow.merge(&g.slow)
	for _, call := range slices.Concat(g.returned, g.unfinished) {
		a.insert(rest, call)
	}
}

func (a *Analysis) missingFrom(g *group) Missing {
	if g.Other {
		return Missing{}
	}
	return Missing{Calls: g.row.Hidden.Events, MayBeSlow: g.row.Hidden.Weight > 0}
}
