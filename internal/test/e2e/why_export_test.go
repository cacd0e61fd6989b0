package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

// foldedTime adds up the paths that have a part.
func foldedTime(t *testing.T, folded, part string) (sum time.Duration) {
	t.Helper()
	for line := range strings.Lines(folded) {
		ns, err := strconv.Atoi(strings.TrimSpace(line[strings.LastIndex(line, " "):]))
		bpfOK(t, err)
		if strings.Contains(line, part) {
			sum += time.Duration(ns)
		}
	}
	return sum
}

func TestLiveWhyExportsItsAnswer(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.OnKernels(t, "6.12")
	program, file := causesInC.Copy(t), filepath.Join(t.TempDir(), "why.rec")
	const onTheLock = ";[blocked on a lock"
	live := testkit.Uprobe(t, "why", program, "handle", "--no-system-wide", "--min", "50ms", "--by", "cause",
		"--format", "folded", "--", program, "lock").OK(t).Stdout
	if foldedTime(t, live, "cause=lock;handle;cache_get;") < planted*9/10 || foldedTime(t, live, onTheLock) < planted*9/10 {
		t.Error(live)
	}

	testkit.Uprobe(t, "record", program, "handle", "--why", "--no-system-wide", "-o", file, "--", program, "lock", "sleep").OK(t)
	report := func(flags ...string) testkit.Result {
		return testkit.Uprobe(t, append([]string{"report", file, "--view", "why", "--min", "50ms"}, flags...)...)
	}
	rows := testkit.JSONLines[whyRow](t, report("--json").OK(t).Stdout)
	total, folded := rows[len(rows)-1], report("--format", "folded").OK(t).Stdout
	if foldedTime(t, folded, ";[on CPU") != total.CPU || foldedTime(t, folded, ";[blocked") != total.Blocked ||
		foldedTime(t, folded, ";[preempted") != total.Runnable {
		t.Errorf("the totals are %+v, and the graph is\n%s", total, folded)
	}

	type event struct {
		Name string
		Dur  float64
	}
	var trace struct{ TraceEvents []event }
	bpfOK(t, json.Unmarshal([]byte(report("--format", "chrome").OK(t).Stdout), &trace))
	slept := func(e event) bool {
		return strings.HasPrefix(e.Name, "blocked in a sleep") && e.Dur >= float64(planted.Microseconds())*9/10
	}
	if !slices.ContainsFunc(trace.TraceEvents, slept) {
		t.Errorf("%+v", trace)
	}
	wantText(t, report("--format", "html").OK(t).Stdout, `"timelines":[{`, `cause=\"sleep\"`)
	wantFailure(t, report("--format", "csv"), 2, "why cannot be exported")
	wantText(t, testkit.Uprobe(t, "report", file, "--format", "folded").OK(t).Stderr, "add --view why")

	bpfOK(t, os.Remove(file))
	testkit.Uprobe(t, "record", program, "handle", "--return", "-o", file, "--", program).OK(t)
	wantFailure(t, report("--format", "chrome"), 1, "make a recording with --why")
}

func TestTheCausesOfAnExampleMayComeInAnyOrder(t *testing.T) {
	shown := []string{"f: 5 of 9 calls", "  70%  1s  on a lock", "     at a", "  28%  2s  asleep", "     at b", "..."}
	const output = "f: 6 of 9 calls\n\n  50%  3s  asleep\n     at b\n  9%  1s  on CPU\n  8%  1s  on a lock\n     at a\n"
	if !showsEachCause(shown, output) || showsEachCause(shown, strings.Replace(output, "at a", "at b", 1)) {
		t.Error("the causes are not compared with their stacks")
	}
}
