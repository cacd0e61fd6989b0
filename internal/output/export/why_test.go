package export

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/analyze/why"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/test/modeltest"
	"github.com/uprobe/uprobe/internal/test/testkit"
	"github.com/uprobe/uprobe/internal/test/testkit/testenv"
	"github.com/uprobe/uprobe/internal/text"
)

// change takes microseconds.
func (s *script) change(micros uint64, tid int, c model.StateChange) {
	c.Time, c.Pid, c.Tid = micros*1000, 100, tid
	s.records = append(s.records, &model.Record{Time: c.Time, Change: &c})
}

func explainable(funcs ...string) *script {
	s := &script{table: modeltest.Pairs(funcs...), why: true}
	s.table.States = model.Wakeups
	s.change(0, 100, model.StateChange{Kind: model.Watched})
	return s
}

// heldUp has a quick call, one of 10 ms that waits for a lock and then for a CPU, and one that hangs for 10 ms.
// The word names a function, a waker and a rival.
func heldUp(word string) *script {
	stack := func(inner string) *model.Stack {
		return model.NewStack([]model.Frame{{Func: inner}, {Func: "handle", File: "/src/app.c", Line: 7}, {Func: "main"}}, model.StackWhole)
	}
	s := explainable("handle")
	s.min = time.Millisecond
	s.enter(100, 100, 0, 0, 1)
	s.exit(200, 100, 0, 0, 0)
	s.enter(1000, 100, 0, 0, 2)
	s.change(1500, 100, model.StateChange{Kind: model.Sampled, Stack: stack("parse")})
	s.change(2000, 100, model.StateChange{Kind: model.Blocked, Stack: stack(word), Reason: model.OnLock})
	s.change(8000, 100, model.StateChange{Kind: model.Woken, Waker: model.Task{Tid: 101, Comm: word}, WakerStack: stack("unlock")})
	s.change(10_000, 100, model.StateChange{Kind: model.Ran, Delays: []model.Delay{
		{Duration: 2 * time.Millisecond, Rival: model.Task{Tid: 9, Comm: word}},
	}})
	s.exit(11_000, 100, 0, 0, 5)
	s.enter(20_000, 100, 0, 0, 3)
	s.change(20_000, 100, model.StateChange{Kind: model.Blocked, Stack: stack("read"), Reason: model.OnPipe})
	s.add(probe{Time: 30_000_000, Tid: 101, Probe: 1})
	return s
}

func TestWallClockGraphEndsEachPathWithItsState(t *testing.T) {
	content, stderr := heldUp("gc").export(t, Folded)
	wantEqual(t, content, `handle;[waiting for a CPU that gc had] 2000000
handle;gc;[blocked on a lock];[woken by gc] 6000000
handle;parse;[on CPU] 2000000
handle;read;[blocked on a pipe] 10000000
`)
	wantText(t, stderr, "the graph is of 2 slow calls, 20.0ms in all")

	keyed := heldUp("gc")
	keyed.grouping.By, keyed.table.States = []string{"n"}, model.Switches
	content, stderr = keyed.export(t, Folded)
	wantText(t, content, "n=2;handle;parse;[on CPU] 2000000\n", "n=3;handle;read;[blocked on a pipe, or waking] 10000000\n")
	wantText(t, stderr, "Wake-ups were not traced")

	woken := explainable("handle")
	woken.enter(100, 100, 0, 0, 1)
	woken.change(200, 100, model.StateChange{Kind: model.Blocked})
	woken.change(300, 100, model.StateChange{Kind: model.Woken, Waker: model.Task{Comm: model.GoroutineComm, Goroutine: 0xa0}})
	woken.exit(400, 100, 0, 0, 0)
	content, _ = woken.export(t, Folded)
	wantText(t, content, "[woken by a goroutine]")
}

