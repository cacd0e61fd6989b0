package heap

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/test/modeltest"
)

// The probes of the test's allocator. One exit serves all its functions.
const (
	malloc = iota
	calloc
	realloc
	posixMemalign
	xallocx
	free
	store
	exit
)

var valuesOfProbe = [][]string{
	malloc: {model.HeapSize}, calloc: {model.HeapCount, model.HeapSize}, realloc: {model.HeapBlock, model.HeapSize},
	posixMemalign: {model.HeapOut, model.HeapSize}, xallocx: {model.HeapResized, model.HeapSize},
	free: {model.HeapBlock}, store: {model.HeapTo, model.HeapStored}, exit: {"ret"},
}

// rig feeds a ledger through a real pairer. Thread t is in process t/100*100, and each event takes a nanosecond.
type rig struct {
	*Output
	table  *model.Table
	pairer *calls.Pairer
	now    uint64
	tid    int
	depths map[int]uint64
	stacks map[string]*model.Stack
}

func newRig(options Options) *rig {
	table := &model.Table{Heap: true, Calls: true, Funcs: []model.Func{{Name: "f", Path: "/lib/libc.so"}}}
	for id, names := range valuesOfProbe {
		probe := model.Probe{Role: model.RoleEntry, SP: "sp"}
		switch id {
		case free, store:
			probe.Role = model.RoleHit
		case exit:
			probe.Role = model.RoleExit
		}
		for i, name := range names {
			v, _ := value.OfKernelType(name, "u64", i)
			probe.Values = append(probe.Values, v)
		}
		table.Probes = append(table.Probes, probe)
	}
	r := &rig{Output: NewOutput(options), table: table, tid: 100, depths: map[int]uint64{}, stacks: map[string]*model.Stack{}}
	_ = r.Begin(table, progress{r: r})
	r.pairer = calls.NewPairer(table, nil, r.Output, calls.Options{Starter: r.Output})
	return r
}

// progress has only the answers that an output of a ledger asks for.
type progress struct {
	pipeline.Progress
	r *rig
}

func (progress) Start() uint64          { return 0 }
func (p progress) Totals() calls.Totals { return calls.Totals{End: model.End{Time: p.r.now}} }

func (r *rig) hit(probe int, stack *model.Stack, words ...uint64) {
	r.now++
	hit := &model.Hit{
		Probe: &r.table.Probes[probe], ProbeID: probe, Time: r.now, Stack: stack,
		RawTid: r.tid, Tid: r.tid, Pid: r.tid / 100 * 100, Position: 1000 - r.depths[r.tid],
		Slots: value.Slots{At: []int{0, 8}, Order: binary.LittleEndian},
	}
	for _, word := range words {
		hit.Slots.Data = binary.LittleEndian.AppendUint64(hit.Slots.Data, word)
	}
	_ = r.pairer.Hit(hit)
}

func (r *rig) enter(from string, probe int, args ...uint64) {
	if r.stacks[from] == nil {
		r.stacks[from] = modeltest.Unwound(model.StackWhole, from)
	}
	r.depths[r.tid]++
	r.hit(probe, r.stacks[from], args...)
}

func (r *rig) leave(result uint64) {
	r.hit(exit, nil, result)
	r.depths[r.tid]--
}

func (r *rig) malloc(from string, size, address uint64) {
	r.enter(from, malloc, size)
	r.leave(address)
}

func (r *rig) free(address uint64) { r.hit(free, nil, address) }

func (r *rig) news(kind model.ProcessEventKind, tid int) {
	r.now++
	_ = r.Process(model.ProcessEvent{Kind: kind, Time: r.now, Pid: tid / 100 * 100, RawTid: tid})
}

func (r *rig) lose() { _ = r.pairer.Lost(model.Loss{Time: r.now, Count: 1}) }

// rowsOf spells each row as FUNCTION=BYTES/BLOCKS.
func rowsOf(s *Snapshot) string {
	var rows []string
	for _, row := range s.Rows {
		name := string(row.Stack.Status())
		if frames := row.Stack.Frames(); len(frames) > 0 {
			name = frames[0].Func
		}
		rows = append(rows, fmt.Sprintf("%s=%d/%d", name, row.Bytes, row.Count))
	}
	return strings.Join(rows, " ")
}

