package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

var (
	slowProgram    = testkit.C("testdata/slow/slow.c", "-O2", "-g", "-pthread")
	spinProgram    = testkit.C("testdata/slow/spin.c", "-O2")
	coveredProgram = testkit.C("testdata/slow/covered.c", "-O2")
	hangProgram    = testkit.Go("testdata/slow/hang")
)

// The kinds of call in slow.c.
const (
	quickCall = iota
	slowCall
	cancelledCall
	stuckCall
)

type slowRow struct {
	Type     string
	Wall     time.Time     `json:"wall_time"`
	Duration time.Duration `json:"duration_ns"`
	AtLeast  time.Duration `json:"at_least_ns"`
	Age      time.Duration `json:"age_ns"`
	Args     struct {
		Kind, Pid, Duration int
		Panics              bool
	}
	Count, Open int
	Max         time.Duration `json:"max_ns"`
	Slowest     []slowRow
}

func slowRows(t *testing.T, args ...string) []slowRow {
	t.Helper()
	return testkit.JSONLines[slowRow](t, testkit.Uprobe(t, append(args, "--json")...).OK(t).Stdout)
}

func readSlowRows(t *testing.T, path string) []slowRow {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return testkit.JSONLines[slowRow](t, string(content))
}

func findSlowRow(t *testing.T, rows []slowRow, kind string, call int) slowRow {
	t.Helper()
	i := slices.IndexFunc(rows, func(row slowRow) bool { return row.Type == kind && row.Args.Kind == call })
	if i < 0 {
		t.Fatalf("call %d has no line of type %s in %+v", call, kind, rows)
	}
	return rows[i]
}

// slowAccount is what slow.c says of its own run.
type slowAccount struct {
	pid int
	// before and after are around the slow call, and left is just after the longjmp.
	before, after, left time.Time
}

func parseSlowAccount(t *testing.T, output string) (a slowAccount) {
	t.Helper()
	var before, after, left int64
	if _, err := fmt.Sscan(output, &a.pid, &before, &after, &left); err != nil {
		t.Fatal(output, err)
	}
	a.before, a.after, a.left = time.Unix(0, before), time.Unix(0, after), time.Unix(0, left)
	return a
}

func (a slowAccount) check(t *testing.T, rows []slowRow) {
	t.Helper()
	const clockError = time.Millisecond
	slow := findSlowRow(t, rows, "call", slowCall)
	if slow.Wall.Before(a.before.Add(-clockError)) || slow.Wall.Add(slow.Duration).After(a.after.Add(clockError)) {
		t.Errorf("the slow call %+v is not between %v and %v", slow, a.before, a.after)
	}
	cancelled := findSlowRow(t, rows, "unfinished", cancelledCall)
	if most := a.left.Sub(a.after); cancelled.AtLeast <= 0 || cancelled.AtLeast > most {
		t.Errorf("the cancelled call lasted at most %v: %+v", most, cancelled)
	}
	announced, stuck := findSlowRow(t, rows, "running", stuckCall), findSlowRow(t, rows, "unfinished", stuckCall)
	if announced.Age < time.Second || stuck.AtLeast < announced.Age {
		t.Errorf("the stuck call is %+v, and then %+v", announced, stuck)
	}
	for _, row := range rows {
		if row.Type == "call" && row.Duration < 200*time.Millisecond {
			t.Errorf("--min let through %+v", row)
		}
	}
}

