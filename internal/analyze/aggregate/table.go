package aggregate

import (
	"cmp"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
)

// maxKeyBytes bounds the keys of one table together, as a value can be long.
const maxKeyBytes = 8 << 20

// groupBytes is what a group takes before a key.
const groupBytes = 4

// Query says how a [Table] groups events, and what it measures besides [Counts] and [Times].
// D is what the output keeps to describe a slow call. The zero value gives a row for each function.
type Query[D any] struct {
	// ReturnsApart gives the hits of f%return rows of their own. See [RowKind].
	ReturnsApart bool

	// Dimensions split each function's row by key.
	Dimensions []Dimension
	// Notation is needed if a dimension is a value.
	Notation Notation
	// MaxKeys is the most rows with a key. Beyond that, the lighter keys go to one more row of their function.
	MaxKeys int
	// CallerWeighs says that rows weigh only what [Row.AddWeight] gives them.
	CallerWeighs bool
	// Evicted, unless nil, is told of each row that goes to the row for the rest.
	Evicted func(row *Row[D])

	// Sum and Hist, unless nil, give each row a [Sum] and a [Distribution].
	Sum, Hist *Amount

	// Slowest, unless 0, gives each row a [Latency] that keeps this many of its slowest calls.
	Slowest int
	// Describe takes a call that is among those, as calls do not last. It may reuse the memory that into has.
	Describe func(into *D, call *calls.Call)
}

// NoDescription is the D of a [Query] that keeps no slow calls.
type NoDescription struct{}

// RowKind keeps apart the events of one function that do not add up.
type RowKind uint8

const (
	// Arrivals are calls and hits.
	Arrivals RowKind = iota
	// Returns are the hits of f%return.
	Returns
	// TailJumps are the hits of f%return on a tail jump, where the function has yet to return.
	TailJumps

	rowKinds = iota
)

func kindOf(probe *model.Probe) RowKind {
	switch {
	case probe.Role != model.RoleReturn:
		return Arrivals
	case probe.Tail:
		return TailJumps
	}
	return Returns
}

// Row is what is known of one function, or of one key of it.
type Row[D any] struct {
	// Func is an index into the run's functions.
	Func int
	Kind RowKind
	// Other marks the row for the keys that did not fit the table. It has no key.
	Other bool
	Key   Key
	// Hidden is the most that the row for the rest holds of this row's key, or in that row of any one key.
	Hidden Bound

	Counts Counts
	Times  Times
	Sum    Sum
	// Distribution and Latency are nil unless the query asks for them.
	Distribution *Distribution
	Latency      *Latency[D]

	// packed is the group and the key, and weight is as in [Bound].
	packed string
	weight uint64
}

// Table adds up events by function and key.
type Table[D any] struct {
	query Query[D]
	funcs []model.Func
	rows  []*Row[D]

	// A group is a function and a kind of row. groupOf holds each probe's, as an index into keyless.
	groupOf []uint32
	// keyless holds the row of each group, or if the query has dimensions its row for other keys.
	keyless []*Row[D]
	// keyed holds the rest, by their group followed by their key.
	keyed                   map[string]*Row[D]
	keyBytes                int
	stacks                  stackKeys
	scratch, scratchEvicted []byte
	// evicted is nil until the table has been full.
	evicted   *keySet
	evictions int
}

// NewTable returns an empty table for the events of a run.
func NewTable[D any](run *model.Table, query Query[D]) *Table[D] {
	t := &Table[D]{
		query:   query,
		funcs:   run.Funcs,
		groupOf: make([]uint32, len(run.Probes)),
		keyless: make([]*Row[D], rowKinds*len(run.Funcs)),
		keyed:   map[string]*Row[D]{},
	}
	for i := range run.Probes {
		kind := Arrivals
		if query.ReturnsApart {
			kind = kindOf(&run.Probes[i])
		}
		t.groupOf[i] = uint32(rowKinds*run.Probes[i].Func) + uint32(kind)
	}
	return t
}

// Rows returns the rows in the order of their first events. The slice is the table's own.
// A row with a key may leave it at any later event: see [Table.Evictions].
func (t *Table[D]) Rows() []*Row[D] { return t.rows }

// Reset empties the table.
func (t *Table[D]) Reset() {
	clear(t.keyless)
	clear(t.keyed)
	t.rows = nil
	t.keyBytes = 0
	t.stacks = stackKeys{}
	t.evicted = nil
}