func TestLedger(t *testing.T) {
	for _, test := range []struct {
		name  string
		older time.Duration
		run   func(*rig)
		// says is part of the total or a warning. Without it, there must be no warning.
		rows, says string
	}{
		{name: "most bytes first", rows: "b=30/1 a=20/2", run: func(r *rig) {
			r.malloc("a", 10, 1)
			r.malloc("a", 10, 2)
			r.malloc("failed", 99, 0)
			r.malloc("freed", 99, 3)
			r.free(3)
			r.free(77)
			r.enter("b", calloc, 5, 6)
			r.leave(4)
		}},
		{name: "another thread gets the old block while realloc runs", rows: "moved=50/1 other=7/1", run: func(r *rig) {
			r.malloc("a", 10, 1)
			r.enter("moved", realloc, 1, 50)
			r.tid = 101
			r.malloc("other", 7, 1)
			r.tid = 100
			r.leave(2)
		}},
		{name: "realloc fails, or frees", rows: "kept=10/1", run: func(r *rig) {
			r.malloc("kept", 10, 1)
			r.enter("x", realloc, 1, 1<<60)
			r.leave(0)
			r.malloc("freed", 10, 2)
			r.enter("x", realloc, 2, 0)
			r.leave(0)
		}},
		{name: "a nested call counts once", rows: "outer=8/1", says: "2 allocations", run: func(r *rig) {
			for _, address := range []uint64{1000, 2000} {
				r.enter("outer", malloc, 8)
				r.malloc("inner", 72, address)
				r.leave(address + 64)
			}
			r.free(2064)
		}},
		{name: "an unrelated block inside a call stays", rows: "handler=9/1 outer=8/1", run: func(r *rig) {
			r.enter("outer", malloc, 8)
			r.malloc("handler", 9, 1000)
			r.leave(2000)
		}},
		{name: "posix_memalign", rows: "a=33/1", says: "could not be read in 1 allocation", run: func(r *rig) {
			r.enter("a", posixMemalign, 500, 33)
			r.hit(store, nil, 500, 64)
			r.hit(store, nil, 600, 128)
			r.leave(1 << 32) // only an int is returned
			r.free(128)
			r.enter("failed", posixMemalign, 500, 33)
			r.leave(12)
			r.enter("unseen", posixMemalign, 500, 33)
			r.leave(0)
		}},
		{name: "xallocx", rows: "a=15/1", run: func(r *rig) {
			r.malloc("a", 10, 1)
			r.enter("x", xallocx, 1, 15)
			r.leave(16)
			r.enter("x", xallocx, 1, 99)
			r.leave(16)
		}},
		{name: "a loss", rows: "after=5/1", says: "30 bytes in 2 blocks from before a loss", run: func(r *rig) {
			r.tid = 200
			r.malloc("exited", 20, 1)
			r.news(model.Exit, 200)
			r.news(model.Fork, 200)
			r.tid = 100
			r.malloc("before", 10, 1)
			r.malloc("moving", 10, 2)
			r.enter("x", realloc, 2, 99)
			r.lose()
			r.leave(0)
			r.malloc("after", 5, 3)
		}},
		{name: "a child frees only its own copy", rows: "parent=10/1 child=3/1", run: func(r *rig) {
			r.malloc("parent", 10, 1)
			r.news(model.Fork, 200)
			r.tid = 200
			r.free(1)
			r.malloc("child", 3, 1)
		}},
		{name: "an exec ends a heap", says: "1 started program never called", run: func(r *rig) {
			r.malloc("a", 10, 1)
			r.news(model.Exec, 100)
		}},
		{name: "the dead are left out beside the living", rows: "parent=10/1", says: "Left out: 3 bytes", run: func(r *rig) {
			r.malloc("parent", 10, 1)
			r.tid = 200
			r.malloc("child", 3, 1)
			r.news(model.Exit, 200)
		}},
		{name: "a process outlives its main thread", rows: "b=3/1", says: "1 block outstanding\n", run: func(r *rig) {
			r.tid = 101
			r.malloc("b", 3, 1)
			r.news(model.Exit, 100)
		}},
		{name: "an id is used again", rows: "a=20/2", says: "outstanding at exit", run: func(r *rig) {
			for range 2 {
				r.news(model.Fork, 100)
				r.malloc("a", 10, 1)
				r.news(model.Exit, 100)
			}
		}},
		{name: "realloc keeps the age", older: 100, rows: "grown=20/1", says: "for 100ns or more", run: func(r *rig) {
			r.malloc("a", 10, 1)
			r.now += 100
			r.enter("grown", realloc, 1, 20)
			r.leave(2)
			r.malloc("young", 10, 3)
		}},
		{name: "the limit of blocks", rows: "a=12/2", says: "4 bytes in 1 block were not followed", run: func(r *rig) {
			r.ledger.maxBlocks = 2
			r.malloc("a", 1, 1)
			r.malloc("a", 2, 2)
			r.malloc("a", 4, 3)
			r.free(1)
			r.malloc("a", 10, 1)
		}},
		{name: "the limit of stacks", rows: "too many different stacks=2/1 a=1/1", run: func(r *rig) {
			r.ledger.origins.maxBytes = 1
			r.malloc("swept", 9, 1)
			r.free(1)
			r.malloc("a", 1, 1)
			r.malloc("b", 2, 2)
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := newRig(Options{Older: test.older})
			test.run(r)
			_ = r.End()
			s := r.Last()
			if got := rowsOf(s); got != test.rows {
				t.Errorf("the rows are %q, want %q", got, test.rows)
			}
			said := strings.Join(append([]string{s.Total(), s.Headline()}, s.Warnings()...), "\n")
			if !strings.Contains(said, test.says) || test.says == "" && len(s.Warnings()) > 0 {
				t.Errorf("it says %q, want %q", said, test.says)
			}
		})
	}
}

