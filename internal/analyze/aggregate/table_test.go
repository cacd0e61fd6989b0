package aggregate

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
)

// queryBy describes a slow call by its ID.
func queryBy(tb testing.TB, words ...string) Query[uint64] {
	tb.Helper()
	query := Query[uint64]{
		Notation: rawNotation{},
		MaxKeys:  1 << 16,
		Describe: func(id *uint64, call *calls.Call) { *id = call.ID },
	}
	for _, word := range words {
		dimension, err := NewDimension(run, word)
		if err != nil {
			tb.Fatal(err)
		}
		query.Dimensions = append(query.Dimensions, dimension)
	}
	return query
}

func partsOf(key Key) (parts []Part) {
	for _, part := range key.Parts() {
		parts = append(parts, part)
	}
	return parts
}

func TestEachEventIsInOneCount(t *testing.T) {
	entry := hitAt(enterF, "1")
	for name, c := range map[string]struct {
		hit  *model.Hit
		call *calls.Call
		kind RowKind
		want Counts
	}{
		"a point":            {hit: hitAt(inlinedF, "1"), want: Counts{Hits: 1}},
		"a return alone":     {hit: hitAt(returnF, "1"), kind: Returns, want: Counts{Hits: 1}},
		"a tail jump alone":  {hit: hitAt(jumpF, ""), kind: TailJumps, want: Counts{Jumps: 1}},
		"an approximate hit": {hit: hitAt(approximateLine, "1"), want: Counts{Approximate: 1}},
		"a call":             {call: returned(entry, "2", 5), want: Counts{Returned: 1}},
		"an untimed call":    {call: ended(entry, calls.Untimed), want: Counts{Untimed: 1}},
		"an unwound call":    {call: ended(entry, calls.Unwound), want: Counts{Unfinished: 1}},
		"a running call":     {call: ended(entry, calls.Running), want: Counts{Unfinished: 1}},
	} {
		table := NewTable(run, Query[NoDescription]{ReturnsApart: true})
		var row *Row[NoDescription]
		if c.hit != nil {
			row = table.AddHit(c.hit)
		} else {
			row = table.AddCall(c.call)
		}
		if row.Counts != c.want {
			t.Errorf("%s counts as %+v, want %+v", name, row.Counts, c.want)
		}
		if row.Kind != c.kind {
			t.Errorf("%s is in a row of kind %d, want %d", name, row.Kind, c.kind)
		}
	}
}

func TestReturnsShareTheirFunctionsRowUnlessAsked(t *testing.T) {
	table := NewTable(run, Query[NoDescription]{})
	if table.AddHit(hitAt(inlinedF, "")) != table.AddHit(hitAt(returnF, "")) {
		t.Error("a hit and a return of one function have two rows")
	}
}

