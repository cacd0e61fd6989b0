package run

import (
	"bufio"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/output/view"
	"github.com/uprobe/uprobe/internal/run/helpers"
	"github.com/uprobe/uprobe/internal/test/testkit"
	"github.com/uprobe/uprobe/tracefs"
)

func TestMain(m *testing.M) {
	helpers.Dispatch()
	testkit.Main(m)
}

var locking = testkit.C("testdata/locking.c", "-O2").Only("amd64", "arm64")

// count runs the fixture under probes on its fn_ functions, by the plan that adjust makes of the usual one.
func count(t *testing.T, narration io.Writer, adjust func(*Plan) (*Plan, error)) (rows, notices string) {
	t.Helper()
	testkit.NeedTracing(t)
	program := locking.Copy(t)
	scope := model.Scope{Command: []string{program}, KeepUser: true}
	usual, _, err := Prepare(Spec{Operands: []string{program, "fn_*"}, Scope: scope, Exact: true}, host.This())
	must(t, err)
	defer usual.Close()
	plan, err := adjust(usual)
	must(t, err)
	probes, formats := len(plan.Probes()), len(plan.layout.Table.Formats)

	notify := func(d diag.Diagnostic) { notices += d.String() + "\n" }
	started, err := Start(t.Context(), plan, Options{FS: tracefs.At(testkit.Tracefs), Notify: notify, Narration: narration})
	must(t, err)
	defer func() { must(t, started.Close()) }()
	var out strings.Builder
	must(t, started.Connect(view.New(bufio.NewWriter(&out), view.Options{Kind: view.Count})))
	must(t, started.Stream(t.Context()))
	if len(plan.Probes()) != probes || len(plan.layout.Table.Formats) != formats {
		t.Error("running changed the plan")
	}
	_, rows, _ = strings.Cut(out.String(), "\n")
	return rows, notices
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func countedFunctions(rows string) (names []string) {
	for line := range strings.Lines(rows) {
		fields := strings.Fields(line)
		names = append(names, fields[0]+" "+fields[len(fields)-1])
	}
	return names
}

func TestLiveInstructionThatOnlyTheKernelRefusesIsSkipped(t *testing.T) {
	rows, notices := count(t, nil, func(usual *Plan) (*Plan, error) {
		probes := slices.Clone(usual.Probes())
		for i, probe := range probes {
			if probe.Site.Name == "fn_locked" { // move it onto the instruction that placing would have refused
				probes[i].Address += 4
				probes[i].Offset += 4
			}
		}
		return PrepareProbes(usual.spec, probes, usual.facts)
	})
	if got := strings.Join(countedFunctions(rows), ", "); got != "3 fn_last, 1 fn_first" {
		t.Error("counted", got)
	}
	if !strings.Contains(notices, "Skipped fn_locked") {
		t.Error("the skip was not told:", notices)
	}
}

func TestLiveOneEventASite(t *testing.T) {
	var narration strings.Builder
	rows, _ := count(t, &narration, (*Plan).unshared)
	if got := strings.Join(countedFunctions(rows), ", "); got != "3 fn_last, 2 fn_locked, 1 fn_first" {
		t.Error(got)
	}
	if told := narration.String(); !strings.Contains(told, "/probe2 ") || strings.Contains(told, `=\`) {
		t.Error("an old kernel would refuse:", told)
	}
}
