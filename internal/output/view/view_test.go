package view

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/model"
	. "github.com/uprobe/uprobe/internal/test/modeltest"
)

const (
	second = uint64(time.Second)
	begin  = 10 * second
)

var names = Names{1: "main", 2: "evil\x1b[2J"}

// show runs a view from 10 s to 12.5 s.
func show(t *testing.T, table *model.Table, options Options, records ...*model.Record) (string, Summary) {
	t.Helper()
	return showUpTo(t, 0, table, options, records...)
}

// showUpTo is show with a limit.
func showUpTo(t *testing.T, limit uint64, table *model.Table, options Options, records ...*model.Record) (string, Summary) {
	t.Helper()
	var out strings.Builder
	shown := New(bufio.NewWriter(&out), options)
	v, err := pipeline.New(table, names, shown, limit)
	if err != nil {
		t.Fatal(err)
	}
	err = v.Idle(begin)
	for _, record := range records {
		if err != nil && !errors.Is(err, model.ErrEnough) {
			t.Fatal(err)
		}
		err = v.Record(record)
	}
	if err := v.Close(model.End{Start: begin, Time: begin + 5*second/2}); err != nil {
		t.Fatal(err)
	}
	if options.JSON {
		for line := range strings.Lines(out.String()) {
			if !json.Valid([]byte(line)) {
				t.Errorf("not JSON: %s", line)
			}
		}
	}
	return out.String(), shown.Summary()
}

