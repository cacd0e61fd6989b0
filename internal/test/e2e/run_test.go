package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

var (
	framedProgram = testkit.C("testdata/run/calls.c", "-O1", "-fno-omit-frame-pointer", "-pthread")
	fiveHundred   = manyFunctions(500)
	tooManyToArm  = manyFunctions(21_000)
)

func manyFunctions(count int) *testkit.Fixture {
	return testkit.Script("many", fmt.Sprintf(`sh "$1" %d | $CC -xc - -o "$OUT"`, count), "testdata/run/many.sh")
}

func TestLiveTraceWithValuesAndAFilter(t *testing.T) {
	testkit.NeedTracing(t)
	program := callsProgram.Copy(t)
	rows, result := runJSON(t, "trace", program, "work", "--arg", "n=arg1:s64", "--arg", "s=arg2:string",
		"--filter", "n > 5", "--ret", "s64", "--explain", "--", program, "loop", "10")
	wantText(t, result.OK(t).Stderr, "Filter in the kernel")
	if len(rows) != 4 {
		t.Fatalf("%+v", rows)
	}
	for i, row := range rows {
		n := 6 + i
		if row.Type != "call" {
			t.Errorf("the type is %q, want %q", row.Type, "call")
		}
		if row.Func != "work" {
			t.Errorf("the function is %q, want %q", row.Func, "work")
		}
		if row.Path != program {
			t.Errorf("the path is %q, want %q", row.Path, program)
		}
		if row.Comm != "calls" {
			t.Errorf("the comm is %q, want %q", row.Comm, "calls")
		}
		if row.Duration <= 0 {
			t.Errorf("the duration is %v", row.Duration)
		}
		if row.Pid == nil || *row.Pid != row.Tid {
			t.Errorf("the pid is not the tid in %+v", row)
		}
		if string(row.Args["n"]) != strconv.Itoa(n) {
			t.Errorf("n is %q, want %q", string(row.Args["n"]), strconv.Itoa(n))
		}
		if string(row.Args["s"]) != `"abc"` {
			t.Errorf("s is %q, want %q", string(row.Args["s"]), `"abc"`)
		}
		if string(row.Ret) != strconv.Itoa(2*n+'a') {
			t.Errorf("the result is %q, want %q", string(row.Ret), strconv.Itoa(2*n+'a'))
		}
	}
	if left := leftBy(t, result.Stderr); len(left) > 0 {
		t.Error("left behind:", left)
	}
}

func TestLiveLatencyAndGraph(t *testing.T) {
	testkit.NeedTracing(t)
	program := callsProgram.Copy(t)
	type latency struct {
		Func  string
		Count int
		Max   int64 `json:"max_ns"`
		Cost  int64 `json:"probe_cost_ns"`
	}
	timed := testkit.JSONLines[latency](t, testkit.Uprobe(t, "latency", program, "inner", "--json", "--", program, "nest").OK(t).Stdout)
	if len(timed) != 1 {
		t.Fatalf("got %+v, want 1 row", timed)
	}
	if timed[0].Count != 2 {
		t.Errorf("the count is %v, want %v", timed[0].Count, 2)
	}
	if timed[0].Cost <= 0 {
		t.Errorf("the probes' cost is %v", timed[0].Cost)
	}
	if timed[0].Max < 20e6 {
		t.Errorf("the slowest call took %v ns, less than the 20 ms that it sleeps", timed[0].Max)
	}
	graph := testkit.Uprobe(t, "graph", program, "outer", "inner", "--", program, "nest").OK(t).Stdout
	column := func(name string) int {
		before, _, _ := strings.Cut(graph, name+"(")
		return len([]rune(before[strings.LastIndexByte(before, '\n')+1:]))
	}
	if strings.Count(graph, "inner(") != 2 || column("inner") <= column("outer") {
		t.Error(graph)
	}
}