func TestExportsWithoutWakeupsUseTheWordsOfTheText(t *testing.T) {
	for _, format := range []Format{Folded, Chrome, HTML} {
		s := explainable("handle")
		s.table.States = model.Switches
		s.enter(100, 100, 0, 0, 1)
		s.change(200, 100, model.StateChange{Kind: model.Preempted})
		s.change(300, 100, model.StateChange{Kind: model.Ran})
		s.change(400, 100, model.StateChange{Kind: model.Blocked})
		s.change(500, 100, model.StateChange{Kind: model.Ran})
		s.change(600, 100, model.StateChange{Kind: model.Blocked})
		s.change(700, 100, model.StateChange{Kind: model.ChangesLost, Until: 750_000})
		s.exit(800, 100, 0, 0, 0)
		content, _ := s.export(t, format)
		wantText(t, content, "preempted", "blocked or waking")
		for _, wrong := range []string{"waiting for a CPU", "[blocked]", `"name":"blocked"`, `"words":"blocked"`} {
			if strings.Contains(content, wrong) {
				t.Errorf("%v says %s", format, wrong)
			}
		}
	}
}

func TestPprofHasASampleTypeForEachState(t *testing.T) {
	file := heldUp("gc").file(t, Pprof)
	for kind, total := range map[string]string{"wall": "20ms", "cpu": "2ms", "runnable": "2ms", "blocked": "16ms"} {
		wantText(t, consume(t, "go", "tool", "pprof", "-top", "-sample_index="+kind, file), "of "+total+" total")
	}
}

func TestChromeShowsStatesUnderEachCall(t *testing.T) {
	s := heldUp("gc")
	s.min = 0
	wantText(t, s.traceLines(t), `X 100/100 100+100 handle {"n":1,"return":0}
X 100/100 100.001+99.998 on CPU {"state":"cpu"}
X 100/100 1000+10000 handle {"n":2,"return":5}
X 100/100 1000.001+499.998 on CPU {"state":"cpu","stack":"parse <- handle"}
X 100/100 1500.001+499.998 on CPU {"state":"cpu"}
X 100/100 2000.001+5999.998 blocked on a lock {"state":"blocked","stack":"gc <- handle","end":"woken by gc[101]",`+
		`"waker's stack":"unlock <- handle <- main"}
X 100/100 8000.001+1999.998 waiting for a CPU that gc[9] had {"state":"runnable","stack":"gc <- handle"}
X 100/100 10000.001+999.998 on CPU {"state":"cpu"}
`, "20000+10000 handle (unfinished)", "20000.001+9999.998 blocked on a pipe")
}

// stateTime adds up the slices of states, with the nanosecond that each gives up at either end.
func stateTime(t *testing.T, events []traceEvent) (sum time.Duration) {
	t.Helper()
	events = slices.DeleteFunc(events, func(e traceEvent) bool { return !strings.HasPrefix(string(e.Args), `{"state":`) })
	for i, e := range events {
		sum += time.Duration(e.Dur*1000+0.5) + 2
		for _, other := range events[:i] {
			if other.Tid == e.Tid && other.Ts < e.Ts+e.Dur && e.Ts < other.Ts+other.Dur {
				t.Fatalf("%v is in two states: %v", e, other)
			}
		}
	}
	return sum
}

func TestChromeShowsEachMomentOfNestedCallsOnce(t *testing.T) {
	for _, least := range []time.Duration{0, 500 * time.Microsecond} {
		s := explainable("outer", "inner")
		s.min, s.table.Selection.Min = least, least
		s.enter(1000, 100, 0, 0, 1)
		s.enter(1100, 100, 1, 1, 2)
		s.exit(1200, 100, 1, 1, 0)
		s.enter(1300, 100, 1, 1, 3)
		s.change(1400, 100, model.StateChange{Kind: model.Blocked})
		s.change(1900, 100, model.StateChange{Kind: model.Ran})
		s.exit(2000, 100, 1, 1, 0)
		s.exit(3000, 100, 0, 0, 0)
		wantEqual(t, stateTime(t, s.traceEvents(t)).String(), "2ms")
	}
}

