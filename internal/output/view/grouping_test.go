package view

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/analyze/heap"
	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
	. "github.com/uprobe/uprobe/internal/test/modeltest"
	"github.com/uprobe/uprobe/internal/text/table"
)

// writes has three threads' hits with the arguments n and s.
func writes() (records []*model.Record) {
	for _, hit := range []Fetched{
		{Tid: 1, S: "log", N: 5}, {Tid: 1, S: "log", N: -1}, {Tid: 1, S: "log", N: 6}, {Tid: 1, S: "log", N: -3},
		{Tid: 2, S: "data", N: math.MaxInt64}, {Tid: 2, S: "data", N: math.MaxInt64}, {Tid: 2, S: "data", N: math.MaxInt64},
		{Tid: 3, S: "log", N: -70},
	} {
		hit.Time = begin
		records = append(records, hit.Record())
	}
	return records
}

func TestSumRanksTheRows(t *testing.T) {
	options := Options{Kind: Count, By: []string{"tid", "s"}, Sum: "n", Top: 2}
	got, _ := show(t, Points("f"), options, writes()...)
	same(t, got, `
COUNT                SUM(n)  FUNCTION  TID  s
    3  27670116110564327421  f         2    "data"
    4                     7  f         1    "log"
and 1 more row with 1 event and a sum of -70
`)
	options.JSON, options.Top, options.By = true, 1, []string{"s", "tid", "n"}
	got, _ = show(t, Points("f"), options, writes()...)
	got, _, _ = strings.Cut(got, `,"time_ns"`)
	same(t, got, `{"path":"/bin/app","func":"f","tid":2,"args":{"s":"data","n":9223372036854775807},"arg_status":{},`+
		`"count":3,"sum":27670116110564327421`)
}

func TestHistogramOfAnyInteger(t *testing.T) {
	options := Options{Kind: Count, By: []string{"tid"}, Hist: "n"}
	got, _ := show(t, Points("f"), options, writes()[:4]...)
	same(t, strings.ReplaceAll(got, strings.Repeat("#", barWidth/2), "#"), `
COUNT  FUNCTION  TID
    4  f         1

f, TID 1: n
  -4 .. -3  1  #
  -2        0
  -1        1  #
        ...
   4 ..  7  2  ##
`)
	options.JSON = true
	got, _ = show(t, Points("f"), options, writes()[7:]...)
	if want := `"count":1,"histogram":[{"from":-128,"below":-64,"count":1}],`; !strings.Contains(got, want) {
		t.Errorf("%s lacks %s", got, want)
	}
}

func TestASumSaysWhatItLeavesOut(t *testing.T) {
	got, summary := show(t, Pairs("parse", "eval"), Options{Kind: Count, Sum: "ret"}, program()...)
	same(t, got, `
COUNT  SUM(ret)  NOT IN SUM  FUNCTION
    4       140           1  eval
    2        -2           1  parse
`)
	same(t, summary.Lines[len(summary.Lines)-1], "--sum left out 2 events whose ret is not known")
}

func TestAKeyThatComesBackIsMarked(t *testing.T) {
	var records []*model.Record
	for n := range int64(maxCountKeys + 1) {
		records = append(records, at(0, 1, 0, 0, n))
	}
	const evicted, late = 5, -5
	records = append(records, at(0, 1, 0, 0, evicted), at(0, 1, 0, 0, evicted))
	records = append(records, at(0, 1, 0, 0, late), at(0, 1, 0, 0, late), at(0, 1, 0, 0, late))
	options := Options{Kind: Count, By: []string{"n"}, Top: 3}
	got, _ := show(t, Points("f"), options, records...)
	same(t, got, `
COUNT  FUNCTION  n
32768  f         (other)
    3  f         -5
  >=2  f         5
and 32769 more rows with 32769 events
(other) holds at most 1 event of any one key
`)
	options.JSON = true
	got, _ = show(t, Points("f"), options, records...)
	for _, want := range []string{
		`"other":true,"count":32768,"each_at_most":{"count":1},`,
		`"count":3,"time_ns"`,
		`"count":2,"partial":true,"missing_at_most":{"count":1},`,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%s lacks %s", got, want)
		}
	}
}

func TestATerminalGetsTheTopRowsLastAndInItsWidth(t *testing.T) {
	var records []*model.Record
	for n := range uint64(1000) {
		key := int64(1e18 + n)
		records = append(records, at(n*2000, 1, 0, 900, key), at(n*2001+1, 1, 1, 900, key))
	}
	room := Room{Width: 80, Height: 24}
	got, _ := show(t, Pairs("handle"), Options{Kind: Latency, By: []string{"comm", "n", "ret"}, Room: room}, records...)
	lines := strings.Split(got, "\n")
	visible := lines[len(lines)-room.Height+2:]
	same(t, strings.Join(visible[2:5], "\n"), `
handle, COMM app
COUNT     P50     P99     MAX   TOTAL  n                    ret
    1  1.00ms  1.00ms  1.00ms  1.00ms  1000000000000000999  1000000000000000999`)
	same(t, strings.Join(visible[len(visible)-3:], "\n"), `
and 985 more rows with 985 events
--top N shows N rows, and --json all of them.
`)
}

