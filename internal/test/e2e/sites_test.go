package e2e

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

// siteWorkload is a real program whose functions are all traced.
type siteWorkload struct {
	fixture *testkit.Fixture
	args    []string
	// inGuest selects fewer functions, as a hit is slow under emulation. Without any, guests leave the program out.
	inGuest []string
	// abandoned matches the functions that the program leaves without returning.
	abandoned string
}

var siteWorkloads = map[string]siteWorkload{
	"bash": {
		fixture:   testkit.Script("bash", `cp /bin/bash "$OUT"; cp "$1" "$DIR"`, "testdata/sites/work.sh", "/bin/bash").Only("amd64"),
		args:      []string{"work.sh"},
		abandoned: `^(_start|main|reader_loop|execute_command(_internal)?|.*exit.*|jump_to_top_level)$`,
	},
	"c++": {
		fixture:   testkit.CXX("testdata/sites/work.cc", "-O2", "-static-libstdc++", "-static-libgcc", "-Wl,--gc-sections"),
		inGuest:   []string{"__cx*", "_Unwind_*", "Square::*"},
		abandoned: `^(_start|__cxa_throw|_Unwind_(RaiseException|Resume)|Square::area.*)$`,
	},
	"rust": {
		fixture:   testkit.Rust("../../binary/flow/testdata/words.rs", "-O"),
		abandoned: `^_start$|panic|^words::checked$`,
	},
	"go": {
		fixture:   testkit.Go("../../binary/flow/testdata/goprog"),
		inGuest:   []string{"main.*", "regexp.(*Regexp).*"},
		abandoned: `^runtime\.|^gogo$|^main\.faults$|^internal/runtime/syscall|^main\.main\.gowrap|^main\.main\.func1$|^sync\.`,
	},
}

// siteRun runs a workload under several uprobe commands at once, each the command of the one before.
// All see one execution, so even addresses and the Go scheduler's choices are the same for them.
type siteRun struct {
	t       *testing.T
	program string
	siteWorkload
}

func eachSiteWorkload(t *testing.T, test func(t *testing.T, run siteRun)) {
	t.Helper()
	testkit.NeedTracing(t)
	for name, workload := range siteWorkloads {
		if testkit.InGuest() && workload.inGuest == nil {
			continue
		}
		t.Run(name, func(t *testing.T) { test(t, siteRun{t, workload.fixture.Copy(t), workload}) })
	}
}

type siteRow struct {
	Type, Func string
	Count      int
	Args       map[string]string
}

// under returns each command's rows, having checked that the program behaved as it does alone.
func (r siteRun) under(commands ...string) (rows [][]siteRow) {
	t := r.t
	t.Helper()
	dir, sites := filepath.Dir(r.program), []string{"*"}
	if testkit.InGuest() {
		sites = r.inGuest
	}
	run := func(line []string) testkit.Result {
		cmd := exec.Command(line[0], line[1:]...)
		cmd.Dir = dir
		return testkit.Run(t, cmd)
	}
	line := append([]string{r.program}, r.args...)
	want := run(line)
	outputs := make([]string, len(commands))
	for i, command := range commands {
		outputs[i] = filepath.Join(t.TempDir(), "rows")
		words := strings.Fields(command)
		line = slices.Concat([]string{testkit.Binary(t), words[0], r.program}, sites, words[1:],
			[]string{"--user", "root", "--json", "-o", outputs[i], "--"}, line)
	}
	if got := run(line); got.Stdout != want.Stdout || got.Status != want.Status || want.Stdout == "" {
		t.Fatalf("alone: %v\ntraced: %v", want, got)
	}
	for _, output := range outputs {
		text, err := os.ReadFile(output)
		if err != nil {
			t.Fatal(err)
		}
		rows = append(rows, testkit.JSONLines[siteRow](t, string(text)))
	}
	return rows
}

// siteKey is a function, with the values that it was given.
type siteKey struct {
	function string
	a, b     string
}

func tallySites(t *testing.T, rows []siteRow) map[siteKey]int {
	t.Helper()
	tally := map[siteKey]int{}
	for _, row := range rows {
		switch row.Type {
		case "":
			tally[siteKey{function: row.Func}] += row.Count
		case "hit", "call", "unfinished":
			tally[siteKey{row.Func, row.Args["a"], row.Args["b"]}]++
		case "lost":
			t.Fatal("events were lost")
		}
	}
	maps.DeleteFunc(tally, func(_ siteKey, count int) bool { return count == 0 })
	return tally
}

func requireSameTally(t *testing.T, exact, other []siteRow) {
	t.Helper()
	want, got := tallySites(t, exact), tallySites(t, other)
	if len(want) < 5 {
		t.Fatalf("only %v was seen", want)
	}
	// When a Go program exits, each of its other threads may be between a function's two probes.
	spare := 8
	all := maps.Clone(want)
	maps.Copy(all, got)
	for key := range all {
		missing := want[key] - got[key]
		if strings.Contains(key.function, "runtime") && 0 < missing && missing <= spare {
			spare -= missing
		} else if missing != 0 {
			t.Errorf("%v: %d, but %d at the exact entry", key, got[key], want[key])
		}
	}
	t.Logf("%d kinds of call agree", len(all))
}

func TestLiveMovedSitesSeeTheSameCalls(t *testing.T) {
	testkit.OnKernels(t, "5.10", "arm64")
	const values = " --arg a=arg1:x64 --arg b=arg2:x64"
	eachSiteWorkload(t, func(t *testing.T, run siteRun) {
		for _, command := range []string{"count", "trace" + values} {
			rows := run.under(command+" --exact", command)
			requireSameTally(t, rows[0], rows[1])
		}
	})
}

func TestLiveReturnsEndEveryCallAndHarmNone(t *testing.T) {
	testkit.OnKernels(t, "nobtf", "arm64")
	eachSiteWorkload(t, func(t *testing.T, run siteRun) {
		rows := run.under("trace --no-args --return --return-method exits --exact", "trace --no-args --return")
		requireSameTally(t, rows[0], rows[1])
		abandoned := regexp.MustCompile(run.abandoned)
		for method, rows := range map[string][]siteRow{"exits": rows[0], "auto": rows[1]} {
			for _, row := range rows {
				if row.Type != "call" && !abandoned.MatchString(row.Func) {
					t.Errorf("by %s, %s is %s", method, row.Func, row.Type)
				}
			}
		}
	})
}