// chaosWithStates has changes of state in any order between the hits.
func chaosWithStates(seed uint64) *script {
	kinds := []model.ChangeKind{model.Ran, model.Sampled, model.Preempted, model.Blocked, model.Woken}
	s, random := chaos(seed, 200), rand.New(rand.NewPCG(seed, 1))
	s.why, s.table.States = true, model.Wakeups
	hits := s.records
	s.records = nil
	for _, hit := range hits {
		change := model.StateChange{Kind: kinds[random.IntN(len(kinds))], Time: hit.Time + 600, Tid: 100 + random.IntN(2)}
		s.records = append(s.records, hit, &model.Record{Time: change.Time, Change: &change})
	}
	return s
}

func TestChromeStatesNestWhateverTheThreadDoes(t *testing.T) {
	for seed := range uint64(50) {
		if stateTime(t, chaosWithStates(seed).traceEvents(t)) == 0 {
			t.Fatalf("seed %d has no states", seed)
		}
	}
}

func TestSpeedscopePutsStatesUnderTheirCalls(t *testing.T) {
	testkit.NeedFile(t, testenv.CacheDir("speedscope", "index.html"))
	b := startBrowser(t)
	b.resize(200)
	b.open(testenv.CacheDir("speedscope", "index.html") + "#localProfilePath=" + save(t, "empty.js", ""))
	wantText(t, b.inSpeedscope(heldUp("gc"), Chrome),
		"( handle ( on CPU ) ( on CPU ) ( blocked on a lock ) ( waiting for a CPU that gc[9] had ) ( on CPU ) )")
	b.inSpeedscope(chaosWithStates(1), Chrome) // it warns of slices that do not nest, and a warning fails the test
}

// restless has one call that changes state more often than is kept.
func restless() *script {
	s := explainable("f")
	s.enter(10, 100, 0, 0, 1)
	for i := range uint64(why.MaxIntervals) {
		s.change(20+10*i, 100, model.StateChange{Kind: model.Blocked})
		s.change(25+10*i, 100, model.StateChange{Kind: model.Ran})
	}
	s.exit(10_000, 100, 0, 0, 0)
	return s
}

func TestChromeSaysWhenStatesAreLeftOut(t *testing.T) {
	_, stderr := restless().export(t, Chrome)
	wantText(t, stderr, "1 call changed state too often")
}

func TestChromeRemembersBoundedlyManyInnerCalls(t *testing.T) {
	e := New(bufio.NewWriter(io.Discard), Options{Format: Chrome, Why: true})
	s := explainable("outer", "inner")
	s.enter(1, 100, 0, 0, 0)
	sink, err := pipeline.New(s.table, s.names, e, 0)
	for i := uint64(0); err == nil && i < maxFilled+10; i++ {
		s.enter(2+2*i, 100, 1, 1, 0)
		s.exit(3+2*i, 100, 1, 1, 0)
		for _, record := range s.records {
			err = errors.Join(err, sink.Record(record))
		}
		s.records = s.records[:0]
	}
	if held := e.encoder.(*chromeWithStates).filledCount; err != nil || held != maxFilled {
		t.Fatal(held, err)
	}
	wantText(t, strings.Join(e.encoder.caveats(), "\n"), "lack states between those")
}

func TestStatesKeepTextInert(t *testing.T) {
	for _, format := range []Format{Chrome, Folded, HTML} {
		for _, word := range hostile {
			content, _ := heldUp(word).export(t, format)
			wantInert(t, content)
			if format == Folded {
				wantEqual(t, fmt.Sprint(strings.Count(content, "\n"), strings.Count(content, ";")), "4 8")
			}
		}
	}
}