func same(t *testing.T, got, want string) {
	t.Helper()
	if want = strings.TrimPrefix(want, "\n"); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func at(us uint64, tid, site int, sp uint64, n int64) *model.Record {
	return Fetched{Time: begin + us*1000, Tid: tid, Probe: site, SP: sp, N: n, Caller: 0x1010}.Record()
}

// program has two threads, recursion, a longjmp out of eval, and a call that is still running.
func program() []*model.Record {
	return []*model.Record{
		at(0, 100, 0, 900, 1), at(10, 100, 2, 800, 2), at(15, 101, 2, 500, 9), at(20, 100, 2, 700, 3),
		at(30, 100, 3, 700, 30), at(35, 101, 3, 500, 90), at(50, 100, 3, 800, 20), at(60, 100, 2, 800, 4),
		at(1420, 100, 1, 900, -2), at(1500, 101, 0, 500, 5),
	}
}

func TestTraceOfCalls(t *testing.T) {
	got, summary := show(t, Pairs("parse", "eval"), Options{Kind: Trace}, program()...)
	same(t, got, `
10.000020 app[100] eval(n=3) = 30  10.0µs
10.000015 app[101] eval(n=9) = 90  20.0µs
10.000010 app[100] eval(n=2) = 20  40.0µs
10.000000 app[100] parse(n=1) = -2  1.42ms
10.001500 app[101] parse(n=5)  unfinished, no end seen in 2.50s
10.000060 app[100] eval(n=4)  unfinished
`)
	same(t, summary.Lines[0], "4 calls in 2.50s, 2 unfinished, none lost")
}

func TestTraceKeepsTracedTextHarmless(t *testing.T) {
	records := []*model.Record{
		Fetched{Time: begin, Tid: 7, Comm: "a\nb", S: "\x1b\"\xff", Caller: 0x2010}.Record(),
		{Time: begin + 1000, CPU: 1, Lost: 3}, {Time: begin + 2000, Lost: -1},
	}
	got, summary := show(t, Points("f"), Options{Kind: Trace, Caller: true}, records...)
	same(t, got, `
10.000000 a\nb[7] f(n=0, s="\x1b\"\xff")  <- evil\x1b[2J
10.000001 LOST 3 events on CPU 1
10.000002 LOST an unknown number of events on CPU 0
`)
	same(t, summary.Lines[0], "1 event in 2.50s, more than 3 lost")
	got, _ = show(t, Points("f"), Options{Kind: Trace, Caller: true, JSON: true}, records...)
	same(t, got, `
{"type":"hit","time_ns":10000000000,"cpu":0,"pid":null,"tid":7,"comm":"a\nb","event":"e","path":"/bin/app","func":"f","args":{"n":0,"s":"\u001b\"\\xff"},"arg_status":{},"caller":"evil\u001b[2J"}
{"type":"lost","time_ns":10000001000,"cpu":1,"count":3}
{"type":"lost","time_ns":10000002000,"cpu":0,"count":null}
`)
}

func TestTraceOfOddExits(t *testing.T) {
	table := Pairs("f", "g")
	table.Probes[1].Tail = true
	table.Probes[3].Values = append(table.Probes[3].Values, table.Probes[3].Values[0])
	table.Probes[3].Values[1].At.Offset = 500
	records := []*model.Record{at(0, 100, 0, 900, 1), at(1, 100, 1, 900, 7), at(2, 100, 3, 900, 8)}
	got, _ := show(t, table, Options{Kind: Trace}, records...)
	same(t, got, `
10.000000 app[100] f(n=1)  untimed (tail call)
10.000002 app[100] g(...) = (8, <not in the record>)  (entry not seen)
`)
	got, _ = show(t, table, Options{Kind: Trace, JSON: true}, records...)
	same(t, got, `
{"type":"call","time_ns":10000000000,"cpu":0,"pid":100,"tid":100,"comm":"app","event":"e","path":"/bin/app","func":"f","args":{"n":1},"arg_status":{"ret":"tail call"},"ret":null,"tail_call":true,"untimed":true,"duration_ns":null}
{"type":"return","time_ns":10000002000,"cpu":0,"pid":100,"tid":100,"comm":"app","event":"e","path":"/bin/app","func":"g","args":{},"arg_status":{"rets[1]":"not in the record"},"rets":[8,null]}
`)
}

func TestLimitIsExactInEveryView(t *testing.T) {
	for _, kind := range []Kind{Trace, Count, Latency, Graph} {
		got, summary := showUpTo(t, 2, Pairs("parse", "eval"), Options{Kind: kind, JSON: true}, program()...)
		if summary.Shown != 2 {
			t.Errorf("%s showed %d:\n%s", kind, summary.Shown, got)
		}
		if kind == Trace && strings.Count(got, "\n") != 2 {
			t.Errorf("want two lines of trace:\n%s", got)
		}
	}
}

func TestCount(t *testing.T) {
	for by, want := range map[string]string{
		"":       "COUNT  FUNCTION\n    4  eval\n    2  parse\n",
		"tid":    "COUNT  FUNCTION  TID\n    3  eval      100\n    1  eval      101\n    1  parse     100\n    1  parse     101\n",
		"caller": "COUNT  FUNCTION  CALLER\n    4  eval      main\n    2  parse     main\n",
		"ret":    "COUNT  FUNCTION  ret\n    1  eval      20\n    1  eval      30\n    1  eval      90\n    1  eval      <no result>\n    1  parse     -2\n    1  parse     <no result>\n",
	} {
		got, _ := show(t, Pairs("parse", "eval"), Options{Kind: Count, By: strings.Fields(by)}, program()...)
		same(t, got, want)
	}
	_, err := pipeline.New(Points("f"), names, New(nil, Options{Kind: Count, By: []string{"m"}}), 0)
	same(t, err.Error(), `these events have no value "m"; --by takes caller, tid, pid, comm, stack, cgroup, n, s`)
}

func TestCountByInterval(t *testing.T) {
	records := []*model.Record{at(0, 1, 0, 0, 5), at(999_999, 1, 0, 0, 5), {Time: begin + second, Lost: 4}, at(2e6, 1, 0, 0, 6)}
	got, _ := show(t, Points("f"), Options{Kind: Count, Interval: time.Second, By: []string{"n"}, JSON: true}, records...)
	same(t, got, `
{"path":"/bin/app","func":"f","args":{"n":5},"arg_status":{},"count":2,"time_ns":12000000000,"interval_ns":2000000000,"lost":4}
{"path":"/bin/app","func":"f","args":{"n":6},"arg_status":{},"count":1,"time_ns":12500000000,"interval_ns":500000000,"lost":0}
`)
	got, _ = show(t, Points("f"), Options{Kind: Count, Interval: 2 * time.Second}, records...)
	same(t, got, `
0.000s to 2.000s
COUNT  PER SECOND  FUNCTION
    2         1.0  f
LOST 4 events, so these counts are too low

2.000s to 2.500s
COUNT  PER SECOND  FUNCTION
    1         2.0  f
`)
}

func TestAGapJoinsTheIntervalsThatItLiesIn(t *testing.T) {
	options := Options{Kind: Count, Interval: 500 * time.Millisecond, JSON: true}
	got, _ := show(t, Points("f"), options,
		at(0, 1, 0, 0, 5), at(600_000, 1, 0, 0, 5), &model.Record{Time: begin + 7*second/4, Lost: 4}, at(2e6, 1, 0, 0, 5))
	var periods []string
	for line := range strings.Lines(got) {
		_, period, _ := strings.Cut(line, `"count":`)
		periods = append(periods, period)
	}
	same(t, strings.Join(periods, ""), `
1,"time_ns":10500000000,"interval_ns":500000000,"lost":0}
1,"time_ns":12000000000,"interval_ns":1500000000,"lost":4}
1,"time_ns":12500000000,"interval_ns":500000000,"lost":0}
`)
	got, _ = show(t, Points("f"), options, &model.Record{Time: begin + 3*second/4, Lost: 4})
	same(t, got, `
{"type":"lost","count":4,"time_ns":11000000000,"interval_ns":1000000000}
`)
}

func TestCountBoundsItsKeys(t *testing.T) {
	var records []*model.Record
	for n := range int64(maxCountKeys + 10) {
		records = append(records, at(0, 1, 0, 0, n))
	}
	got, summary := show(t, Points("f"), Options{Kind: Count, By: []string{"n"}, Top: 2}, records...)
	same(t, got, `
COUNT  FUNCTION  n
32768  f         (other)
    1  f         32768
and 32777 more rows with 32777 events
(other) holds at most 1 event of any one key
`)
	if !strings.HasPrefix(summary.Lines[1], "32768 events went to rows marked (other)") {
		t.Error(summary.Lines)
	}
}

func TestLatency(t *testing.T) {
	options := Options{Kind: Latency, ProbeCost: 2 * time.Microsecond}
	got, _ := show(t, Pairs("parse", "eval"), options, program()[1:7]...)
	same(t, got, `
COUNT     MIN     P50     P90     P99     MAX   TOTAL  FUNCTION
    3  10.0µs  20.1µs  40.0µs  40.0µs  40.0µs  70.0µs  eval

eval
  8.19µs - 16.4µs  1  ########################################
  16.4µs - 32.8µs  1  ########################################
  32.8µs - 65.5µs  1  ########################################
  slowest:
  40.0µs  10.000010 app[100] eval(n=2) = 20
  20.0µs  10.000015 app[101] eval(n=9) = 90
  10.0µs  10.000020 app[100] eval(n=3) = 30

Percentiles are within 0.8%.
The probes add about 2.00µs to each call: 10% of the first row's median.
`)
	options.JSON = true
	got, _ = show(t, Pairs("parse", "eval"), options, program()...)
	if want := `"func":"eval","count":3,"min_ns":10000,"p50_ns":20096,"p90_ns":40000,"p99_ns":40000,"max_ns":40000,"total_ns":70000,"untimed":0,"unfinished":1,"probe_cost_ns":2000`; !strings.Contains(got, want) {
		t.Error(got)
	}
}

func TestGraph(t *testing.T) {
	const totals = `
COUNT   TOTAL      SELF  UNFINISHED  FUNCTION
    1  1.42ms  <=1.38ms           1  parse
    3  60.0µs    60.0µs           1  eval
`
	got, _ := show(t, Pairs("parse", "eval"), Options{Kind: Graph}, program()...)
	same(t, got, `
app[100]
          parse(n=1) {
            eval(n=2) {
  10.0µs      eval(n=3) = 30
  40.0µs    } eval = 20
            eval(n=4)  (left without returning)
  1.42ms  } parse = -2
app[101]
  20.0µs  eval(n=9) = 90
          parse(n=5)  unfinished, no end seen in 2.50s
`+totals)
	got, _ = show(t, Pairs("parse", "eval"), Options{Kind: Graph, Min: 30 * time.Microsecond}, program()[:9]...)
	same(t, strings.SplitAfter(got, "-2\n")[0], "app[100]\n          parse(n=1) {\n  40.0µs    eval(n=2) = 20\n  1.42ms  } parse = -2\n")
	got, _ = show(t, Pairs("parse", "eval"), Options{Kind: Graph, Depth: 1}, program()...)
	same(t, got, "app[101]\n  20.0µs  eval(n=9) = 90\napp[100]\n  1.42ms  parse(n=1) = -2\napp[101]\n          parse(n=5)  unfinished, no end seen in 2.50s\n"+totals)
	got, _ = show(t, Pairs("parse", "eval"), Options{Kind: Graph, JSON: true}, program()...)
	for _, want := range []string{`"ret":20,"duration_ns":40000,"id":2,"depth":1,"parent":1,"self_ns":30000}`, `"func":"eval","count":3,"untimed":0,"unfinished":1,"total_ns":60000,"self_ns":60000`} {
		if !strings.Contains(got, want) {
			t.Errorf("no %s in\n%s", want, got)
		}
	}
}

func TestGraphShowsALongCallBeforeItEnds(t *testing.T) {
	var out strings.Builder
	v, err := pipeline.New(Pairs("parse", "eval"), names, New(bufio.NewWriter(&out), Options{Kind: Graph}), 0)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(v.Record(at(0, 1, 0, 900, 1)), v.Record(at(1, 1, 2, 800, 2)), v.Record(at(2, 1, 3, 800, 3)), v.Idle(begin+2*second)); err != nil {
		t.Fatal(err)
	}
	same(t, out.String(), "app[1]\n          parse(n=1) {\n  1.00µs    eval(n=2) = 3\n")
}

// feeder returns a function that gives a view the next call, or pair of hits.
func feeder(tb testing.TB, table *model.Table, options Options) func() {
	v, err := pipeline.New(table, NoNames{}, New(bufio.NewWriterSize(io.Discard, 64<<10), options), 0)
	if err != nil {
		tb.Fatal(err)
	}
	first := Fetched{Time: 5000 * second, Tid: 12345, SP: 900, N: 123456, S: "hello, world"}.Record()
	next := Fetched{Time: 5000*second + 2345, Tid: 12345, Probe: 1, SP: 900, N: 123456, S: "hello, world"}.Record()
	return func() {
		first.Time, next.Time = first.Time+5000, next.Time+5000
		if v.Record(first) != nil || v.Record(next) != nil {
			tb.Fatal("the view failed")
		}
	}
}

var workloads = []struct {
	name    string
	table   *model.Table
	options Options
}{
	{"hits", Points("f", "g"), Options{Kind: Trace}},
	{"hits-json", Points("f", "g"), Options{Kind: Trace, JSON: true}},
	{"calls", Pairs("f"), Options{Kind: Trace}},
	{"calls-json", Pairs("f"), Options{Kind: Trace, JSON: true}},
	{"count", Points("f", "g"), Options{Kind: Count}},
	{"count-by", Points("f", "g"), Options{Kind: Count, By: []string{"s"}}},
	{"latency", Pairs("f"), Options{Kind: Latency}},
	{"graph", Pairs("f"), Options{Kind: Graph}},
}

func TestNoAllocationAnEvent(t *testing.T) {
	for _, w := range workloads {
		if n := testing.AllocsPerRun(1000, feeder(t, w.table, w.options)); n != 0 {
			t.Errorf("%s allocates %v times a call", w.name, n)
		}
	}
}

// An operation is two records.
func BenchmarkView(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			feed := feeder(b, w.table, w.options)
			for b.Loop() {
				feed()
			}
		})
	}
}
