package e2e

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

var (
	tailsProgram = testkit.Script("tails", `
		$CC -O2 -shared -fPIC -o "$DIR/libfar.so" "$2"
		$CXX -O2 -g -o "$OUT" "$1" -L"$DIR" -lfar -Wl,-rpath,'$ORIGIN'`,
		"testdata/tails/tails.cc", "testdata/tails/library.c")
	loopsProgram  = testkit.C("testdata/tails/loops.c", "-O2")
	itselfProgram = testkit.C("testdata/tails/itself.c", "-O2", "-g")
)

// ownAccount returns the results that a program printed as "name result", by function.
func ownAccount(stdout string) map[string][]string {
	results := map[string][]string{}
	for line := range strings.Lines(stdout) {
		name, result, _ := strings.Cut(strings.TrimSpace(line), " ")
		results[name] = append(results[name], result)
	}
	return results
}

// tracedResults returns the results in the rows of one type, by function.
func tracedResults(rows []traceRow, kind string) map[string][]string {
	results := map[string][]string{}
	for _, row := range rows {
		if row.Untimed {
			row.Type, row.Ret = "untimed", nil
		}
		if row.Type != kind {
			continue
		}
		results[row.Func] = append(results[row.Func], string(row.Ret))
	}
	return results
}

func wantResults(t *testing.T, got, want map[string][]string, functions ...string) {
	t.Helper()
	for _, name := range functions {
		if len(want[name]) == 0 {
			t.Errorf("the program printed no result of %s", name)
		}
		if !slices.Equal(got[name], want[name]) {
			t.Errorf("%s returned %v, and was traced as returning %v", name, want[name], got[name])
		}
	}
}

func TestLiveTailCallsEndAtTheirReturn(t *testing.T) {
	testkit.NeedTracing(t)
	program := tailsProgram.Copy(t)
	followed := []string{"chain", "sometimes", "names", "risky", "leaps", "outer", "abroad", "resolved"}
	rows, result := runJSON(t, "trace", slices.Concat([]string{program, "unknown", "resumes", "handled"}, followed, []string{"--return", "--", program})...)
	wantResults(t, tracedResults(rows, "call"), ownAccount(result.OK(t).Stdout), followed...)

	unfinished := tracedResults(rows, "unfinished")
	if want := map[string][]string{"risky": {"", ""}, "leaps": {"", ""}, "handled": {"", "", "", ""}}; !maps.EqualFunc(unfinished, want, slices.Equal) {
		t.Errorf("unfinished calls: %v, want %v", unfinished, want)
	}
	untimed := tracedResults(rows, "untimed")
	if want := map[string][]string{"unknown": {"", "", "", ""}}; !maps.EqualFunc(untimed, want, slices.Equal) {
		t.Errorf("untimed calls: %v, want %v", untimed, want)
	}
	if strays := ofType(rows, "return"); len(strays) > 0 {
		t.Errorf("returns of other calls were reported: %+v", strays)
	}
}

func TestLiveTailCallsReturnAlone(t *testing.T) {
	testkit.OnKernels(t, "6.12", "arm64")
	testkit.NeedTracing(t)
	program := tailsProgram.Copy(t)
	rows, result := runJSON(t, "trace", program, "chain%return", "risky%return", "ping%return", "--", program)
	got, want := tracedResults(rows, "return"), ownAccount(result.OK(t).Stdout)
	wantResults(t, got, want, "chain", "risky")
	// ping(2) and ping(3) each call ping once more, through pong.
	if want := []string{"100", "200", "100", "100", "200", "200"}; !slices.Equal(got["ping"], want) {
		t.Errorf("ping returned %v, want %v", got["ping"], want)
	}
}

func TestLiveReturnsOfLoopsAndCalleesThatPop(t *testing.T) {
	testkit.NeedTracing(t)
	program := loopsProgram.Copy(t)
	rows, result := runJSON(t, "trace", program, "spin", "walk", "pops", "--ret", "s64", "--return-method", "exits", "--", program)
	wantResults(t, tracedResults(rows, "call"), ownAccount(result.OK(t).Stdout), "spin", "walk", "pops")
	if len(rows) != 9 {
		t.Errorf("got %d rows for 9 calls: %+v", len(rows), rows)
	}
	counts, _ := runJSON(t, "count", program, "spin", "walk", "--", program)
	if want := map[string]int{"spin": 3, "walk": 3}; !maps.Equal(countsOf(counts), want) {
		t.Errorf("counted %v, want %v", countsOf(counts), want)
	}
}

func TestLiveATailCallOfTheFunctionItselfIsACall(t *testing.T) {
	testkit.OnKernels(t, "6.12", "arm64")
	testkit.NeedTracing(t)
	program := itselfProgram.Copy(t)
	rows, result := runJSON(t, "trace", program, "split", "padded", "--return", "--", program)
	own := ownAccount(result.OK(t).Stdout)
	wantResults(t, tracedResults(rows, "call"), own, "split", "padded")
	counts, _ := runJSON(t, "count", program, "split", "padded", "--", program)
	if want := map[string]int{"split": len(own["split"]), "padded": len(own["padded"])}; !maps.Equal(countsOf(counts), want) {
		t.Errorf("counted %v, want %v", countsOf(counts), want)
	}
}
