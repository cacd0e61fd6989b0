package calls_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/model"
	. "github.com/uprobe/uprobe/internal/test/modeltest"
)

// run feeds probes to a pipeline, a nanosecond apart.
type run struct {
	testing.TB
	*pipeline.Pipeline
	table  *model.Table
	now    uint64
	record model.Record
	// probe holds what the next probes have in common.
	probe  Fetched
	log    []string
	onCall func(*calls.Call)
}

func start(t testing.TB, table *model.Table) *run {
	r := &run{TB: t, table: table, probe: Fetched{Tid: 100}}
	var err error
	if r.Pipeline, err = pipeline.New(table, Names{}, logger{run: r}, 0); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *run) fire(site int, sp uint64, n int64) {
	r.now++
	p := r.probe
	p.Time, p.Probe, p.SP, p.N = r.now, site, sp, n
	p.Fill(&r.record)
	if err := r.Record(&r.record); err != nil {
		r.Fatal(err)
	}
}

func (r *run) enter(fn int, sp uint64, n int64) { r.fire(2*fn, sp, n) }
func (r *run) exit(fn int, sp uint64, n int64)  { r.fire(2*fn+1, sp, n) }

func (r *run) name(hit *model.Hit) string {
	return r.table.Funcs[hit.Probe.Func].Name + string(hit.Probe.Values[0].AppendText(nil, &hit.Slots))
}

// logger is the output that writes the run's log.
type logger struct {
	pipeline.Discard
	run *run
}

func (logger) Needs() model.Needs { return model.Needs{Calls: true, LoneExits: true, Stacks: true} }

func (l logger) Hit(hit *model.Hit, _ *calls.Call) error {
	r := l.run
	r.log = append(r.log, "?"+r.name(hit))
	return nil
}

func (l logger) Call(c *calls.Call) error {
	r := l.run
	if r.onCall != nil {
		r.onCall(c)
		return nil
	}
	path := r.name(&c.Entry)
	for outer := c.Parent(); outer != nil; outer = outer.Parent() {
		path = r.name(&outer.Entry) + "/" + path
	}
	if c.Outcome == calls.Returned {
		r.log = append(r.log, path+"="+r.name(c.Exit))
	} else {
		r.log = append(r.log, path+":"+c.Outcome.String())
	}
	return nil
}

func (l logger) Lost(model.Loss) error {
	l.run.log = append(l.run.log, "lost")
	return nil
}

func (r *run) close() calls.Totals {
	if err := r.Close(model.End{}); err != nil {
		r.Fatal(err)
	}
	return r.Totals()
}

func (r *run) want(log string) {
	r.Helper()
	r.close()
	if got := strings.Join(r.log, " "); got != log {
		r.Errorf("got  %s\nwant %s", got, log)
	}
}

const f, g, h = 0, 1, 2

func ownExits() *model.Table { return Pairs("f", "g", "h") }

func kernelReturns() *model.Table {
	table := ownExits()
	for i := 1; i < len(table.Probes); i += 2 {
		table.Probes[i].KernelReturn, table.Probes[i].StackShift = true, -8
	}
	return table
}

func TestRecursionCountsTimeOnce(t *testing.T) {
	r := start(t, ownExits())
	var own, self, n int64
	r.onCall = func(c *calls.Call) {
		if r.name(&c.Entry) != r.name(c.Exit) || c.Depth != int(999-n) {
			t.Fatalf("%s ended with %s at depth %d", r.name(&c.Entry), r.name(c.Exit), c.Depth)
		}
		if c.Entry.Probe.Func == f {
			own += int64(c.Own)
		}
		self += int64(c.Self)
		n++
	}
	for i := range 1000 {
		r.enter(i%2, uint64(1e6-16*i), int64(i))
	}
	for i := 999; i >= 0; i-- {
		r.exit(i%2, uint64(1e6-16*i), int64(i))
	}
	if own != 1999 || self != 1999 || n != 1000 {
		t.Errorf("own %d, self %d, %d calls", own, self, n)
	}
}

func TestRecursionInsideACallThatNeverReturns(t *testing.T) {
	r := start(t, ownExits())
	var own int64
	r.onCall = func(c *calls.Call) { own += int64(c.Own) }
	r.enter(f, 900, 1)
	r.enter(f, 800, 2)
	r.enter(f, 700, 3)
	r.exit(f, 700, 3)
	r.exit(f, 900, 1)
	if r.close(); own != 4 {
		t.Errorf("total %d, want the outermost call's 4", own)
	}
}