func TestLiveSlowCalls(t *testing.T) {
	testkit.OnKernels(t, "5.10", "6.12")
	testkit.NeedTracing(t)
	program, out := slowProgram.Copy(t), filepath.Join(t.TempDir(), "out")
	selecting := []string{"--min", "200ms", "--time", "wall"}

	live := testkit.Uprobe(t, slices.Concat(
		[]string{"trace", program, "handle", "--json", "-o", out}, selecting, []string{"--", program})...).OK(t)
	parseSlowAccount(t, live.Stdout).check(t, readSlowRows(t, out))

	recording := out + ".rec"
	recorded := testkit.Uprobe(t, "record", program, "handle", "--return", "--caller", "-o", recording, "--", program).OK(t)
	account := parseSlowAccount(t, recorded.Stdout)
	account.check(t, slowRows(t, append([]string{"report", recording}, selecting...)...))

	whole := slowRows(t, "report", recording, "--view", "latency")[0]
	if whole.Count != 8 || whole.Max > account.after.Sub(account.before) || whole.Slowest[0].Args.Kind != stuckCall {
		t.Errorf("the stuck call must be the slowest, and in no other figure: %+v", whole)
	}
	intervals := slowRows(t, "report", recording, "--view", "latency", "-i", "500ms")
	if !slices.ContainsFunc(intervals, func(row slowRow) bool { return row.Open > 0 && row.Slowest[0].Age > 0 }) {
		t.Errorf("no interval shows the stuck call: %+v", intervals)
	}
	for filter, want := range map[string]int{
		`caller == "batch"`:                7,
		`comm == "stuck"`:                  1,
		`tid != pid`:                       1,
		`ms >= 400 && kind != 2`:           1,
		`ret < 0 || duration > 1h`:         1,
		fmt.Sprint("pid == ", account.pid): 10,
	} {
		if rows := slowRows(t, "report", recording, "--view", "count", "--filter", filter); len(rows) != 1 || rows[0].Count != want {
			t.Errorf("%s: want %d calls, got %+v", filter, want, rows)
		}
	}
}

func TestLiveFilterOnFacts(t *testing.T) {
	testkit.OnKernels(t, "6.12")
	testkit.NeedTracing(t)
	program := slowProgram.Copy(t)
	for _, c := range []struct {
		site, filter string
		want         int
	}{
		{"handle", `caller == "batch" || tid != pid`, 8},
		{"handle", `duration >= 400ms && kind < 2 && (ret < 0 || comm == "none")`, 1},
		{"handle%return", `caller ~ "ba*" && pid == tid`, 7},
		{"signal_to", `pid == $pid && duration == 2`, 1},
	} {
		t.Run(c.filter, func(t *testing.T) {
			t.Parallel()
			rows, result := runJSON(t, "count", program, c.site, "--filter", c.filter, "--", program)
			if len(rows) != 1 || rows[0].Count != c.want {
				t.Errorf("want %d calls, got %+v: %v", c.want, rows, result)
			}
		})
	}
}

func TestLiveGoroutineThatHangsIsToldFromOneThatPanicked(t *testing.T) {
	testkit.OnKernels(t, "6.12", "arm64")
	testkit.NeedTracing(t)
	program, out := hangProgram.Copy(t), filepath.Join(t.TempDir(), "out")
	testkit.Uprobe(t, "trace", program, "main.handle", "--min", "1s", "--json", "-o", out, "--", program).OK(t)
	rows := readSlowRows(t, out)
	if len(rows) == 0 || slices.ContainsFunc(rows, func(row slowRow) bool { return row.Args.Panics }) {
		t.Errorf("want only the call that hangs: %+v", rows)
	}
}

// onlyLeftCall traces a program that leaves one call of handle, and prints the most that it can have lasted.
func onlyLeftCall(t *testing.T, fixture *testkit.Fixture) slowRow {
	t.Helper()
	program, out := fixture.Copy(t), filepath.Join(t.TempDir(), "out")
	result := testkit.Uprobe(t, "trace", program, "handle", "--return", "--json", "-o", out, "--", program).OK(t)
	var most time.Duration
	if _, err := fmt.Sscan(result.Stdout, &most); err != nil {
		t.Fatal(result, err)
	}
	rows := readSlowRows(t, out)
	if len(rows) != 1 || rows[0].AtLeast > most {
		t.Fatalf("want one call that lasted at most %v: %+v", most, rows)
	}
	return rows[0]
}

func TestLiveBusyThreadIsSeenToLeaveItsCall(t *testing.T) {
	testkit.OnKernels(t, "5.10", "6.12")
	testkit.NeedTracing(t)
	if call := onlyLeftCall(t, spinProgram); call.AtLeast <= 0 {
		t.Errorf("the call was not seen to last: %+v", call)
	}
}

func TestLiveCallUnderALaterFrameIsNotRunning(t *testing.T) {
	testkit.OnKernels(t, "6.12", "arm64")
	testkit.NeedTracing(t)
	program := coveredProgram.Copy(t)
	result := testkit.Uprobe(t, "trace", program, "handle", "--return", "--json", "--", program).OK(t)
	rows := testkit.JSONLines[slowRow](t, result.Stdout)
	if len(rows) != 1 || rows[0].Age != 0 || rows[0].AtLeast > 500*time.Millisecond {
		t.Errorf("want one call that was left at once: %+v", rows)
	}
}
