package e2e

import (
	"strconv"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

const thrownOutput = "0!2!4!6!8!"

var (
	throwProgram      = testkit.CXX("testdata/run/throw.cc", "-O2")
	panicProgram      = testkit.Rust("testdata/run/panic.rs", "-O")
	goroutinesProgram = testkit.Go("testdata/run/goroutines")
	coroutinesProgram = testkit.C("testdata/run/calls.c", "-O2", "-pthread", "-DCOROUTINES")
)

func TestLiveReturnsLeaveProgramsUnharmed(t *testing.T) {
	testkit.OnKernels(t, "5.10", "6.12", "arm64")
	testkit.NeedTracing(t)
	for name, c := range map[string]struct {
		fixture                   *testkit.Fixture
		function, args, output    string
		status, calls, unfinished int
		// results is the sum of the returned values.
		results int
	}{
		"recursion":     {callsProgram, "recurse", "recurse 1000", "1000", 0, 1000, 0, 500500},
		"longjmp":       {callsProgram, "jumper", "longjmp 10", "02468", 0, 5, 5, 20},
		"tail call":     {callsProgram, "forward", "forward 1", "124", 0, 1, 0, 124},
		"coroutines":    {coroutinesProgram, "yielder", "coroutines", "0101010101", 0, 10, 0, 5},
		"C++ exception": {throwProgram, "risky", "", thrownOutput, 3, 5, 5, 20},
		"Rust panic":    {panicProgram, "risky", "", thrownOutput, 3, 5, 5, 20},
		"growing stack": {goroutinesProgram, "main.recurse", "", "40800", 0, 1000, 0, 500500},
		"moving thread": {goroutinesProgram, "main.wander", "", "40800", 0, 200, 0, 39800},
	} {
		t.Run(name, func(t *testing.T) {
			program := c.fixture.Copy(t)
			rows, result := runJSON(t, "trace", append([]string{program, c.function, "--ret", "s64", "--", program}, strings.Fields(c.args)...)...)
			calls, results := ofType(rows, "call"), 0
			for _, call := range calls {
				n, _ := strconv.Atoi(string(call.Ret))
				results += n
			}
			if result.Stdout != c.output {
				t.Errorf("the output is %q, want %q", result.Stdout, c.output)
			}
			if result.Status != c.status {
				t.Errorf("want status %d: %v", c.status, result)
			}
			if len(calls) != c.calls {
				t.Errorf("the number of calls is %v, want %v", len(calls), c.calls)
			}
			if unfinished := len(ofType(rows, "unfinished")); unfinished != c.unfinished {
				t.Errorf("%d calls are unfinished, want %d: %v", unfinished, c.unfinished, result)
			}
			if results != c.results {
				t.Errorf("the sum of the results is %v, want %v", results, c.results)
			}
		})
	}
}

// Each odd call is left by longjmp, and the next call is made from the same place at the same depth.
func TestLiveUnwoundCallTakesNoReturnOfAFilteredCall(t *testing.T) {
	testkit.OnKernels(t, "6.12")
	testkit.NeedTracing(t)
	program := callsProgram.Copy(t)
	rows, result := runJSON(t, "trace", program, "jumper", "--arg", "n=arg1:s64", "--ret", "s64", "--filter", "n == 3",
		"--", program, "longjmp", "10")
	if calls := ofType(rows, "call"); len(calls) != 0 {
		t.Errorf("jumper(3) never returns, yet these calls are shown: %+v", calls)
	}
	if unfinished := len(ofType(rows, "unfinished")); unfinished != 1 {
		t.Errorf("%d calls are unfinished, want 1: %v", unfinished, result)
	}
}

func TestLiveGoCallsPairAcrossThreads(t *testing.T) {
	testkit.NeedTracing(t)
	program := goroutinesProgram.Copy(t)
	rows, _ := runJSON(t, "trace", program, "main.wander", "--arg", "id=arg1:s64", "--ret", "s64", "--", program)
	for _, row := range rows {
		if id, _ := strconv.Atoi(string(row.Args["id"])); string(row.Ret) != strconv.Itoa(2*id) || row.Duration < 1e6 {
			t.Errorf("%+v", row)
		}
	}
	counts, _ := runJSON(t, "count", program, "main.recurse", "--exact", "--", program)
	if got := countsOf(counts)["main.recurse"]; got != 1000 || len(rows) != 200 {
		t.Errorf("%d entries and %d calls", got, len(rows))
	}
}

func TestLiveKernelDepthLimitIsReported(t *testing.T) {
	testkit.NeedTracing(t)
	program := callsProgram.Copy(t)
	rows, result := runJSON(t, "trace", program, "hidden", "--return", "--return-method", "kernel", "--", program, "hidden", "100")
	if len(ofType(rows, "call")) != 64 || result.Stdout != "100" {
		t.Error(len(rows), result)
	}
	wantText(t, result.Stderr, "--return-method exits")
}