func TestTailCallUnderKernelReturns(t *testing.T) {
	r := start(t, kernelReturns())
	r.probe.Caller = 0x401234
	r.enter(f, 900, 1)
	r.probe.Caller = 0x7fffffffe000
	r.enter(g, 900, 2)
	r.enter(f, 900, 3)
	r.exit(f, 908, 3)
	r.exit(g, 908, 2)
	r.exit(f, 908, 1)
	r.want("f1/g2/f3=f3 f1/g2=g2 f1=f1")
}

func TestLongjmpLoopIsNoTailCall(t *testing.T) {
	r := start(t, kernelReturns())
	r.probe.Caller = 0x401234
	r.enter(f, 900, 1)
	r.enter(f, 900, 2)
	r.probe.Caller = 0x401250
	r.enter(g, 900, 3)
	r.exit(g, 908, 3)
	r.want("f1:unwound f2:unwound g3=g3")
}

func TestCalleePopsItsArguments(t *testing.T) {
	table := kernelReturns()
	table.Probes[1].WordSize = 4
	r := start(t, table)
	r.enter(f, 900, 1)
	r.enter(f, 868, 2)
	r.exit(f, 880, 2)
	r.exit(f, 912, 1)
	r.want("f1/f2=f2 f1=f1")
}

func TestException(t *testing.T) {
	r := start(t, ownExits())
	for i := range int64(2) {
		r.enter(f, 900, i)
		r.enter(g, 800, i)
		r.enter(h, 700, i)
		r.exit(f, 900, i)
	}
	r.want("f0=f0 g0:unwound h0:unwound f1=f1 g1/h1:no_return g1:no_return")
}

func TestCoroutines(t *testing.T) {
	r := start(t, ownExits())
	r.enter(f, 5000, 1)
	r.enter(g, 4900, 1)
	r.enter(f, 9000, 2)
	r.enter(g, 8900, 2)
	r.exit(g, 4900, 1)
	r.enter(h, 4900, 1)
	r.exit(g, 8900, 2)
	r.exit(f, 9000, 2)
	r.exit(h, 4900, 1)
	r.exit(f, 5000, 1)
	r.want("f1/g1=g1 f2/g2=g2 f2=f2 f1/h1=h1 f1=f1")
}

func TestGoroutineMovesAndPanics(t *testing.T) {
	table := ownExits()
	for i := range table.Probes {
		table.Probes[i].Goroutine, table.Probes[i].StackTop = "g", "top"
	}
	r := start(t, table)
	r.probe = Fetched{Tid: 101, Goroutine: 7, StackTop: 1000}
	r.enter(f, 900, 1)
	r.probe = Fetched{Tid: 201, Goroutine: 7, StackTop: 1000} // another process
	r.enter(f, 900, 2)
	r.probe = Fetched{Tid: 102, Goroutine: 7, StackTop: 5000}
	r.enter(g, 4800, 1)
	r.exit(f, 4900, 1)
	r.want("f1/g1:unwound f1=f1 f2:no_return")
}

func TestGoroutineOnAThreadOfUnknownProcess(t *testing.T) {
	table := ownExits()
	for i := range table.Probes {
		table.Probes[i].Goroutine = "g"
	}
	const unknown, known = 1, 101
	r := start(t, table)
	r.probe = Fetched{Tid: unknown, Goroutine: 7}
	r.enter(f, 900, 1)
	r.probe.Tid = known
	r.enter(g, 800, 1)
	r.probe.Tid = unknown
	r.exit(g, 800, 1)
	r.probe.Tid = known
	r.exit(f, 900, 1)
	r.want("f1/g1=g1 f1=f1")
}

func TestExitsWithoutEntries(t *testing.T) {
	r := start(t, ownExits())
	r.exit(g, 800, 0)
	r.enter(f, 900, 1)
	r.probe.Tid = 200 // the child of a fork
	r.exit(f, 900, 0)
	r.probe.Tid = 100
	r.exit(f, 900, 1)
	r.want("?g0 ?f0 f1=f1")
}

