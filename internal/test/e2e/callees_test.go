package e2e

import (
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

var calleesProgram = testkit.C("testdata/scopes/callees.c", "-O2", "-g")

// callsByDepth counts the calls in a graph, under their names indented by a dot for each level.
func callsByDepth(t *testing.T, result testkit.Result) map[string]int {
	t.Helper()
	type row struct {
		Type, Func string
		Depth      int
	}
	calls := map[string]int{}
	for _, r := range testkit.JSONLines[row](t, result.OK(t).Stdout) {
		if r.Type == "call" {
			calls[strings.Repeat(".", r.Depth)+r.Func]++
		}
	}
	return calls
}

func TestLiveCalleesAreShownUnderTheirCallerAlone(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.OnKernels(t, "5.10", "6.12", "arm64")
	program := calleesProgram.Copy(t)
	want := map[string]int{"handle": 2, ".parse": 2, "..token": 4, ".reply": 2}
	if perfevent.Usable() == nil {
		want["..getppid"] = 2
	}
	live := testkit.Uprobe(t, "graph", program, "handle", "--callees", "2", "--json", "--", program)
	if got := callsByDepth(t, live); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v: %v", got, want, live)
	}
	wantText(t, live.Stderr, "cannot follow the calls through pointers in: handle+0x")

	// The filter and the value are about handle, and the callees have no id.
	saved := filepath.Join(testkit.TempDir(t), "callees.rec")
	testkit.Uprobe(t, "record", program, "handle", "--callees=1", "--arg=id", "--filter=id==2", "-o", saved, "--", program).OK(t)
	want = map[string]int{"handle": 1, ".parse": 1, ".reply": 1}
	if got := callsByDepth(t, testkit.Uprobe(t, "report", saved, "--view=graph", "--json")); !maps.Equal(got, want) {
		t.Errorf("the recording has %v, want %v", got, want)
	}
	counted := testkit.Uprobe(t, "report", saved, "--view=count", "--json").OK(t)
	if got := countsOf(testkit.JSONLines[traceRow](t, counted.Stdout)); got["parse"] != 1 {
		t.Errorf("counted %v, want one call of parse", got)
	}
}

func TestLiveAValueForOneSite(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.AnyArch(t)
	testkit.OnKernels(t, "6.12")
	program := calleesProgram.Copy(t)
	result := testkit.Uprobe(t, "trace", program, "handle", "hook", "--arg", "n=arg1:int@handle", "--", program).OK(t)
	wantText(t, result.Stdout, "handle(n=1)", "handle(n=2)", "hook()")
	mistaken := testkit.Uprobe(t, "trace", program, "handle", "--arg", "n=arg1@hook", "--", program)
	wantText(t, mistaken.Stderr, "a value is for @hook, but no such site is traced")
}
