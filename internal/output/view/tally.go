package view

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/model"
)

const (
	// Beyond these bounds, the lighter keys of --by go to one more row of their function.
	maxCountKeys     = 65_536
	maxHistogramKeys = 16_384
	maxLatencyKeys   = 4096

	slowestKept = 5
)

// shownCall is a slow call as the trace view would print it.
type shownCall []byte

// tally is what count or latency has added up in one interval, or in the whole run.
type tally struct {
	table  *aggregate.Table[shownCall]
	losses aggregate.Losses
	// ranked holds the table's rows as far as they have been printed. It spares a redraw from spelling keys again.
	ranked []rankedRow
	// evictions is the table's count of them when it was last ranked.
	evictions int
}

// rankedRow is a row with its key as it is printed. In JSON that is the row's own members.
type rankedRow struct {
	sums *aggregate.Row[shownCall]
	key  string
	// cells has the text for each part of the key, once the row is among those of a table.
	cells []string
	// mark is that of the run's [doubt], from then on too.
	mark string
}

func (t *tally) empty() bool { return len(t.table.Rows()) == 0 && t.losses == aggregate.Losses{} }

func (t *tally) reset() {
	t.table.Reset()
	t.losses = aggregate.Losses{}
	t.ranked = nil
}

// timed reports a row of the latency view.
func (r rankedRow) timed() bool { return r.sums.Latency != nil }

// count is of all events, or in the latency view of the calls that were timed.
func (r rankedRow) count() uint64 {
	if r.timed() {
		return r.sums.Counts.Returned
	}
	return r.sums.Counts.All()
}

// untimed is 0 outside the latency view. An inlined copy or a single point has no end to see, so hits are untimed.
func (r rankedRow) untimed() uint64 {
	if r.timed() {
		return r.sums.Counts.Untimed + r.sums.Counts.AllHits()
	}
	return 0
}

// unfinished is 0 outside the latency view.
func (r rankedRow) unfinished() uint64 {
	if r.timed() {
		return r.sums.Counts.Unfinished
	}
	return 0
}

func (r rankedRow) durations() *aggregate.Histogram[time.Duration] { return &r.sums.Latency.Durations }

// rank returns the rows by total time or by sum if they have one, then by count.
func (t *tally) rank(funcs []model.Func, spell func(aggregate.Key) string) []rankedRow {
	if t.evictions != t.table.Evictions() {
		t.ranked, t.evictions = nil, t.table.Evictions()
	}
	added := t.table.Rows()[len(t.ranked):]
	t.ranked = slices.Grow(t.ranked, len(added))
	for _, row := range added {
		t.ranked = append(t.ranked, rankedRow{sums: row, key: spell(row.Key)})
	}
	slices.SortStableFunc(t.ranked, func(a, b rankedRow) int {
		if a.timed() && a.sums.Latency.KnownTime() != b.sums.Latency.KnownTime() {
			return cmp.Compare(b.sums.Latency.KnownTime(), a.sums.Latency.KnownTime())
		}
		if order := b.sums.Sum.Compare(&a.sums.Sum); order != 0 {
			return order
		}
		if order := cmp.Compare(b.count(), a.count()); order != 0 {
			return order
		}
		return cmp.Or(
			cmp.Compare(b.untimed(), a.untimed()),
			strings.Compare(funcs[a.sums.Func].Name, funcs[b.sums.Func].Name),
			cmp.Compare(len(a.key), len(b.key)), // shorter keys first puts numbers in order
			strings.Compare(a.key, b.key),
		)
	})
	isEmpty := func(row rankedRow) bool { return row.sums.Empty() }
	if slices.ContainsFunc(t.ranked, isEmpty) {
		return slices.DeleteFunc(slices.Clone(t.ranked), isEmpty)
	}
	return t.ranked
}
