package view

import (
	"cmp"
	"encoding/binary"
	"slices"
	"time"

	"github.com/uprobe/uprobe/internal/model"
)

const (
	// Beyond these bounds, events with new values of --by go to one more row of their function.
	maxCountKeys   = 65_536
	maxLatencyKeys = 4096
	maxKeyBytes    = 8 << 20
	otherLabel     = "(other)"

	slowestKept = 5
)

// rowKind keeps apart the events of one function that do not add up.
type rowKind uint8

const (
	// arrivals are calls and hits.
	arrivals rowKind = iota
	// returns are the hits of f%return.
	returns
	// jumps are the hits of f%return on a tail jump, where the function has yet to return.
	jumps

	rowKinds = iota
)

func kindOf(site *model.Probe) rowKind {
	switch {
	case site.Role != model.RoleReturn:
		return arrivals
	case site.Tail:
		return jumps
	}
	return returns
}

// row is a function, or with --by one key of it.
type row struct {
	fn    int
	kind  rowKind
	key   string
	other bool

	// In the latency view, count is of the calls that were timed.
	count, untimed, unfinished uint64
	*timing
}

type timing struct {
	histogram
	// slowest is in descending order.
	slowest []slowCall
}

type slowCall struct {
	duration time.Duration
	shown    []byte
}

// tally holds the rows of one interval, or of the whole run.
type tally struct {
	rows []*row
	// plain is indexed by function and kind. With --by it holds the "other" rows.
	plain             []*row
	keyed             map[string]*row
	maxKeys, keyBytes int
	scratch           []byte
	lost, unsizedGaps uint64
}

func newTally(funcs, maxKeys int) *tally {
	return &tally{plain: make([]*row, rowKinds*funcs), keyed: map[string]*row{}, maxKeys: maxKeys}
}

func (t *tally) empty() bool { return len(t.rows) == 0 && t.lost == 0 && t.unsizedGaps == 0 }

func (t *tally) reset() {
	clear(t.plain)
	clear(t.keyed)
	t.rows, t.keyBytes, t.lost, t.unsizedGaps = nil, 0, 0, 0
}

// rowOf takes a nil keyer without --by.
func (t *tally) rowOf(k *keyer, hit, exit *model.Hit) *row {
	const indexBytes = 4
	kind := kindOf(hit.Probe)
	index := rowKinds*hit.Probe.Func + int(kind)
	if k != nil {
		t.scratch = k.appendKey(binary.LittleEndian.AppendUint32(t.scratch[:0], uint32(index)), hit, exit)
		if r := t.keyed[string(t.scratch)]; r != nil {
			return r
		}
		if len(t.keyed) < t.maxKeys && t.keyBytes < maxKeyBytes {
			key := string(t.scratch)
			r := &row{fn: hit.Probe.Func, kind: kind, key: key[indexBytes:]}
			t.keyed[key], t.rows, t.keyBytes = r, append(t.rows, r), t.keyBytes+len(key)
			return r
		}
	}
	if t.plain[index] == nil {
		t.plain[index] = &row{fn: hit.Probe.Func, kind: kind, other: k != nil}
		t.rows = append(t.rows, t.plain[index])
	}
	return t.plain[index]
}

// ranked returns the rows by total time if they have one, then by count.
func (t *tally) ranked(funcs []model.Func) []*row {
	slices.SortStableFunc(t.rows, func(a, b *row) int {
		if a.timing != nil && a.total != b.total {
			return cmp.Compare(b.total, a.total)
		}
		if order := cmp.Or(cmp.Compare(b.count, a.count), cmp.Compare(b.untimed, a.untimed)); order != 0 {
			return order
		}
		// Shorter keys first puts numbers in order.
		return cmp.Or(cmp.Compare(funcs[a.fn].Name, funcs[b.fn].Name), cmp.Compare(len(a.key), len(b.key)), cmp.Compare(a.key, b.key))
	})
	return t.rows
}

// slowSlot makes room for a call that is among the slowest, and otherwise returns nil.
func (t *timing) slowSlot(d time.Duration) *slowCall {
	if len(t.slowest) < slowestKept {
		t.slowest = append(t.slowest, slowCall{})
	} else if d <= t.slowest[slowestKept-1].duration {
		return nil
	}
	i := len(t.slowest) - 1
	for t.slowest[i].duration = d; i > 0 && t.slowest[i-1].duration < d; i-- {
		t.slowest[i-1], t.slowest[i] = t.slowest[i], t.slowest[i-1]
	}
	return &t.slowest[i]
}
