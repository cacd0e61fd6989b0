package packaging

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

// tracedPrograms print their calls of a function that a kernel return probe would crash.
var tracedPrograms = []struct {
	name, site string
	fixture    *testkit.Fixture
}{
	{"Go", "main.price", testkit.Go("testdata/traced").Only("amd64", "arm64")},
	{"C++", "shop::price", testkit.CXX("testdata/traced.cc", "-O2", "-g").Only("amd64", "arm64")},
}

const tracedCalls = 4

// linesAfter returns the rest of each line that starts with the prefix, sorted:
// a call that did not return is known to have ended only later.
func linesAfter(prefix, text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		if rest, found := strings.CutPrefix(line, prefix); found {
			lines = append(lines, rest)
		}
	}
	slices.Sort(lines)
	return lines
}

func wantSameCalls(t *testing.T, programOutput, tracerOutput string) {
	t.Helper()
	made, seen := linesAfter("traced: ", programOutput), linesAfter("seen: ", tracerOutput)
	if len(made) != tracedCalls {
		t.Fatalf("the program did not run to its end:\n%s", programOutput)
	}
	if !slices.Equal(seen, made) {
		t.Errorf("the tracer saw %q, and the program made %q", seen, made)
	}
}

// traceRunning attaches the tracer to the program while that waits, and returns what both printed.
func traceRunning(t *testing.T, tracer, program, site string) (programOutput, tracerOutput string) {
	t.Helper()
	command := exec.Command(program)
	input, err := command.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	traced := testkit.StartCommand(t, command)
	traced.WaitStdout("waiting")
	tracing := testkit.StartCommand(t, exec.Command(tracer, program, site, strconv.Itoa(traced.Pid)))
	tracing.WaitStderr("recording")
	input.Close()
	return traced.Wait().OK(t).Stdout, tracing.Wait().OK(t).Stdout
}

func wantNoProbesOn(t *testing.T, program string) {
	t.Helper()
	if definitions := read(t, testkit.Tracefs, "uprobe_events"); strings.Contains(definitions, program) {
		t.Errorf("probes are left:\n%s", definitions)
	}
}

func TestAnotherModuleTracesSafely(t *testing.T) {
	testkit.NeedHostTracing(t)
	tracer := buildModule(t, read(t, "testdata/tracer/main.go"))
	for _, c := range tracedPrograms {
		t.Run(c.name+" by pid, without helpers", func(t *testing.T) {
			program := c.fixture.Copy(t)
			programOutput, tracerOutput := traceRunning(t, tracer, program, c.site)
			wantSameCalls(t, programOutput, tracerOutput)
			wantNoProbesOn(t, program)
		})
		t.Run(c.name+" as a command", func(t *testing.T) {
			program := c.fixture.Copy(t)
			command := exec.Command(tracer, program, c.site)
			command.Env = append(os.Environ(), "HELPERS=1")
			both := testkit.Run(t, command).OK(t).Stdout
			wantSameCalls(t, both, both)
			wantNoProbesOn(t, program)
		})
	}
}

func TestTheLibraryGuidesProgram(t *testing.T) {
	testkit.NeedHostTracing(t)
	_, source, _ := strings.Cut(read(t, checkout(t), filepath.Join("docs", "library.md")), "```go\n")
	source, _, _ = strings.Cut(source, "```")
	inGo := tracedPrograms[0]
	_, printed := traceRunning(t, buildModule(t, source), inGo.fixture.Copy(t), inGo.site)
	if got := len(linesAfter(inGo.site, printed)); got != tracedCalls {
		t.Errorf("it printed %d calls, want %d:\n%s", got, tracedCalls, printed)
	}
	if want := `o={ID=100, Item="tea"}`; !strings.Contains(printed, want) {
		t.Errorf("it did not print %s:\n%s", want, printed)
	}
}
