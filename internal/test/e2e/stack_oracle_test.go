package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

type shownFrame struct {
	Func, Path, File string
	Line             int
	Inlined          bool
}

type shownStack struct {
	Frames []shownFrame
	Status string `json:"stack_status"`
}

// chain is a program that calls its leaf twice, from different threads or goroutines.
type chain struct {
	name, leaf string
	// mangled says that tools spell the names of its functions differently.
	mangled bool
	program *testkit.Fixture
}

// chains is a function, so that guests, which cannot run the test, are spared the builds.
func chains() (all []chain) {
	const c, rust, golang = "testdata/oracle/chain.c", "testdata/oracle/chain.rs", "testdata/oracle/gochain"
	for _, level := range []string{"0", "2"} {
		all = append(all,
			chain{"gcc -O" + level, "leaf", false, testkit.C(c, "-g", "-O"+level, "-pthread")},
			chain{"clang -O" + level, "leaf", false, testkit.Clang(c, "-g", "-O"+level, "-pthread")},
			chain{"rustc -O" + level, "leaf", true, testkit.Rust(rust, "-g", "-Copt-level="+level)})
	}
	return append(all,
		chain{"gcc split", "leaf", false, splitBuild(c, "$CC -g -O2 -pthread -gsplit-dwarf", "")},
		chain{"go -N -l", "main.leaf", false, testkit.Go(golang, "-gcflags=-N -l")},
		chain{"go", "main.leaf", false, testkit.Go(golang)})
}

func TestStacksMatchGDBAndPerf(t *testing.T) {
	testkit.NeedHostTracing(t)
	for _, c := range chains() {
		t.Run(c.name, func(t *testing.T) {
			program := c.program.Copy(t)
			result := testkit.Uprobe(t, "trace", program, c.leaf, "--stack", "--json", "--", program).OK(t)
			ours := testkit.JSONLines[shownStack](t, result.Stdout)
			if len(ours) != 2 {
				t.Fatalf("want two hits: %v", result)
			}
			for _, stack := range ours {
				if stack.Status != "" {
					t.Errorf("a stack is cut: %+v", stack)
				}
			}
			t.Run("gdb", func(t *testing.T) {
				wantSameStacks(t, ours, gdbStacks(t, program, c.leaf), c.inSource(program))
			})
			if strings.HasPrefix(c.leaf, "main.") { // perf's DWARF mode stops at the first frame of Go code
				return
			}
			t.Run("perf", func(t *testing.T) {
				wantSameStacks(t, ours, perfStacks(t, program, c.leaf), c.inMachine(program))
			})
		})
	}
}

// A speller words what two tools must agree on about a frame, or returns "" to leave the frame out.
type speller func(depth int, frame shownFrame) string

// inMachine leaves out inlined calls. In libraries it leaves out names too, as their functions have several.
func (c chain) inMachine(program string) speller {
	return func(_ int, frame shownFrame) string {
		switch {
		case frame.Inlined:
			return ""
		case frame.Path != program || c.mangled:
			return filepath.Base(frame.Path)
		}
		return frame.Func
	}
}

// inSource adds the program's inlined calls and lines. The leaf's line depends on how far its prologue has run.
func (c chain) inSource(program string) speller {
	return func(depth int, frame shownFrame) string {
		if frame.Path != program || depth == 0 {
			return c.inMachine(program)(depth, frame)
		}
		if c.mangled {
			frame.Func = ""
		}
		return fmt.Sprintf("%s %s:%d inlined=%t", frame.Func, filepath.Base(frame.File), frame.Line, frame.Inlined)
	}
}

