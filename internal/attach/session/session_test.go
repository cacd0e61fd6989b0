package session

import (
	"bufio"
	"context"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/output/view"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/internal/run/helpers"
	"github.com/uprobe/uprobe/internal/test/testkit"
	"github.com/uprobe/uprobe/tracefs"
)

func TestMain(m *testing.M) {
	helpers.Dispatch()
	testkit.Main(m)
}

var locking = testkit.C("testdata/locking.c", "-O2").Only("amd64", "arm64")

// count runs the fixture under probes on its fn_ functions, after adjust has had its way with them.
func count(t *testing.T, adjust func(*Config)) (rows, notices string) {
	t.Helper()
	testkit.NeedTracing(t)
	program := locking.Copy(t)
	set, err := target.Resolve([]string{program, "fn_*"}, target.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer set.Close()
	placement, err := place.Place(set.Sites, place.Options{})
	if err != nil {
		t.Fatal(err)
	}
	cfg := Config{
		FS: tracefs.At(testkit.Tracefs), Probes: placement.Probes, Command: []string{program}, Route: RouteAuto,
		Notify: func(line string) { notices += line + "\n" },
	}
	adjust(&cfg)
	s, err := Start(context.Background(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	}()
	var out strings.Builder
	counts, err := pipeline.New(s.Table(), s.Names(), view.New(bufio.NewWriter(&out), view.Options{Kind: view.Count}), 0)
	if err != nil {
		t.Fatal(err)
	}
	if err := s.Run(context.Background(), counts); err != nil {
		t.Fatal(err)
	}
	_, rows, _ = strings.Cut(out.String(), "\n")
	return rows, notices
}

func countedFunctions(rows string) (names []string) {
	for line := range strings.Lines(rows) {
		fields := strings.Fields(line)
		names = append(names, fields[0]+" "+fields[len(fields)-1])
	}
	return names
}

func TestLiveInstructionThatOnlyTheKernelRefusesIsSkipped(t *testing.T) {
	rows, notices := count(t, func(cfg *Config) {
		for i, probe := range cfg.Probes {
			if probe.Site.Name == "fn_locked" { // move it onto the instruction that placing would have refused
				cfg.Probes[i].Address += 4
				cfg.Probes[i].Offset += 4
			}
		}
	})
	if got := strings.Join(countedFunctions(rows), ", "); got != "3 fn_last, 1 fn_first" || !strings.Contains(notices, "Skipped fn_locked") {
		t.Error(got, notices)
	}
}

func TestLiveOneEventASite(t *testing.T) {
	var narration strings.Builder
	rows, _ := count(t, func(cfg *Config) { cfg.Pack.Unshared, cfg.Narration = true, &narration })
	if got := strings.Join(countedFunctions(rows), ", "); got != "3 fn_last, 2 fn_locked, 1 fn_first" {
		t.Error(got)
	}
	if told := narration.String(); !strings.Contains(told, "/probe2 ") || strings.Contains(told, `=\`) {
		t.Error("an old kernel would refuse:", told)
	}
}
