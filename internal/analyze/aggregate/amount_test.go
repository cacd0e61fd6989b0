package aggregate

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
)

// The words of a record in a [numbersRun].
const (
	keyWord = iota
	lowWord
	highWord
)

func word(read int, signed bool) value.Field { return value.Field{Read: read, Size: 8, Signed: signed} }

// numbersRun has one function, whose entry reads the integer key and another value called n.
func numbersRun(n value.Value) *model.Table {
	n.Name = "n"
	values := []value.Value{{Name: "key", Kind: value.Int, At: word(keyWord, false)}, n}
	return &model.Table{Funcs: []model.Func{{Name: "f"}}, Probes: []model.Probe{{Role: model.RoleEntry, Values: values}}}
}

func numbersHit(run *model.Table, key, low, high uint64) *model.Hit {
	data, _ := binary.Append(nil, binary.LittleEndian, []uint64{keyWord: key, lowWord: low, highWord: high})
	return &model.Hit{Probe: &run.Probes[0], Slots: value.Slots{Data: data, At: []int{0, 8, 16}}}
}

func tableOf(tb testing.TB, run *model.Table, grouping Grouping, maxKeys int) *Table[uint64] {
	tb.Helper()
	query, err := NewQuery[uint64](run, grouping)
	if err != nil {
		tb.Fatal(err)
	}
	query.MaxKeys = maxKeys
	return NewTable(run, query)
}

func TestSumsAndDistributionsMatchBigIntegers(t *testing.T) {
	for _, width := range []uint{64, 128} {
		for _, signed := range []bool{false, true} {
			n := value.Value{Kind: value.Int, At: word(lowWord, signed)}
			if width == 128 {
				n.At.Signed, n.More = false, []value.Field{word(highWord, signed)}
			}
			run := numbersRun(n)
			table := tableOf(t, run, Grouping{Sum: "n", Hist: "n"}, 0)
			random, want := rand.New(rand.NewPCG(uint64(width), 0)), new(big.Int)
			var all []*big.Int
			var row *Row[uint64]
			for range 2000 {
				// The numbers have any length, and half are complemented.
				bits := new(big.Int).Lsh(new(big.Int).SetUint64(random.Uint64()), 64)
				bits.Add(bits, new(big.Int).SetUint64(random.Uint64())).Rsh(bits, 128-width+random.UintN(width+1))
				modulus := new(big.Int).Lsh(big.NewInt(1), width)
				if random.IntN(2) == 0 {
					bits.Not(bits).Add(bits, modulus)
				}
				row = table.AddHit(numbersHit(run, 0, bits.Uint64(), new(big.Int).Rsh(bits, 64).Uint64()))
				if signed && bits.Bit(int(width)-1) == 1 {
					bits.Sub(bits, modulus)
				}
				before := new(big.Int).Set(want)
				want.Add(want, bits)
				all = append(all, bits)
				if got := row.Sum.Int(); got.Cmp(want) != 0 {
					t.Fatalf("%d bits, signed %t: %v + %v is %v", width, signed, before, bits, got)
				}
				if got := row.Sum.Compare(&Sum{}); got != want.Sign() {
					t.Fatalf("%v compares with 0 as %d", want, got)
				}
			}
			var counted uint64
			for _, bucket := range row.Distribution.Buckets() {
				from, below := bucket.From(), bucket.Below()
				outside := func(n *big.Int) bool { return n.Cmp(from) < 0 || n.Cmp(below) >= 0 }
				if inside := slices.DeleteFunc(slices.Clone(all), outside); uint64(len(inside)) != bucket.Count {
					t.Errorf("from %v below %v: %d numbers, want %d", from, below, bucket.Count, len(inside))
				}
				counted += bucket.Count
			}
			if counted != uint64(len(all)) {
				t.Errorf("%d bits, signed %t: the buckets hold %d of %d numbers", width, signed, counted, len(all))
			}
		}
	}
}

func TestABareWordCountsOnlyWhereItsTypeCannotMatter(t *testing.T) {
	run := numbersRun(value.Value{Kind: value.Hex, Untyped: true, At: word(lowWord, false)})
	table := tableOf(t, run, Grouping{Sum: "n"}, 0)
	for _, n := range []uint64{5, math.MaxInt32, math.MaxUint32, math.MaxUint64} {
		table.AddHit(numbersHit(run, 0, n, 0))
	}
	if sum := table.Rows()[0].Sum; sum.Count != 2 || sum.Int().Int64() != 5+math.MaxInt32 {
		t.Errorf("%d numbers add up to %v", sum.Count, sum.Int())
	}
}