func TestFilters(t *testing.T) {
	table := ownExits()
	table.Filtered, table.Probes[0].Filter, table.Probes[3].Filter = true, Above(0), Above(0)
	r := start(t, table)
	r.enter(f, 900, 1)
	r.enter(f, 800, 0)
	r.enter(h, 700, 2)
	r.exit(h, 700, 2)
	r.exit(f, 800, 0)
	r.exit(f, 800, 5) // its entry stayed in the kernel
	r.enter(g, 800, 3)
	r.exit(g, 800, 0)
	r.enter(f, 900, 0) // after a longjmp
	r.exit(f, 900, 0)
	r.want("f1/h2=h2") // f1 is unwound, so it has no result to pass the filter with
}

func TestNeverPairsAcrossALoss(t *testing.T) {
	r := start(t, ownExits())
	r.enter(f, 900, 1)
	if err := r.Record(&model.Record{Time: r.now, CPU: 3, Lost: 2}); err != nil {
		t.Fatal(err)
	}
	r.exit(f, 900, 2)
	r.want("f1:events_lost lost ?f2")
}

func TestWithoutStackPointers(t *testing.T) {
	table := kernelReturns()
	for i := range table.Probes {
		table.Probes[i].SP = ""
	}
	r := start(t, table)
	r.enter(f, 0, 1)
	r.enter(f, 0, 2)
	r.enter(g, 0, 3)
	r.exit(h, 0, 0)
	r.exit(f, 0, 2)
	r.exit(f, 0, 1)
	r.want("?h0 f1/f2/g3:unwound f1/f2=f2 f1=f1")
}

func TestNamesTheKernelsLimit(t *testing.T) {
	r := start(t, kernelReturns())
	for i := range 100 {
		r.enter(f, uint64(1e6-16*i), 0)
	}
	r.enter(f, 1e6-16*70, 0)
	for i := 63; i >= 0; i-- {
		r.exit(f, uint64(1e6-16*i+8), 0)
	}
	totals := r.close()
	if totals.Calls[calls.TooDeep] != 37 || totals.Unfinished() != 37 || totals.Calls[calls.Returned] != 64 ||
		!slices.ContainsFunc(totals.Warnings(), func(line string) bool { return strings.Contains(line, "only 64 return probes") }) {
		t.Errorf("%+v: %q", totals, totals.Warnings())
	}
}

func TestMemoryIsFlatUnderChurn(t *testing.T) {
	r := start(t, ownExits())
	var outermost calls.Outcome
	r.onCall = func(c *calls.Call) {
		if c.ID == 1 {
			outermost = c.Outcome
		}
	}
	const threads = 300_000
	r.enter(h, 1000, 0)
	for i := range threads {
		r.probe.Tid = 1000 + i
		r.enter(f, 900, 0)
		if i%2 == 0 { // the others die in the call
			r.exit(f, 900, 0)
		}
		if r.probe.Tid = 100; i%1000 == 0 {
			r.enter(g, 900, 0)
			r.exit(g, 900, 0)
		}
	}
	r.exit(h, 1000, 0)
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	totals := r.close()
	if memory.HeapAlloc > 40<<20 || totals.Unfinished() != threads/2 || totals.Calls[calls.Running] > calls.MaxOpen || outermost != calls.Returned {
		t.Error(fmt.Sprint(memory.HeapAlloc>>20, " MB"), totals, outermost)
	}
}

func TestRestoresStacksUnderKernelReturns(t *testing.T) {
	const trampoline = 0x7fffffffe000
	table := kernelReturns()
	table.Stacks, table.Formats = true, append(table.Formats, StackFormat())
	r := start(t, table)
	var stack string
	r.onCall = func(c *calls.Call) {
		if c.Entry.Probe.Func == h {
			stack = fmt.Sprint(c.Entry.Stack.Frames())
		}
	}
	r.probe.Caller = 0x111
	r.enter(f, 900, 1)
	r.probe.Caller = 0x222
	r.enter(g, 800, 2)
	r.probe.Caller = 0x333
	r.enter(h, 700, 3)
	if err := r.Record(Stack(r.now, 100, 0x444, trampoline, trampoline, 0x555)); err != nil {
		t.Fatal(err)
	}
	if r.close(); stack != "[h 0x333 0x222 0x111 0x555]" {
		t.Error(stack)
	}
}
