package e2e

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

var (
	spansProgram   = testkit.C("testdata/spans/spans.c", "-O2", "-g", "-pthread")
	throwsProgram  = testkit.CXX("testdata/spans/throws.cc", "-O2")
	goSpansProgram = testkit.Go("testdata/spans/gospans")
	jumpsElsewhere = testkit.Script("elsewhere", `
		$CC -O2 -shared -fPIC -DLIBRARY "$1" -o "$DIR/libparse.so"
		$CC -O2 "$1" -o "$OUT" -L"$DIR" -lparse -Wl,-rpath,'$ORIGIN'`, "testdata/spans/elsewhere.c")
)

// spanRow is a line of the JSON of trace or graph.
type spanRow struct {
	traceRow
	Reason string
	Depth  int
}

// recordOf records a program, and returns a function that reports on that.
func recordOf(t *testing.T, program string, args ...string) func(args ...string) testkit.Result {
	t.Helper()
	file := filepath.Join(t.TempDir(), "run.rec")
	testkit.Uprobe(t, append(append([]string{"record", "-o", file, program}, args...), "--", program)...).OK(t)
	return func(args ...string) testkit.Result {
		t.Helper()
		return testkit.Uprobe(t, append([]string{"report", file}, args...)...).OK(t)
	}
}

// story lists the rows of one function: each one's argument and depth, and its result or why it has none.
func story(t *testing.T, result testkit.Result, function, arg string) string {
	t.Helper()
	var told []string
	for _, row := range testkit.JSONLines[spanRow](t, result.Stdout) {
		if row.Func != function || row.Type == "total" {
			continue
		}
		word := strings.Repeat(">", row.Depth) + string(row.Args[arg])
		switch {
		case row.Type == "unfinished":
			word += ":" + row.Reason
		case row.Type == "return":
			word += "?"
		case row.Ret != nil:
			word += "=" + string(row.Ret)
		}
		told = append(told, word)
	}
	return strings.Join(told, " ")
}

