package e2e

import (
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

const (
	shapesC    = "testdata/inlined/shapes.c"
	shapesRust = "testdata/inlined/shapes.rs"
	shapesGo   = "testdata/inlined/shapes"
)

// shapesBuild is one way to compile the inlined shapes, and what must be counted right in it.
type shapesBuild struct {
	name string
	// tally is a build of the same source that prints the name of each call.
	tally, program *testkit.Fixture
	// exact rows must be exact, or with allExact every row. counted rows must be right, exact or not.
	exact, counted []string
	allExact       bool
}

var (
	cTally    = testkit.C(shapesC, "-DTALLY")
	rustTally = testkit.Rust(shapesRust, "--cfg", "tally", "-Awarnings")
	goTally   = testkit.Go(shapesGo, "-tags", "tally")

	plainCalls = []string{"plain_call", "plain_tail", "plain_twice", "plain_branchy"}
	ownLoops   = []string{"own_scan", "own_wait", "own_last", "first_last", "guarded_wait"}

	shapesBuilds = []shapesBuild{
		{name: "gcc -O0", tally: cTally, program: testkit.C(shapesC, "-g"), allExact: true},
		{name: "gcc -O3", tally: cTally, program: testkit.C(shapesC, "-g", "-O3"), exact: append(plainCalls, "plain_store"), counted: ownLoops},
		{name: "gcc -Os", tally: cTally, program: testkit.C(shapesC, "-g", "-Os"), exact: plainCalls, counted: ownLoops},
		{name: "clang -O0", tally: cTally, program: testkit.Clang(shapesC, "-g"), allExact: true},
		{name: "clang -O2", tally: cTally, program: testkit.Clang(shapesC, "-g", "-O2"), exact: plainCalls, counted: ownLoops},
		{name: "rustc", tally: rustTally, program: testkit.Rust(shapesRust, "-g"), allExact: true},
		{name: "rustc -O", tally: rustTally, program: testkit.Rust(shapesRust, "-g", "-O"), exact: []string{"shapes::plain_call"}, counted: []string{"shapes::own_wait"}},
		{name: "go", tally: goTally, program: testkit.Go(shapesGo), exact: []string{"main.plainCall"}, counted: []string{"main.ownScan"}},
	}
)

func TestLiveInlinedCountsAreRightOrMarked(t *testing.T) {
	testkit.OnKernels(t, "arm64")
	testkit.NeedTracing(t)
	for _, build := range shapesBuilds {
		t.Run(build.name, func(t *testing.T) {
			calls := map[string]int{}
			for name := range strings.FieldsSeq(testkit.Run(t, exec.Command(build.tally.Path(t))).Stdout) {
				calls[name]++
			}
			exact, approximate := countShapes(t, build.program.Copy(t), slices.Sorted(maps.Keys(calls)))
			for name, want := range calls {
				mustBeExact := build.allExact || slices.Contains(build.exact, name)
				onlyExact := exact[name] > 0 && approximate[name] == 0
				// On arm64 this loop may end in cbnz, whose condition no guard can read, so its rounds stay approximate hits.
				unguarded := name == "first_last" && testkit.Arch() == "arm64"
				switch {
				case exact[name] > want, (onlyExact || mustBeExact) && exact[name] != want:
					t.Errorf("%s ran %d times, but has %d exact hits and %d approximate", name, want, exact[name], approximate[name])
				case slices.Contains(build.counted, name) && !unguarded && exact[name]+approximate[name] != want:
					t.Errorf("%s ran %d times, but has %d hits", name, want, exact[name]+approximate[name])
				}
			}
		})
	}
}

// countShapes counts the named functions and lines, but for those of which the optimiser left nothing.
func countShapes(t *testing.T, program string, names []string) (exact, approximate map[string]int) {
	names = slices.DeleteFunc(names, func(name string) bool {
		set, err := target.Resolve([]string{program, name}, target.Options{})
		if err == nil {
			set.Close()
		}
		return err != nil
	})
	result := testkit.Uprobe(t, slices.Concat([]string{"count", "--json", program}, names, []string{"--", program})...)
	if result.Status != 0 {
		t.Fatal(result)
	}
	type countRow struct {
		Func        string
		Count       int
		Approximate bool
	}
	exact, approximate = map[string]int{}, map[string]int{}
	for _, row := range testkit.JSONLines[countRow](t, result.Stdout) {
		if row.Approximate {
			approximate[row.Func] += row.Count
		} else {
			exact[row.Func] += row.Count
		}
	}
	return exact, approximate
}

// partlyInlined has a function that main calls through a pointer, and then inlines.
var partlyInlined = testkit.C("testdata/inlined/partly.c", "-g")

func TestLiveInlinedCallsAreUntimedInLatencyAndItsReport(t *testing.T) {
	testkit.OnKernels(t, "5.10")
	testkit.NeedTracing(t)
	program := partlyInlined.Copy(t)
	file := filepath.Join(t.TempDir(), "run.rec")
	testkit.Uprobe(t, "record", "-o", file, program, "step", "--return", "--", program).OK(t)
	for _, args := range [][]string{{"latency", "--json", program, "step", "--", program}, {"report", "--json", file, "--view", "latency"}} {
		type latencyRow struct{ Count, Untimed int }
		rows := testkit.JSONLines[latencyRow](t, testkit.Uprobe(t, args...).OK(t).Stdout)
		if want := []latencyRow{{Count: 1, Untimed: 3}}; !slices.Equal(rows, want) {
			t.Errorf("%s gave %+v, want %+v", args[0], rows, want)
		}
	}
}
