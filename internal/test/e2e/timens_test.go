package e2e

import (
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

// inTimeNamespace runs uprobe with clocks that are a day ahead of the kernel's.
func inTimeNamespace(t *testing.T, args ...string) testkit.Result {
	t.Helper()
	unshare := []string{"--time", "--fork", "--monotonic", "86400", "--boottime", "86400", testkit.Binary(t)}
	return testkit.Run(t, exec.Command("unshare", slices.Concat(unshare, args)...)).OK(t)
}

func TestGuestTimeNamespaceChangesNoFigure(t *testing.T) {
	testkit.NeedGuest(t)
	testkit.OnKernels(t, "6.12")
	if testkit.Kernel() == "nobtf" {
		testkit.SkipExpected(t, "the kernel has no time namespaces or CPU quotas")
	}
	t.Run("throttling", func(t *testing.T) {
		enableControllers(t)
		task := startSchedTask(t, "/capped", 1, "spin")
		writeSchedCgroup(t, "/capped", "cpu.max", "10000 100000")
		task.Signal(syscall.SIGCONT)
		// The second interval is the one that compares our clock with the kernel's.
		rows := testkit.JSONLines[schedRow](t, inTimeNamespace(t, "sched", "-i", "1s", "-d", "2s", "--json").Stdout)
		rows = slices.DeleteFunc(rows, func(row schedRow) bool { return row.Cgroup != "/capped" })
		if len(rows) != 2 {
			t.Fatalf("want a row for each interval, got %+v", rows)
		}
		for i, row := range rows {
			if row.Throttled == 0 {
				t.Errorf("interval %d shows no throttling in %s of waits", i+1, row.Total)
			}
		}
	})
	for _, route := range []string{"instance", "perf"} {
		t.Run(route, func(t *testing.T) {
			if route == "perf" {
				if !slices.Contains([]string{"6.12", "6.18"}, testkit.Kernel()) {
					testkit.SkipExpected(t, "perf cannot follow one process")
				}
			}
			program := callsProgram.Copy(t)
			result := inTimeNamespace(t, "trace", program, "work", "--route", route, "--json", "--", program, "loop", "3")
			hits := testkit.JSONLines[struct {
				Func string
				Time time.Duration `json:"time_ns"`
			}](t, result.Stdout)
			if len(hits) != 3 {
				t.Fatalf("want 3 hits: %v", result)
			}
			if hits[0].Time <= 0 || hits[0].Time > 24*time.Hour {
				t.Errorf("a hit is at %s, which is not the kernel's time", hits[0].Time)
			}
		})
	}
}