func TestRowsThatWrapLeaveTheTopRowOnScreen(t *testing.T) {
	var records []*model.Record
	for n := range 100 {
		records = append(records, Fetched{Time: begin, Tid: 1, S: fmt.Sprint(n, strings.Repeat("\x01", 10))}.Record())
	}
	room := Room{Width: 40, Height: 24}
	got, _ := show(t, Points("f"), Options{Kind: Count, By: []string{"s"}, Room: room}, records...)
	if room.overflowedBy(got) || !strings.Contains(got, "and 93 more rows") {
		t.Errorf("want 7 rows of two lines each:\n%s", got)
	}
}

func TestOnATerminalTheLargestLeakComesLast(t *testing.T) {
	snapshot := &heap.Snapshot{Outstanding: heap.Amount{Bytes: 101, Count: 2}, Rows: []heap.Row{
		{Stack: Unwound(model.StackWhole, "malloc", "heavy"), Amount: heap.Amount{Bytes: 100, Count: 1}},
		{Stack: Unwound(model.StackWhole, "malloc", "light"), Amount: heap.Amount{Bytes: 1, Count: 1}},
	}}
	for room, wantLast := range map[Room]bool{{}: false, {80, 24}: false, {80, 8}: true} {
		got := leaksText(snapshot, Options{Room: room})
		if isLast := strings.Index(got, "heavy") > strings.Index(got, "light"); isLast != wantLast {
			t.Errorf("in %v:\n%s", room, got)
		}
	}
}

func TestOnATerminalTheHeaviestStackComesLast(t *testing.T) {
	light, heavy := Unwound(model.StackWhole, "f", "a", "main"), Unwound(model.StackWhole, "f", "b", "main")
	options := Options{Kind: Count, By: []string{"stack"}, Room: Room{Width: 80, Height: 8}}
	got, _ := show(t, unwound(Points("f")), options, hitsWith(heavy, light, heavy)...)
	if light, heavy := strings.Index(got, "    1  f"), strings.Index(got, "COUNT  FUNCTION\n    2  f"); light < 0 || heavy < light {
		t.Errorf("got:\n%s", got)
	}
}

// surroundings has a lock at the start of every page from the second on, and a cgroup for each thread.
type surroundings struct{ Names }

func (surroundings) Cgroup(rawTid int, _, _ uint64) string { return strings.Repeat("/a", rawTid) }

func (surroundings) Global(_ int, _, address uint64) string {
	return map[uint64]string{0x1000: "lock", 0x2000: "lock", 0x3000: "evil\x1b\x00\x01"}[address]
}

func TestAGlobalHasItsAddressOnlyWhereItsNameIsNotEnough(t *testing.T) {
	run := Points("f")
	run.Probes[0].Values[0].Kind = value.Hex
	var out strings.Builder
	p, err := pipeline.New(run, surroundings{}, New(bufio.NewWriter(&out), Options{Kind: Count, By: []string{"n", "cgroup"}}), 0)
	if err != nil {
		t.Fatal(err)
	}
	for page := range 4 {
		err = errors.Join(err, p.Record(at(0, page, 0, 0, int64(page+1)*model.PageSize)))
	}
	if err := errors.Join(err, p.Close(model.End{})); err != nil {
		t.Fatal(err)
	}
	same(t, out.String(), `
COUNT  FUNCTION  n                 CGROUP
    1  f         0x4000            /a/a/a
    1  f         lock at 0x1000    -
    1  f         lock at 0x2000    /a
    1  f         evil\x1b\x00\x01  /a/a
`)
	_, err = pipeline.New(run, names, New(nil, Options{Kind: Count, By: []string{"cgroup"}}), 0)
	same(t, fmt.Sprint(err), "these events have no cgroups; those of `uprobe record` do")
}

func TestASavedRunIsKeptToACgroupAndThoseBelowIt(t *testing.T) {
	const threads = 4 // the first has no cgroup
	for cgroup, want := range map[string]uint64{"/": 3, "/a/a": 2, "/a/a/a/a": 0, "/b": 0} {
		run := Points("f")
		run.Cgroup = cgroup
		p, err := pipeline.New(run, surroundings{}, New(bufio.NewWriter(io.Discard), Options{Kind: Count}), 0)
		if err != nil {
			t.Fatal(err)
		}
		for tid := range threads {
			err = errors.Join(err, p.Record(at(0, tid, 0, 0, 0)))
		}
		if totals := p.Totals(); err != nil || threads-totals.Filtered != want || totals.Cgroupless != 1 {
			t.Errorf("%s: want %d hits kept and 1 without a cgroup: %+v, %v", cgroup, want, totals.Stats, err)
		}
	}
}

func TestSqueezeCutsTheWidestNames(t *testing.T) {
	columns := newColumns([]string{"/var/lib/postgresql/15/main/base/16384"})
	columns.addCount("COUNT", func(string) uint64 { return 1 })
	for _, title := range []string{"from", "to"} {
		columns.add(table.Left(title), func(path string) string { return path })
	}
	g := columns.grid()
	g.squeeze(50, false)
	same(t, strings.Join(g.lines[0], "|"), "1|/var/lib/p…ase/16384|/var/lib/postgresql/15/main/base/16384")
	g.squeeze(50, true)
	same(t, strings.Join(g.lines[0], "|"), "1|/var/lib/p…ase/16384|/var/lib/p…base/16384")
}