// AddHit counts a hit that is not part of a call, and returns its row.
func (t *Table[D]) AddHit(hit *model.Hit) *Row[D] {
	row := t.rowOf(hit, nil)
	row.Counts.addHits(1, hit.Probe, t.funcs)
	t.measure(row, hit, nil, 0)
	return row
}

// AddTally counts hits at one of the run's probes, for a query that has no dimensions or amounts.
func (t *Table[D]) AddTally(tally model.Tally, probe *model.Probe) {
	row := t.keylessRow(t.groupOf[tally.Probe])
	row.Counts.addHits(tally.Hits, probe, t.funcs)
	row.AddWeight(tally.Hits)
}

// AddCall counts a call that has ended, and returns its row.
func (t *Table[D]) AddCall(call *calls.Call) *Row[D] {
	row := t.rowOf(&call.Entry, call.Exit)
	row.Counts.addCall(call)
	t.measure(row, &call.Entry, call.Exit, cmp.Or(call.Duration, call.Lasted))
	if call.Outcome != calls.Returned {
		if row.Latency != nil {
			row.Latency.addUnreturned(call, t.query.Describe)
		}
		return row
	}
	row.Times.add(call)
	if latency := row.Latency; latency != nil {
		latency.Durations.Add(call.Duration)
		if latency.isSlow(call.Duration, t.query.Slowest) {
			slow := latency.insertSlow(call.Duration, t.query.Slowest)
			t.query.Describe(&slow.Description, call)
		}
	}
	return row
}

// measure adds an event's amounts and its weight to its row.
func (t *Table[D]) measure(row *Row[D], hit, exit *model.Hit, duration time.Duration) {
	var weight uint64
	switch {
	case t.query.CallerWeighs:
	case t.query.Sum != nil:
		if n, known := t.query.Sum.of(hit, exit); known {
			row.Sum.Add(n)
			weight = magnitude(n)
		}
	case row.Latency != nil:
		weight = uint64(duration)
	default:
		weight = 1
	}
	row.AddWeight(weight)
	if row.Other { // the event had no key to go by, so they may all be the same
		row.Hidden.Events++
	}
	if t.query.Hist != nil {
		if n, known := t.query.Hist.of(hit, exit); known {
			row.Distribution.Add(n)
		}
	}
}

// rowOf takes a hit, or the two ends of a call. exit may be nil.
func (t *Table[D]) rowOf(hit, exit *model.Hit) *Row[D] {
	group := t.groupOf[hit.ProbeID]
	if len(t.query.Dimensions) > 0 {
		if row := t.keyedRow(group, hit, exit); row != nil {
			return row
		}
	}
	return t.keylessRow(group)
}

func (t *Table[D]) keylessRow(group uint32) *Row[D] {
	row := t.keyless[group]
	if row == nil {
		row = t.newRow(group)
		row.Other = len(t.query.Dimensions) > 0
		t.keyless[group] = row
	}
	return row
}

// keyedRow returns nil if there is no room for the frames of a new stack.
func (t *Table[D]) keyedRow(group uint32, hit, exit *model.Hit) *Row[D] {
	packed := packing.AppendUint32(t.scratch[:0], group)
	for i := range t.query.Dimensions {
		dimension := &t.query.Dimensions[i]
		if dimension.By != ByStack {
			packed = dimension.appendPart(packed, hit, exit, t.query.Notation)
			continue
		}
		var fits bool
		packed, fits = t.stacks.appendPart(packed, hit.Stack)
		if !fits {
			return nil
		}
	}
	t.scratch = packed
	if row := t.keyed[string(packed)]; row != nil {
		return row
	}
	for t.full() && len(t.keyed) > 0 {
		t.evictLighterHalf()
	}
	row := t.newRow(group)
	row.packed = string(packed)
	row.Key = Key(row.packed[groupBytes:])
	if rest := t.keyless[group]; rest != nil && t.evicted != nil && t.evicted.mayHave(packed) {
		row.Hidden = rest.Hidden
	}
	t.keyed[row.packed] = row
	t.keyBytes += len(packed)
	return row
}

func (t *Table[D]) newRow(group uint32) *Row[D] {
	row := &Row[D]{Func: int(group / rowKinds), Kind: RowKind(group % rowKinds)}
	if t.query.Slowest > 0 {
		row.Latency = &Latency[D]{keep: t.query.Slowest}
	}
	if t.query.Hist != nil {
		row.Distribution = new(Distribution)
	}
	t.rows = append(t.rows, row)
	return row
}