func TestWhatCannotBeAddedUpIsRefused(t *testing.T) {
	for _, c := range []struct {
		word string
		n    value.Value
		want string
	}{
		{"n", value.Value{Kind: value.Float}, "--sum takes an integer, and n is a floating-point number"},
		{"n", value.Value{Kind: value.String}, "--sum takes an integer, and n is a string"},
		{"n", value.Value{Kind: value.Missing, Reason: "optimised out"}, "--sum cannot read n: optimised out"},
		{"n", value.Value{Kind: value.Int, Raw: true},
			"--sum cannot tell the width and sign of the result; trace with its type, as in --ret long"},
		{"n", value.Value{Kind: value.Hex, Indirection: value.Reference},
			"--sum cannot read n: it is a reference, and only its address was saved"},
		{"m", value.Value{}, `these events have no value "m"; --sum takes key, n`},
		{"pid", value.Value{},
			"--sum takes an integer value, and pid is a key for --by; for a value of that name, write args.pid"},
	} {
		if _, err := NewAmount(numbersRun(c.n), "--sum", c.word); fmt.Sprint(err) != c.want {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestSplitKeys(t *testing.T) {
	for list, want := range map[string][]string{
		"comm":                    {"comm"},
		"req->id, caller":         {"req->id", "caller"},
		"limits<int, 2>::most,fd": {"limits<int, 2>::most", "fd"},
		"a,":                      {"a", ""},
	} {
		if got := SplitKeys(list); !slices.Equal(got, want) {
			t.Errorf("%q splits into %q", list, got)
		}
	}
}

// Each row of a full table is exact or says what it may lack, and the row for the rest hides no more than it says.
func TestAFullTableKeepsItsPromises(t *testing.T) {
	const lateKey, events = 1 << 40, 5000
	run := numbersRun(value.Value{Kind: value.Int, At: word(lowWord, true)})
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		maxKeys := 32 + random.IntN(64)
		table := tableOf(t, run, Grouping{By: []string{"key"}, Sum: "n", Hist: "n"}, maxKeys)
		keys := rand.NewZipf(random, 1.1, 20, 3000)
		truth := map[uint64]Bound{}
		var total uint64
		for i := range events {
			key, n := keys.Uint64(), random.Uint64N(100)
			if i > events*3/4 && i%2 == 0 {
				key = lateKey
			}
			table.AddHit(numbersHit(run, key, n, 0))
			truth[key] = truth[key].plus(Bound{Events: 1, Weight: n})
			total += n
		}

		var rest Bound
		all := Row[uint64]{Distribution: new(Distribution)}
		for _, row := range table.Rows() {
			all.Merge(row)
			if row.Other {
				rest = row.Hidden
				continue
			}
			key := partsOf(row.Key)[0].Number
			shown, want := Bound{Events: row.Counts.All(), Weight: row.Sum.Int().Uint64()}, truth[key]
			most := shown.plus(row.Hidden)
			if shown.orMore(want) != want || most.orMore(want) != most {
				t.Fatalf("seed %d: key %d has %+v and may lack %+v, but came to %+v", seed, key, shown, row.Hidden, want)
			}
			delete(truth, key)
		}
		for key, hidden := range truth {
			if rest.orMore(hidden) != rest || key == lateKey {
				t.Fatalf("seed %d: key %d with %+v has no row, and the rest admit to %+v", seed, key, hidden, rest)
			}
		}
		if all.Counts.All() != events || all.Sum.Int().Uint64() != total || all.Distribution.Sum != all.Sum {
			t.Fatalf("seed %d: the rows add up to %d events and %v, want %d", seed, all.Counts.All(), all.Sum.Int(), total)
		}
		if rows := len(table.Rows()); rows > maxKeys+1 || table.Evictions() == 0 {
			t.Fatalf("seed %d: %d rows after %d evictions, with room for %d", seed, rows, table.Evictions(), maxKeys)
		}
	}
}

func TestFewNewKeysAreTakenForEvictedOnes(t *testing.T) {
	const evicted, tried = 1_000_000, 20_000
	set, key, mistaken := new(keySet), make([]byte, 13), 0
	for n := range uint64(evicted + tried) {
		binary.LittleEndian.PutUint64(key[5:], n)
		if n < evicted {
			set.add(key)
		} else if set.mayHave(key) {
			mistaken++
		}
	}
	if mistaken > tried/200 {
		t.Errorf("%d of %d new keys are taken for old ones", mistaken, tried)
	}
}

func TestMergedRowsEqualOneThatHadAllTheCalls(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 1))
		query := queryBy(t)
		query.Slowest = 3
		whole, halves := NewTable(run, query), [...]*Table[uint64]{NewTable(run, query), NewTable(run, query)}
		for id := range uint64(100) {
			// No two durations are equal, so the order of the slowest is settled.
			call := returned(hitAt(enterF, ""), "", time.Duration(random.Uint64N(1<<random.UintN(30))*100+id))
			call.ID = id
			if id%10 == 9 {
				call = ended(&call.Entry, calls.Untimed)
			}
			whole.AddCall(call)
			halves[id%2].AddCall(call)
		}
		merged := halves[0].Rows()[0]
		merged.Merge(halves[1].Rows()[0])
		if !reflect.DeepEqual(merged, whole.Rows()[0]) {
			t.Fatalf("seed %d: got %+v, want %+v", seed, merged, whole.Rows()[0])
		}
	}
}

func TestMergeCoversEveryCount(t *testing.T) {
	var full, merged Counts
	for _, field := range reflect.ValueOf(&full).Elem().Fields() {
		field.SetUint(1)
	}
	merged.merge(&full)
	if merged != full {
		t.Errorf("got %+v", merged)
	}
}

// An operation is one hit, which is grouped by its thread and an integer, and whose other integer is added up.
func BenchmarkTwoKeysAndASum(b *testing.B) {
	const threads, maxKeys = 8, 1 << 16
	for _, keys := range []int{1 << 10, 1 << 20} { // the second keeps the table full
		b.Run(fmt.Sprint(keys, "-keys"), func(b *testing.B) {
			run := numbersRun(value.Value{Kind: value.Int, At: word(lowWord, true)})
			table := tableOf(b, run, Grouping{By: []string{"tid", "key"}, Sum: "n"}, maxKeys)
			hit, next := numbersHit(run, 0, 4096, 0), 0
			for b.Loop() {
				next = (next + 1) % keys
				hit.Tid = next % threads
				binary.LittleEndian.PutUint64(hit.Slots.Data, uint64(next/threads))
				table.AddHit(hit)
			}
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "events/s")
		})
	}
}