func TestLiveManyFunctionsShareAnEvent(t *testing.T) {
	testkit.NeedTracing(t)
	program := fiveHundred.Copy(t)
	rows, result := runJSON(t, "count", program, "fn_*", "--explain", "--", program)
	want := map[string]int{}
	for i := range 500 {
		want["fn_"+strconv.Itoa(i)] = 1 + i%3
	}
	if got := countsOf(rows); !maps.Equal(got, want) || strings.Contains(result.Stderr, "/probe1 ") {
		t.Error(got, result)
	}
	if testkit.Arch() == "amd64" {
		wantText(t, result.Stderr, "Skipped fn_odd")
	}
}

func TestLiveTenThousandFunctions(t *testing.T) {
	testkit.NeedTracing(t)
	if testkit.InGuest() {
		testkit.SkipExpected(t, "an emulated kernel takes too long over 10,000 probes")
	}
	program := tooManyToArm.Copy(t)
	wantFailure(t, testkit.Uprobe(t, "count", program, "fn_*"), 1, "limit of 20000")
	rows, result := runJSON(t, "count", program, "fn_1????", "--", program)
	wantText(t, result.OK(t).Stderr, "Defined 10000 of 10000")
	counts := countsOf(rows)
	for i := 10_000; i < 20_000; i++ {
		if got := counts["fn_"+strconv.Itoa(i)]; got != 1+i%3 {
			t.Fatalf("fn_%d was counted %d times", i, got)
		}
	}
}

func TestLiveCallersAreNamedAfterExit(t *testing.T) {
	testkit.OnKernels(t, "5.10", "6.12", "arm64")
	forEachRoute(t, checkCallers)
}

func checkCallers(t *testing.T, route string) {
	t.Helper()
	program := framedProgram.Copy(t)
	startCallServer(t, program) // with a bystander, the automatic route is perf
	rows, result := runJSON(t, "trace", program, "inner", "main", "--caller", "--stack", route, "--", program, "nest")
	result.OK(t)
	if len(rows) != 3 {
		t.Fatalf("got %+v, want 3 hits", rows)
	}
	if rows[1].Caller != "outer" {
		t.Errorf("the caller is %q, want %q", rows[1].Caller, "outer")
	}
	if stack := rows[1].Stack; len(stack) < 3 || !slices.Equal(stack[:3], []string{"inner", "outer", "main"}) {
		t.Fatalf("the stack is %q", stack)
	}
	if !strings.Contains(rows[0].Caller, "libc") { // in another file
		t.Errorf("main's caller is %q", rows[0].Caller)
	}
	for _, method := range []string{"kernel", "exits"} {
		rows, result = runJSON(t, "trace", program, "inner%return", "--return-method", method, "--stack", route, "--", program, "nest")
		if result.OK(t); len(rows) != 2 || len(rows[0].Stack) < 3 || !slices.Equal(rows[0].Stack[:3], []string{"inner", "outer", "main"}) {
			t.Errorf("a return by %s: %+v", method, rows)
		}
	}
	wantText(t, testkit.Uprobe(t, "count", program, "work", "--by", "caller", "--", program, "loop", "3").OK(t).Stdout, "loop")
}

func TestLiveLossesAreCounted(t *testing.T) {
	testkit.NeedTracing(t)
	program := callsProgram.Copy(t)
	server := startCallServer(t, program)
	run := testkit.Start(t, "trace", program, "work", "--json", "--buffer", "8K", "-p", server.pid())
	run.WaitStderr("Tracing")
	run.Signal(syscall.SIGSTOP)
	server.call(2000)
	run.Signal(syscall.SIGCONT)
	server.requests.Close()
	result := run.Wait().OK(t)
	lost := 0
	for _, row := range ofType(rowsOf(t, result), "lost") {
		lost += row.Count
	}
	if hits := len(ofType(rowsOf(t, result), "hit")); lost == 0 || hits+lost != 4000 {
		t.Errorf("%d hits and %d lost", hits, lost)
	}
	wantText(t, result.Stderr, strconv.Itoa(lost))
}