func TestWhyPageInABrowser(t *testing.T) {
	b := startBrowser(t)
	b.resize(1200)
	b.open(heldUp("gc").file(t, HTML))
	wantEqual(t, b.textOf("tiles"), "Slow calls 2 of 3 Their time 20.0ms on CPU 10.0% waiting for a CPU 10.0% blocked 80.0% Lost events 0")
	wantEqual(t, b.frames(), "0 all 100|1 handle 100|2 read 50|3 [blocked on a pipe] 50|2 gc 30|3 [blocked on a lock] 30|"+
		"4 [woken by gc] 30|2 parse 10|3 [on CPU] 10|2 [waiting for a CPU that gc had] 10")
	const colours = `[...document.querySelectorAll(%q)].map((e) => getComputedStyle(e).backgroundColor)`
	swatches := strings.SplitAfter(b.eval(fmt.Sprintf(colours, "#tiles .swatch")+`.join("|")`), "|")
	for i, frame := range []string{"parse", "[waiting", "read"} {
		colour := strings.TrimSuffix(swatches[i], "|")
		wantEqual(t, b.eval(fmt.Sprintf(colours, `.frame[title^="`+frame+`"]`)), colour)
		if b.eval(fmt.Sprintf(colours, `.frame[title^="handle"]`)) == colour {
			t.Errorf("a frame with several states has the colour of %s", frame)
		}
	}
	b.click(`.frame[title^="handle"]`)
	wantText(t, b.textOf("detail"), "handle: 20.0ms (100.0%) = 2.00ms on CPU + 2.00ms waiting for a CPU + 16.0ms blocked")
	wantText(t, b.textOf("findings"), "handle: 2 of 3 calls took 1ms or more",
		"30.0% 6.00ms blocked on a lock, in 1 call at gc < handle (app.c:7) woken by gc[101] at unlock < handle (app.c:7) < main",
		"Mean of the others: 100µs = 100µs on CPU")
	wantText(t, b.textOf("timelines"), "10.0ms handle(n=2) = 5 app[100]", ">10.0ms handle(n=3) had not returned")
	wantEqual(t, b.eval(`[...document.querySelectorAll(".timeline:first-child .strip i")].map((part) =>
		part.className + " " + [part.offsetLeft, part.offsetWidth].map((n) => Math.round(100 * n / part.parentNode.offsetWidth)).join("+"))`),
		"cpu 0+5,cpu 5+5,blocked 10+60,runnable 70+20,cpu 90+10")
	b.click(".timeline summary")
	wantText(t, b.textOf("timelines"), "60.0% 6.00ms blocked on a lock at gc")

	keyed := heldUp("gc")
	keyed.grouping.By = []string{"n"}
	b.open(keyed.file(t, HTML))
	b.eval(`((which) => (which.value = 1, which.onchange()))(document.getElementById("which-finding"))`)
	wantText(t, b.textOf("verdict"), "handle, n 3: ")
	wantEqual(t, b.eval(`document.querySelectorAll(".timeline").length`), "1")

	b.open(restless().file(t, HTML))
	wantText(t, b.textOf("timelines"), "The gaps are states")
	quick := heldUp("gc")
	quick.min = time.Hour
	b.open(quick.file(t, HTML))
	wantText(t, b.eval("document.body.innerText"), "none of 2 calls took 1h0m0s or more")
	b.open(explainable("f").file(t, HTML))
	wantText(t, b.eval("document.body.innerText"), "No events")

	b.resize(360)
	word := strings.Join(hostile, "")
	b.open(heldUp(word).file(t, HTML))
	wantText(t, b.eval("causes.textContent"), "at "+text.Escape(word), "woken by "+text.Escape(word))
	wantEqual(t, b.eval(`[window.hacked, document.scripts.length, document.images.length, performance.getEntriesByType("resource").length]`), ",2,0,0")
	wantEqual(t, b.eval("document.documentElement.scrollWidth <= innerWidth"), "true")
}

func TestWhyPageNamesTheCallerOfManySmallCauses(t *testing.T) {
	s := explainable("handle")
	s.table.States = model.Switches
	s.enter(0, 100, 0, 0, 1)
	for i := range uint64(20) {
		frames := []model.Frame{{Func: fmt.Sprint("f", i)}, {Func: "hash"}, {Func: "handle"}}
		s.change(1000*(i+1), 100, model.StateChange{Kind: model.Sampled, Stack: model.NewStack(frames, model.StackWhole)})
	}
	s.change(20_000, 100, model.StateChange{Kind: model.Preempted})
	s.change(25_000, 100, model.StateChange{Kind: model.Ran})
	s.exit(25_000, 100, 0, 0, 0)
	content, _ := s.export(t, HTML)
	wantText(t, content, `"words":"on CPU (estimated from 20 samples), in 20 places","stack":"hash `, `"under":true`, `"words":"preempted"`)
}