func wantStory(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func wantCounted(t *testing.T, rows []traceRow, want map[string]int) {
	t.Helper()
	if got := countsOf(rows); !maps.Equal(got, want) {
		t.Errorf("counted %v, want %v", got, want)
	}
}

func TestLiveSpansOfAThread(t *testing.T) {
	testkit.NeedTracing(t)
	const lines = "spans.c:65..spans.c:68"
	program := spansProgram.Copy(t)

	graph := recordOf(t, program, "begin..end")("--view", "graph", "--json")
	wantStory(t, story(t, graph, "begin..end", "id"),
		"? >-1 1 >-2 2 >-3 3 4:unwound >-5 5 >-6 6 >-7 7 8:unwound >-9 9 >-10 10 99:no_return")
	wantText(t, graph.Stderr, "1 span end had no start")

	trace := recordOf(t, program, lines, "--arg", "level")("--json")
	wantStory(t, story(t, trace, lines, "level"), "0 1:no_end 2 3:no_end 4")
}

func TestLiveSpansByKey(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.OnKernels(t, "5.10", "nobtf", "arm64")
	program := spansProgram.Copy(t)

	report := recordOf(t, program, "enqueue..finish", "--key", "req->id", "--no-args")
	trace := report("--json")
	want := "?"
	for id := 19; id > 0; id-- {
		want += fmt.Sprint(" ", id)
	}
	wantStory(t, story(t, trace, "enqueue..finish", "req->id"), want+" 0:no_return")
	for _, call := range ofType(rowsOf(t, trace), "call") {
		if call.Duration < int64(20*time.Millisecond) {
			t.Errorf("a request waited 20ms for the worker, and its span took %dns", call.Duration)
		}
	}
	chrome := report("--format", "chrome").Stdout
	if begun, ended := strings.Count(chrome, `"ph":"b"`), strings.Count(chrome, `"ph":"e"`); begun != 20 || ended != 20 {
		t.Errorf("%d slices begin and %d end, want 20 of each", begun, ended)
	}

	// The start is a return by a tail call, and the key is a long there and an int at the end.
	const tickets = "ticket%return..redeem"
	trace = recordOf(t, program, tickets, "--key", "ret..number")("--json")
	wantStory(t, story(t, trace, tickets, "ret"), "100 101 102 103 104")
}

// Five calls of parse return after 6 calls of leaf, and five leave by longjmp after 3.
const leavesInParse = 5*6 + 5*3

func TestLiveWithin(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.OnKernels(t, "5.10", "6.12", "arm64")
	program := spansProgram.Copy(t)

	rows, result := runJSON(t, "count", "libc", "malloc", "--within", program+":parse", "--", program)
	result.OK(t)
	wantCounted(t, rows, map[string]int{"malloc": 30})

	// Only the recursive calls of parse are inside one.
	report := recordOf(t, program, "leaf", "parse", "--return", "--within", "parse")
	wantCounted(t, rowsOf(t, report("--view", "count", "--json")), map[string]int{"leaf": leavesInParse, "parse": 20})

	// A query that is left by longjmp encloses nothing after that.
	rows, _ = runJSON(t, "count", program, "leaf", "--within", "begin..end", "--", program)
	wantCounted(t, rows, map[string]int{"leaf": 10})
}

func TestLiveWithinARecordedCall(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.OnKernels(t, "6.12")
	report := recordOf(t, spansProgram.Copy(t), "leaf", "walk", "--return")
	rows := rowsOf(t, report("--within", "walk", "--view", "count", "--json"))
	wantCounted(t, rows, map[string]int{"leaf": 3, "walk": 4})
}

func TestLiveWithinACallThatJumpsToAnotherFile(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.OnKernels(t, "6.12")
	program := jumpsElsewhere.Copy(t)
	count := []string{"count", filepath.Join(filepath.Dir(program), "libparse.so"), "leaf", "--within", "parse"}
	wantText(t, testkit.Uprobe(t, append(count, "--", program)...).OK(t).Stdout, "\n    5  leaf\n")

	// Behind env the program is not known, so neither is the place where the jump lands.
	wantText(t, testkit.Uprobe(t, append(count, "--", "env", program)...).OK(t).Stdout, "\n  ~15  leaf\n~ may include")
	wantText(t, testkit.Uprobe(t, append(count, "--json", "--", "env", program)...).OK(t).Stdout, `"may_include_outside":true`)
	server := startServe(t, count[1:]...)
	runProgram(t, program)
	server.await("uprobe_within_unseen_ends_total", 4) // nothing comes after the last
}

func TestLiveWithinACallThatThrows(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.OnKernels(t, "6.12", "arm64")
	program := throwsProgram.Copy(t)
	rows, _ := runJSON(t, "count", program, "leaf", "--within", "parse", "--", program)
	wantCounted(t, rows, map[string]int{"leaf": 10})
}

func TestLiveSpansAndWithinFollowGoroutines(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.OnKernels(t, "6.12", "arm64")
	program := goSpansProgram.Copy(t)
	rows, _ := runJSON(t, "count", program, "main.leaf", "--within", "main.parse", "--", program)
	wantCounted(t, rows, map[string]int{"main.leaf": 80})

	const span = "main.begin..main.end"
	rows, result := runJSON(t, "latency", program, span, "--by", "id", "--", program)
	wantText(t, result.Stderr, "80 calls")
	if len(rows) != 8 || slices.ContainsFunc(rows, func(row traceRow) bool { return row.Count != 10 }) {
		t.Errorf("want 10 spans in each of 8 goroutines, got %+v", rows)
	}
}

func TestLiveServeSpansAndWithin(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.OnKernels(t, "6.12")
	program := spansProgram.Copy(t)
	keyed := startServe(t, program, "enqueue..finish", "--key", "req->id")
	confined := startServe(t, program, "leaf", "--within", "parse")
	runProgram(t, program)
	keyed.await("uprobe_calls_total function=enqueue..finish", 20)
	keyed.await("uprobe_call_duration_seconds_count function=enqueue..finish", 19)
	page := confined.await("uprobe_calls_total function=leaf", leavesInParse)
	if strings.Contains(page, `function="parse"`) {
		t.Errorf("the enclosing function has series:\n%s", page)
	}
}

func TestSpanMistakes(t *testing.T) {
	program := spansProgram.Copy(t)
	for _, c := range []struct{ command, want string }{
		{"trace APP begin..", "write a site on each side"},
		{"trace APP begin..ned", "the end of begin..ned"},
		{"trace APP begin --key id", "no SITE is one"},
		{"trace APP begin..end --key id..", "one for each end"},
		{"trace APP enqueue..end --key req->id", "end has no req->id for --key"},
		{"trace APP enqueue..finish --key *req", "is no integer, pointer or string"},
		{"trace APP enqueue..finish%return --key req->id", "only the result can be read at finish%return"},
		{"trace APP begin..end --key ret", "only begin%return has"},
		{"trace APP begin..end --filter ret>0", "has no result to filter by"},
		{"trace APP begin..end --dry-run", "name them as two sites"},
		{"add APP begin..end --dry-run", "name them as two sites"},
		{"count APP leaf --within parse --dry-run", "does not work in a script"},
		{"count APP leaf --within spans.c:65", "is only a point"},
		{"count APP leaf --within prase", "--within: "},
		{"count APP leaf --within ./missing:parse", "./missing"},
		{"count APP leaf --within no-such-program:parse", "library named no-such-program"},
		{"trace APP begin..no-such-program:end", "library named no-such-program"},
		{"count APP leaf --within no::such", "has no function named no::such"},
		{"count APP leaf --within elsewhere", "write --within BINARY:elsewhere"},
	} {
		result := testkit.UprobeAsUser(t, strings.Fields(strings.ReplaceAll(c.command, "APP", program))...)
		if result.Status == 0 || !strings.Contains(result.Stderr, c.want) {
			t.Errorf("%s: want a failure that says %q: %v", c.command, c.want, result)
		}
	}
}