func TestGuestSilentlyDroppedHitsAreCounted(t *testing.T) {
	testkit.NeedGuest(t)
	program := callsProgram.Copy(t)
	long := strings.Repeat("x", 4055)
	rows, result := runJSON(t, "trace", program, "work", "--arg", "s=arg2:string", "--", program, "say", long)
	if len(rows) != 0 || !strings.Contains(result.Stderr, "1 hit that never arrived") {
		t.Error(result)
	}
	everyone := testkit.Start(t, "trace", program, "work", "--arg", "s=arg2:string")
	everyone.WaitStderr("Tracing")
	runProgram(t, program, "say", long)
	everyone.Signal(syscall.SIGINT)
	wantText(t, everyone.Wait().OK(t).Stderr, "1 lost")
}

func TestLiveOverlongStringIsNeverShownAsShort(t *testing.T) {
	testkit.NeedTracing(t)
	program := callsProgram.Copy(t)
	for _, more := range [][]string{nil, {"--arg", "next=+0(+0(arg2)):string"}} {
		// argv is "calls", "say", the long string; next is the first of them.
		args := slices.Concat([]string{program, "main", "--arg", "s=+0(+16(arg2)):string"}, more, []string{"--", program, "say", strings.Repeat("x", 5000)})
		if rows, result := runJSON(t, "trace", args...); len(rows) != 1 || string(rows[0].Args["s"]) != "null" || rows[0].Comm != "calls" {
			t.Errorf("%+v %v", rows, result)
		}
	}
}

func TestLiveLossesAreNotInvented(t *testing.T) {
	testkit.AnyArch(t)
	testkit.NeedTracing(t)
	program := callsProgram.Copy(t)
	wantText(t, testkit.Uprobe(t, "trace", program, "jumper", "--ret", "string", "--", program, "longjmp", "4").OK(t).Stderr, "none lost")
	server := startCallServer(t, testkit.Binary(t), "count", program, "work", "--arg", "s=arg2:string", "--", program)
	runProgram(t, program, "loop", "50")
	server.requests.Close()
	wantText(t, server.Wait().OK(t).Stderr, "none lost", "50 hits that never arrived. Either other processes")
}

func TestLiveFailedStartKeepsTheOutputFile(t *testing.T) {
	testkit.NeedTracing(t)
	kept := shell(t, `echo kept > "$1.out"; ! "$UPROBE" trace "$1" work -o "$1.out" -- "$1.missing"; cat "$1.out"`, callsProgram.Copy(t))
	if kept.Stdout != "kept\n" {
		t.Error(kept)
	}
}

func TestLiveOutputNeverReplacesAnInput(t *testing.T) {
	testkit.OnKernels(t, "nobtf")
	testkit.NeedTracing(t)
	program := callsProgram.Copy(t)
	shell(t, `echo "$1:work" > "$1.targets"; printf '#!/bin/sh\n' > "$1.sh"; chmod +x "$1.sh"`, program).OK(t)
	t.Setenv("PATH", filepath.Dir(program)+":"+os.Getenv("PATH"))
	for _, c := range []struct {
		output string
		args   []string
	}{
		{program, []string{"trace", program, "work", "-d", "1ms"}},
		{program, []string{"symbols", program}},
		{program, []string{"record", program, "work", "--overwrite", "-d", "1ms"}},
		{program + ".targets", []string{"count", "--targets", program + ".targets", "-d", "1ms"}},
		{program + ".sh", []string{"count", program, "work", "--", program + ".sh"}},
		{program + ".sh", []string{"count", program, "work", "--", filepath.Base(program) + ".sh"}},
		{program + ".sh", []string{"count", program, "work", "--", "sh", program + ".sh"}},
	} {
		before := readText(t, c.output)
		result := testkit.Uprobe(t, slices.Insert(c.args, 1, "-o", c.output)...)
		if !strings.Contains(result.Stderr, "write to another") || readText(t, c.output) != before {
			t.Error(result)
		}
	}
}

