package view

import (
	"bufio"
	"strings"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/model"
	. "github.com/uprobe/uprobe/internal/test/modeltest"
)

// A step is one thing that a source tells its pipeline.
type step func(*pipeline.Pipeline) error

func record(r *model.Record) step { return func(p *pipeline.Pipeline) error { return p.Record(r) } }

func news(event model.ProcessEvent) step {
	return func(p *pipeline.Pipeline) error {
		if err := p.Process(event); err != nil {
			return err
		}
		return p.Idle(event.Time)
	}
}

// seen is a look, at a time in milliseconds, at the call that a thread began as the run did.
func seen(kind model.ProcessEventKind, ms uint64, tid int) step {
	return news(model.ProcessEvent{Kind: kind, Time: begin + ms*1e6, RawTid: tid, Entered: begin})
}

// showSteps is show for a run that has more than records.
func showSteps(t *testing.T, table *model.Table, options Options, steps ...step) string {
	t.Helper()
	var out strings.Builder
	p, err := pipeline.New(table, names, New(bufio.NewWriter(&out), options), 0)
	if err == nil {
		err = p.Idle(begin)
	}
	for i := 0; err == nil && i < len(steps); i++ {
		err = steps[i](p)
	}
	if err == nil {
		err = p.Close(model.End{Start: begin, Time: begin + 5*second/2})
	}
	if err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// paged has a quick call (n=1), a slow one (2), one that is cancelled after 300 ms (3) and one that hangs (4).
func paged() []step {
	return []step{
		record(at(0, 1, 0, 900, 1)), record(at(0, 2, 0, 900, 2)), record(at(0, 3, 0, 900, 3)), record(at(0, 4, 0, 900, 4)),
		record(at(10, 1, 1, 900, 0)), record(at(200_000, 2, 1, 900, 0)),
		seen(model.Inside, 300, 3), seen(model.Outside, 350, 3),
		seen(model.Inside, 900, 4), seen(model.Inside, 1000, 4), seen(model.Inside, 2500, 4),
	}
}

func TestMinPassesCallsOnceTheyAreKnownToBeThatOld(t *testing.T) {
	const (
		slow      = "10.000000 app[2] f(n=2) = 0  200ms\n"
		announced = "10.000000 app[4] f(n=4)  still running after 1.00s\n"
		stuck     = "10.000000 app[4] f(n=4)  unfinished, still running after 2.50s\n"
		cancelled = "10.000000 app[3] f(n=3)  unfinished after at least 300ms\n"
	)
	for least, want := range map[time.Duration]string{
		200 * time.Millisecond: slow + announced + stuck + cancelled,
		300 * time.Millisecond: announced + stuck + cancelled,
		301 * time.Millisecond: announced + stuck,
		3 * time.Second:        "",
	} {
		table := Pairs("f")
		table.Selection.Min = least
		same(t, showSteps(t, table, Options{Kind: Trace}, paged()...), want)
	}
}

func TestUnreturnedCallsRankAmongTheSlowestAndInNoPercentile(t *testing.T) {
	got := showSteps(t, Pairs("f"), Options{Kind: Latency}, paged()...)
	wantParts(t, got, "MAX  TOTAL  UNFINISHED  OPEN  OLDEST", "200ms  200ms           2     1   2.50s", `
  slowest:
  >2.50s  10.000000 app[4] f(n=4)  unfinished, still running after 2.50s
  >300ms  10.000000 app[3] f(n=3)  unfinished after at least 300ms
   200ms  10.000000 app[2] f(n=2) = 0
`)
}

func TestIntervalsShowOpenCallsAndCountThemOnce(t *testing.T) {
	got := showSteps(t, Pairs("f"), Options{Kind: Latency, Interval: time.Second, JSON: true}, paged()...)
	lines := strings.Split(strings.TrimSpace(got), "\n")
	wantParts(t, lines[0], `"count":2,`, `"unfinished":0,"open":1,"oldest_ns":1000000000`, `"at_least_ns":300000000`)
	wantParts(t, lines[1], `"count":0,`, `"unfinished":0,"open":1,`, `"running":true,"age_ns":`)
	if strings.Contains(lines[1], "at_least_ns") {
		t.Errorf("the cancelled call is still news a second later: %s", lines[1])
	}
	wantParts(t, lines[len(lines)-1], `"unfinished":2,"open":1,"oldest_ns":2500000000`)
}

func TestClocks(t *testing.T) {
	started := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	table := Points("f")
	table.WallOffset = time.Duration(started.UnixNano() - int64(begin))
	steps := []step{
		record(at(5, 1, 0, 0, 0)),
		news(model.ProcessEvent{Kind: model.ClockSet, Time: begin + second, WallOffset: table.WallOffset + time.Hour}),
		record(at(2_000_000, 1, 0, 0, 0)),
	}
	wantParts(t, showSteps(t, table, Options{Kind: Trace, Time: Wall, JSON: true}, steps...),
		`"time_ns":10000005000,`, `"wall_time":"2026-03-01T12:00:00.000005000Z"`, `"wall_time":"2026-03-01T13:00:02.000000000Z"`)
	wantParts(t, showSteps(t, table, Options{Kind: Trace, Time: Wall}, steps...), started.Local().Format("2006-01-02T15:04:05.")+"000005")
	wantParts(t, showSteps(t, table, Options{Kind: Trace, Time: Relative}, steps...), "0.000005 app[1]", "\n2.000000 app[1]")
	wantParts(t, showSteps(t, table, Options{Kind: Count, Time: Boot, Interval: time.Second}, steps...), "10.000000 to 11.000000")

	if _, err := pipeline.New(Points("f"), names, New(nil, Options{Kind: Trace, Time: Wall}), 0); err == nil {
		t.Error("a run that has no wall clock was shown by it")
	}
}
