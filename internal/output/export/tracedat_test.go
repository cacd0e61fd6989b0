package export

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/test/modeltest"
	"github.com/uprobe/uprobe/internal/text"
)

func (s *script) traceCmd(t *testing.T, flags ...string) string {
	t.Helper()
	return consume(t, "trace-cmd", slices.Concat([]string{"report", "-t"}, flags, []string{"-i", s.file(t, TraceDat)})...)
}

func TestTraceCmdShowsNamesValuesAndLosses(t *testing.T) {
	wantText(t, nested().traceCmd(t), `cpus=2
app-100 [000] 0.001000000: outer: n=1
app-100 [000] 0.001100000: ns_inner: func=ns::inner n=2
app-101 [001] 0.001150000: ns_inner: func=ns::inner n=3
app-100 [000] 0.001300000: ns_inner_ret: func=ns::inner ret=-20 duration_ns=200000
app-101 [001] 0.001550000: ns_inner_ret: func=ns::inner ret=30 duration_ns=400000
app-100 [000] 0.002000000: outer_ret: ret=10 duration_ns=1000000
app-100 [000] 0.003000000: outer: n=4
app-100 [000] 0.003000000: uprobe_unfinished: func=outer reason=events_lost entered_ns=3000000
`, "CPU:1 [7 EVENTS DROPPED]\n", "uprobe_note: text="+damageNote)
	wantEqual(t, nested().traceCmd(t, "-F", "ns_inner_ret: duration_ns > 300000"),
		"cpus=2\napp-101 [001] 0.001550000: ns_inner_ret: func=ns::inner ret=30 duration_ns=400000\n")
}

func TestTraceCmdShowsStacksAndGapsOfUnknownSize(t *testing.T) {
	s := &script{table: withStacks(modeltest.Points("f")), names: modeltest.Names{2: "g", 3: "main"}}
	s.addStacked(probe{Time: 1, CPU: -1, Tid: 5, S: "x"}, 1, 2, 3)
	s.records = append(s.records, &model.Record{Time: 2, CPU: 3, Lost: -1})
	wantText(t, s.traceCmd(t), `f: n=0 s="x" stack=f <- g <- main`, "CPU:3 [EVENTS DROPPED]", "went to CPU 0")
}

func TestTraceCmdReadsEveryLengthAndDelay(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	s := &script{table: modeltest.Points("f")}
	want, now := []byte("cpus=3\n"), uint64(0)
	for i := range 3000 {
		now += 1 + random.Uint64N(1<<random.IntN(40))
		if i == 2000 {
			now += 1 << 60
		}
		p := probe{Time: now, CPU: random.IntN(3), Tid: 7, N: int64(random.Uint64()), S: strings.Repeat("x", random.IntN(1<<random.IntN(13)))}
		s.add(p)
		want = fmt.Appendf(want, "app-7 [%03d] %d.%09d: f: n=%d s=%q\n", p.CPU, now/1e9, now%1e9, p.N, p.S)
	}
	wantEqual(t, s.traceCmd(t), string(want))
}

func TestTraceDatCutsWhatNoPageHolds(t *testing.T) {
	s := &script{table: modeltest.Points("f")}
	s.add(probe{Time: 1, S: strings.Repeat("\x01", 5000)})
	s.add(probe{Time: 2, S: "next"})
	wantText(t, s.traceCmd(t), "...\n", `s="next"`, "1 text did not fit")
}

func TestTraceDatTakesBackEntriesWhoseResultIsFilteredOut(t *testing.T) {
	const calls = 5000
	s := &script{table: modeltest.Pairs("f")}
	s.table.Filtered, s.table.Probes[1].Filter = true, modeltest.Above(0)
	s.enter(1, 100, 0, 0, -1) // its page is in the spool by the time it returns
	for i := range uint64(calls) {
		s.enter(10+2*i, 100, 0, 1, int64(i))
		s.exit(11+2*i, 100, 0, 1, int64(i)-calls+2)
	}
	s.exit(3*calls, 100, 0, 0, 0)
	wantEqual(t, s.traceCmd(t), "cpus=1\napp-100 [000] 0.010008000: f: n=4999\napp-100 [000] 0.010009000: f_ret: ret=1 duration_ns=1000\n")
}

func TestTraceCmdShowsHostileTextAsText(t *testing.T) {
	got := hostileRun().traceCmd(t)
	wantInert(t, got)
	for _, word := range hostile {
		wantText(t, got, " s="+string(text.AppendQuoted(nil, word))+" caller="+text.Escape(word)+"\n")
	}
	if lines := strings.Count(got, "\n"); lines != 1+3*len(hostile) {
		t.Errorf("got %d lines:\n%s", lines, got)
	}
}

func TestTraceCmdReadsAnEmptyRun(t *testing.T) {
	wantText(t, (&script{table: modeltest.Points("f")}).traceCmd(t), "cpus=1\n")
}