func TestIntervalsShowWhatWasHeldAtTheirEnds(t *testing.T) {
	var got []string
	r := newRig(Options{Interval: 100, Show: func(s *Snapshot) error {
		got = append(got, fmt.Sprint(s.Time, " ", rowsOf(s)))
		return nil
	}})
	r.malloc("a", 10, 1)
	r.now = 150
	r.free(1)
	r.malloc("b", 5, 1)
	r.now = 420 // a loss is known only now, and may have begun before the intervals ended
	r.lose()
	_ = r.Idle(r.now)
	_ = r.End()
	if want := []string{"100 a=10/1", "400 ", "420 "}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// Threads take turns at random, and their allocator hands a free address out again at the first chance.
func TestNoFreedBlockIsShown(t *testing.T) {
	for seed := range uint64(40) {
		random, r := rand.New(rand.NewPCG(seed, 0)), newRig(Options{})
		loses := seed%2 == 1
		const addresses = 16
		taken, owned, returning := map[uint64]bool{}, map[uint64]bool{}, map[int]uint64{}
		for range 500 {
			r.tid = 100 + random.IntN(4)
			address := 1 + random.Uint64N(addresses)
			switch made := returning[r.tid]; {
			case made != 0:
				r.leave(made)
				owned[made], returning[r.tid] = true, 0
			case !taken[address]:
				old := 1 + random.Uint64N(addresses)
				if !owned[old] {
					old = 0
				}
				r.enter(fmt.Sprint(address), realloc, old, address)
				taken[old], owned[old], taken[address], returning[r.tid] = false, false, true, address
			case owned[address]:
				taken[address], owned[address] = false, false
				if loses && random.IntN(20) == 0 {
					r.lose()
				} else {
					r.free(address)
				}
			}
		}
		_ = r.End()
		for _, row := range r.Last().Rows { // a block's size is its address
			if row.Count != 1 || !owned[row.Bytes] {
				t.Fatalf("seed %d: %v is shown, but the program has %v", seed, row.Amount, owned)
			}
			delete(owned, row.Bytes)
		}
		for address, held := range owned {
			if held && !loses {
				t.Fatalf("seed %d: block %d is missing", seed, address)
			}
		}
	}
}