func TestLiveStacksHideNoCallerBehindAReturnProbe(t *testing.T) {
	testkit.OnKernels(t, "6.1")
	testkit.NeedTracing(t)
	program := framedProgram.Copy(t)
	for _, c := range []struct {
		stack string
		args  []string
	}{
		{"inner outer" + toStart, []string{"outer", "--return"}},
		{"inner outer" + toStart, []string{"outer%return"}},
		{"inner outer" + toStart, []string{"outer", "--return", "--arg", "one=\\1:s32", "--filter", "one == 1"}},
		{"inner outer", []string{"outer%return", "--return-method", "kernel"}}, // no entry tells of the caller
	} {
		rows, result := runJSON(t, "trace", slices.Concat([]string{program, "inner"}, c.args, []string{"--stack", "--route=instance", "--", program, "nest"})...)
		result.OK(t)
		if len(rows) != 3 {
			t.Fatalf("%v: got %+v, want 3 rows", c.args, rows)
		}
		wantStacks(t, rows[:1], c.stack)
	}
}

func TestLiveZeroHitsAreExplained(t *testing.T) {
	testkit.OnKernels(t, "6.12")
	testkit.NeedTracing(t)
	program, other := callsProgram.Copy(t), callsProgram.Copy(t)
	for want, args := range map[string][]string{
		"dropped by the filter":         {"work", "--arg", "n=arg1:s64", "--filter", "n > 99", "--", program, "loop", "3"},
		"does not link it":              {"work", "--", other, "loop", "3"},
		"no running process has":        {"work", "-d", "1ms"},
		"no probe on never was reached": {"never", "--", program},
		"no probe fired in the old":     {"work", "--", "sh", "-c", `cp "$0" "$0.new"; mv "$0.new" "$0"; "$0" loop 3`, program},
	} {
		wantText(t, testkit.Uprobe(t, append([]string{"count", program}, args...)...).OK(t).Stderr, want)
	}
}

func TestLiveDryRunScriptTraces(t *testing.T) {
	testkit.NeedTracing(t)
	program := callsProgram.Copy(t)
	script := testkit.Uprobe(t, "trace", program, "work", "--return", "--return-method", "kernel", "--dry-run", "--", program, "loop", "3").OK(t).Stdout
	printed := shell(t, script).OK(t).Stdout
	if strings.Count(printed, " calls_work: ") != 3 || strings.Count(printed, " calls_work_ret: ") != 3 || len(probesOn(t, program)) > 0 {
		t.Errorf("%s\nprinted\n%s", script, printed)
	}
	failing := shell(t, testkit.Uprobe(t, "trace", program, "work", "--dry-run", "--", program, "exit", "7").OK(t).Stdout)
	if failing.Status != 7 || !strings.Contains(failing.Stdout, " calls_work: ") {
		t.Error(failing)
	}
	wantFailure(t, shell(t, `exec unshare -pf --mount-proc sh -c "$1"`, script), 1, "only the process ids of the host")
	wantText(t, testkit.Uprobe(t, "trace", program, "work", "--dry-run", "--user", "65534", "-n", "1", "--", program).OK(t).Stdout, "user=65534", "ignores -n")
}

var firstAfterStartFiles = testkit.Script("first", `echo 'volatile int k; int first(int n) { k += n; return n; } int main(void) { return first(0); }' | $CC -O0 -x c - -o "$OUT"`).Only("amd64")

// The second byte of a jmp *%rax in gcc's start files, whose symbols have no size, reads as a jump into the first function.
func TestStartFilesAreNotTakenForJumps(t *testing.T) {
	result := testkit.Uprobe(t, "trace", firstAfterStartFiles.Path(t), "first", "--return", "--return-method", "exits", "--dry-run").OK(t)
	for line := range strings.Lines(result.Stderr) {
		if !strings.HasPrefix(line, "Do not overwrite a probed file") { // every script comes with this
			t.Errorf("an unexpected notice: %s", line)
		}
	}
}