func TestKeys(t *testing.T) {
	with := func(change func(*model.Hit)) *calls.Call {
		entry := hitAt(enterF, "1")
		change(entry)
		return returned(entry, "2", 1)
	}
	from := func(caller model.Frame) *calls.Call { return with(func(h *model.Hit) { h.Caller = caller }) }
	plain := with(func(*model.Hit) {})
	for name, c := range map[string]struct {
		by   string
		call *calls.Call
		want Part
	}{
		"a thread":             {"tid", with(func(h *model.Hit) { h.Tid = 7 }), Part{Kind: ID, Number: 7}},
		"a process":            {"pid", with(func(h *model.Hit) { h.Pid = 8 }), Part{Kind: ID, Number: 8}},
		"an unknown process":   {"pid", plain, Part{Kind: Missing}},
		"a nameless thread":    {"comm", plain, Part{Kind: Name}},
		"a caller":             {"caller", from(model.Frame{Address: 9, Func: "m\n"}), Part{Kind: Name, Text: "m\n"}},
		"a nameless caller":    {"caller", from(model.Frame{Address: 1 << 63}), Part{Kind: Address, Number: 1 << 63}},
		"no caller":            {"caller", plain, Part{Kind: Missing}},
		"an argument":          {"n", plain, Part{Kind: Value, Text: "1"}},
		"a status":             {"n", returned(hitAt(enterF, ""), "2", 1), Part{Kind: Value, Status: "n is empty"}},
		"another's argument":   {"n", returned(hitAt(enterG, ""), "2", 1), Part{Kind: Missing}},
		"a result":             {"ret", plain, Part{Kind: Value, Text: "2"}},
		"an untimed result":    {"ret", ended(hitAt(enterF, "1"), calls.Untimed), Part{Kind: NoResult}},
		"an untimed argument":  {"n", ended(hitAt(enterF, "1"), calls.Untimed), Part{Kind: Value, Text: "1"}},
		"a value named as pid": {"args.pid", with(func(h *model.Hit) { h.Pid = 8 }), Part{Kind: Missing}},
	} {
		row := NewTable(run, queryBy(t, c.by)).AddCall(c.call)
		if got := partsOf(row.Key); !slices.Equal(got, []Part{c.want}) {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestIntegersAreKeptAsNumbers(t *testing.T) {
	const allOnes = 1<<64 - 1
	integer := func(at value.Field) value.Value { return value.Value{Name: "n", Kind: value.Int, At: at} }
	raw := integer(value.Field{Add: 5})
	raw.Raw = true
	for name, c := range map[string]struct {
		value value.Value
		want  Part
	}{
		"signed":       {integer(value.Field{Add: 5, Signed: true}), Part{Kind: Integer, Number: 5}},
		"unsigned":     {integer(value.Field{Add: 5}), Part{Kind: Integer, Number: 5}},
		"minus one":    {integer(value.Field{Add: allOnes, Signed: true}), Part{Kind: Negative, Number: allOnes}},
		"the largest":  {integer(value.Field{Add: allOnes}), Part{Kind: Integer, Number: allOnes}},
		"not read":     {integer(value.Field{Size: 8}), Part{Kind: Value, Text: "x"}},
		"raw register": {raw, Part{Kind: Value, Text: "x"}},
	} {
		hit := hitAt(inlinedF, "x")
		hit.Probe = &model.Probe{Func: funcF, Role: model.RoleHit, Values: []value.Value{c.value}}
		hit.Slots.At = []int{0}
		row := NewTable(run, queryBy(t, "n")).AddHit(hit)
		if got := partsOf(row.Key); !slices.Equal(got, []Part{c.want}) {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestOnlyResultsNeedExits(t *testing.T) {
	pairs := newRun()
	pairs.Probes = pairs.Probes[:leaveG+1]
	for word, want := range map[string]bool{"ret": true, "n": false, "caller": false, "tid": false} {
		dimension, err := NewDimension(pairs, word)
		if err != nil {
			t.Fatal(err)
		}
		if got := dimension.NeedsExits; got != want {
			t.Errorf("--by %s needs exits: %t, want %t", word, got, want)
		}
	}
}

func TestAnUnknownValueListsTheChoices(t *testing.T) {
	const want = `these events have no value "size"; --by takes caller, tid, pid, comm, stack, cgroup, n, pid, ret`
	if _, err := NewDimension(run, "size"); fmt.Sprint(err) != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestPartsOfAKeyDoNotRunTogether(t *testing.T) {
	table := NewTable(run, queryBy(t, "n", "ret"))
	if table.AddCall(returned(hitAt(enterF, "1"), "23", 1)) == table.AddCall(returned(hitAt(enterF, "12"), "3", 1)) {
		t.Error("(1, 23) and (12, 3) share a row")
	}
}

func TestLongKeysAreBounded(t *testing.T) {
	const keyLength, hits = 4096, 3000
	table := NewTable(run, queryBy(t, "n"))
	for i := range hits {
		table.AddHit(hitAt(inlinedF, strconv.Itoa(i)+strings.Repeat("x", keyLength)))
	}
	rest := table.Rows()[slices.IndexFunc(table.Rows(), func(row *Row[uint64]) bool { return row.Other })]
	keyed := len(table.Rows()) - 1
	if most := maxKeyBytes / keyLength; keyed > most {
		t.Errorf("%d keys are kept, want at most %d", keyed, most)
	}
	if want := uint64(hits - keyed); rest.Counts.Hits != want {
		t.Errorf("the row for the rest has %d hits, want %d", rest.Counts.Hits, want)
	}
	table.Reset()
	if table.AddHit(hitAt(inlinedF, "0"+strings.Repeat("x", keyLength))).Partial() {
		t.Error("an evicted key is remembered after a reset")
	}
}

// naiveRow keeps every call of a row, to work its measures out at the end.
type naiveRow struct {
	name  string
	calls []*calls.Call
}

func (r *naiveRow) measures(slowest int) (counts Counts, times Times, slow []SlowCall[uint64]) {
	for _, call := range r.calls {
		switch {
		case call.Outcome == calls.Untimed:
			counts.Untimed++
		case call.Outcome.Unfinished():
			counts.Unfinished++
		default:
			counts.Returned++
			times = Times{times.Total + call.Own, times.Self + call.Self, times.SelfAtMost || call.SelfAtMost}
			slow = append(slow, SlowCall[uint64]{Duration: call.Duration, Description: call.ID})
		}
	}
	slices.SortStableFunc(slow, func(a, b SlowCall[uint64]) int { return int(b.Duration - a.Duration) })
	return counts, times, slow[:min(len(slow), slowest)]
}

func randomCall(random *rand.Rand) *calls.Call {
	entry := hitAt([]int{enterF, enterG}[random.IntN(2)], strconv.Itoa(random.IntN(12)))
	entry.Tid = random.IntN(3)
	if random.IntN(4) == 0 {
		return ended(entry, []calls.Outcome{calls.Untimed, calls.Gap}[random.IntN(2)])
	}
	call := returned(entry, "0", time.Duration(random.IntN(20)))
	call.Own /= 2
	call.Self /= 3
	call.SelfAtMost = random.IntN(20) == 0
	return call
}

func TestTableMatchesANaiveOne(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		query := queryBy(t, "tid", "n")
		query.Slowest = 1 + random.IntN(5)
		table := NewTable(run, query)

		var naive []*naiveRow
		indexOf := func(name string) int {
			return slices.IndexFunc(naive, func(r *naiveRow) bool { return r.name == name })
		}
		for id := range random.Uint64N(400) {
			call := randomCall(random)
			call.ID = id
			table.AddCall(call)

			argument := Part{Kind: Missing}
			if call.Entry.ProbeID == enterF {
				argument = Part{Kind: Value, Text: string(call.Entry.Slots.Data)}
			}
			fn := call.Entry.Probe.Func
			name := fmt.Sprint(fn, false, []Part{{Kind: ID, Number: uint64(call.Entry.Tid)}, argument})
			if indexOf(name) < 0 {
				naive = append(naive, &naiveRow{name: name})
			}
			row := naive[indexOf(name)]
			row.calls = append(row.calls, call)
		}

		if len(table.Rows()) != len(naive) {
			t.Fatalf("seed %d: %d rows, want %d", seed, len(table.Rows()), len(naive))
		}
		for i, row := range table.Rows() {
			name := fmt.Sprint(row.Func, row.Other, partsOf(row.Key))
			counts, times, slowest := naive[i].measures(query.Slowest)
			if name != naive[i].name {
				t.Fatalf("seed %d: row %d is %s, want %s", seed, i, name, naive[i].name)
			}
			if row.Counts != counts {
				t.Fatalf("seed %d: %s has %+v, want %+v", seed, name, row.Counts, counts)
			}
			if row.Times != times {
				t.Fatalf("seed %d: %s has %+v, want %+v", seed, name, row.Times, times)
			}
			if got := row.Latency.Durations.Count; got != counts.Returned {
				t.Fatalf("seed %d: %s has %d durations, want %d", seed, name, got, counts.Returned)
			}
			if !slices.Equal(row.Latency.Slowest, slowest) {
				t.Fatalf("seed %d: the slowest of %s are %v, want %v", seed, name, row.Latency.Slowest, slowest)
			}
		}
	}
}

// feeder returns a function that adds the next of 1024 calls, which have as many keys by tid and n.
func feeder(tb testing.TB, slowest int, by ...string) func() {
	query := queryBy(tb, by...)
	query.Slowest = slowest
	table := NewTable(run, query)
	var all [1024]*calls.Call
	for i := range all {
		all[i] = returned(hitAt(enterF, strconv.Itoa(i/8)), "0", time.Duration(1000+i))
		all[i].Entry.Tid = i % 8
		for range slowest + 1 {
			table.AddCall(all[i])
		}
	}
	next := 0
	return func() {
		table.AddCall(all[next%len(all)])
		next++
	}
}

func TestAKnownKeyAllocatesNothing(t *testing.T) {
	if n := testing.AllocsPerRun(2000, feeder(t, 5, "tid", "n")); n != 0 {
		t.Errorf("a call allocates %v times", n)
	}
}

// An operation is one call, whose times are summed.
func BenchmarkTable(b *testing.B) {
	for _, c := range []struct {
		name    string
		slowest int
		by      []string
	}{
		{"no-key", 0, nil},
		{"two-keys", 0, []string{"tid", "n"}},
		{"two-keys-latency", 5, []string{"tid", "n"}},
	} {
		b.Run(c.name, func(b *testing.B) {
			feed := feeder(b, c.slowest, c.by...)
			for b.Loop() {
				feed()
			}
		})
	}
}