func wantSameStacks(t *testing.T, ours, theirs []shownStack, spell speller) {
	t.Helper()
	words := func(stacks []shownStack) string {
		var b strings.Builder
		for _, stack := range stacks {
			for depth, frame := range stack.Frames {
				if line := spell(depth, frame); line != "" {
					b.WriteString(line + "\n")
				}
			}
			b.WriteString("\n")
		}
		return b.String()
	}
	if got, want := words(ours), words(theirs); got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

func gdbStacks(t *testing.T, program, leaf string) []shownStack {
	t.Helper()
	testkit.NeedFeature(t, "a gdb with Python", "gdb", "-nx", "-batch", "-ex", "python pass")
	gdb := exec.Command("gdb", "-nx", "-batch", "-iex", "set auto-load off", "-iex", "set debuginfod enabled off",
		"-ex", "break "+leaf, "-x", "testdata/oracle/frames.py", program)
	lines := slices.Collect(strings.Lines(testkit.Run(t, gdb).OK(t).Stdout))
	lines = slices.DeleteFunc(lines, func(line string) bool { return !strings.HasPrefix(line, `{"frames"`) })
	lines = slices.Compact(lines) // a goroutine that is preempted at a breakpoint stops there again
	return testkit.JSONLines[shownStack](t, strings.Join(lines, ""))
}

func perfStacks(t *testing.T, program, leaf string) (stacks []shownStack) {
	t.Helper()
	testkit.NeedTool(t, "perf")
	offset := rowsOf(t, testkit.Uprobe(t, "offset", program, leaf, "--json").OK(t))[0].Offset
	const script = `events=$1 group=$2 program=$3 offset=$4
		cd "$5"
		echo "p:$group/leaf $program:$offset" >> "$events"
		trap 'echo "-:$group/leaf" >> "$events"' EXIT
		perf --buildid-dir ids record -q -N -B --no-bpf-event -e "$group:leaf" --call-graph dwarf -o data -- "$program"
		perf --buildid-dir ids script -i data -F ip,sym,dso --no-inline --no-demangle`
	events := filepath.Join(testkit.Tracefs, "uprobe_events")
	printed := shell(t, script, events, testkit.PrivateName(), program, offset, t.TempDir()).OK(t).Stdout
	for sample := range strings.SplitSeq(strings.TrimSpace(printed), "\n\n") {
		var stack shownStack
		for line := range strings.Lines(strings.TrimSpace(sample)) {
			fields := strings.Fields(line) // such as: 1139 leaf (/tmp/chain)
			frame := shownFrame{Func: fields[1], Path: strings.Trim(fields[len(fields)-1], "()")}
			stack.Frames = append(stack.Frames, frame)
		}
		stacks = append(stacks, stack)
	}
	return stacks
}

func TestLiveSummaryCountsCutStacks(t *testing.T) {
	testkit.OnKernels(t, "6.12")
	testkit.NeedTracing(t)
	program := callsProgram.Copy(t)
	// The stack of the last of 1000 nested calls cannot fit in 4 KB.
	result := testkit.Uprobe(t, "trace", program, "recurse", "--arg", "n=arg1:s64", "--filter", "n == 1",
		"--stack", "--stack-size", "4K", "--", program, "recurse", "1000").OK(t)
	wantText(t, result.Stdout, "... (stack copy too small)")
	wantText(t, result.Stderr, "1 stack cut short")
}

func TestLiveFlameGraphInOneCommand(t *testing.T) {
	testkit.OnKernels(t, "nobtf")
	testkit.NeedTracing(t)
	program := callsProgram.Copy(t)
	folded := testkit.Uprobe(t, "count", program, "inner", "--format", "folded", "--", program, "nest").OK(t).Stdout
	if !strings.HasPrefix(folded, "_start;") {
		t.Errorf("the stack is not whole, or the command's output is in it:\n%s", folded)
	}
	wantText(t, folded, ";main;outer;inner ")

	page := filepath.Join(t.TempDir(), "flame.html")
	testkit.Uprobe(t, "latency", program, "inner", "--format", "html", "-o", page, "--", program, "nest").OK(t)
	content, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	wantText(t, string(content), `{"name":"outer"`, `"timed":true`, "</html>")
}

func TestFormatRefusesFlagsThatItWouldIgnore(t *testing.T) {
	for _, flags := range [][]string{{"--json"}, {"--hist", "arg1"}, {"-i", "1s"}, {"--top", "3"}} {
		result := testkit.Uprobe(t, append([]string{"count", "./absent", "f", "--format", "folded"}, flags...)...)
		wantFailure(t, result, 2, "leave one of them out")
	}
}
