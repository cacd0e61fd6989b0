package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

var againProgram = testkit.C("testdata/family/again.c", "-O0")

func wantCallsEndedByExec(t *testing.T, result testkit.Result) {
	t.Helper()
	type line struct {
		Type, Func, Reason string
		Depth              int
	}
	var got string
	for _, l := range testkit.JSONLines[line](t, result.OK(t).Stdout) {
		if l.Type != "total" {
			got += fmt.Sprintf("%s %s%s at %d; ", l.Func, l.Type, l.Reason, l.Depth)
		}
	}
	const want = "descend unfinishedexec at 1; main unfinishedexec at 0; descend call at 1; main call at 0; "
	if got != want {
		t.Errorf("got  %s\nwant %s\n%v", got, want, result)
	}
}

func TestLiveExecEndsOpenCalls(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.AnyArch(t)
	testkit.OnKernels(t, "5.10", "6.12")
	program := againProgram.Copy(t)
	t.Run("of a command", func(t *testing.T) {
		wantCallsEndedByExec(t, testkit.Uprobe(t, "graph", program, "main", "descend", "--json", "--", program))
	})
	t.Run("of any process", func(t *testing.T) {
		run := testkit.Start(t, "graph", program, "main", "descend", "--json", "-n=2")
		run.WaitStderr("Tracing")
		testkit.Run(t, exec.Command(program)).OK(t)
		wantCallsEndedByExec(t, run.Wait())
	})
	t.Run("in a recording made through perf", func(t *testing.T) {
		needPerfRoute(t)
		file := filepath.Join(t.TempDir(), "run.rec")
		testkit.Uprobe(t, "record", program, "main", "descend", "--return", "--route=perf", "-o", file, "--", program).OK(t)
		wantCallsEndedByExec(t, testkit.Uprobe(t, "report", file, "--view=graph", "--json"))
	})
}
