package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

var callsProgram = testkit.C("testdata/run/calls.c", "-O2", "-pthread")

// traceRow is a line of the JSON of trace, tail, count, latency or list.
type traceRow struct {
	Type, Func, Path, Comm, Event, Caller string
	Group, Name, Offset, Stale            string
	Enabled                               bool
	Pid                                   *int
	Tid, Count, Hits                      int
	Time                                  int64 `json:"time_ns"`
	Duration                              int64 `json:"duration_ns"`
	Args                                  map[string]json.RawMessage
	Ret                                   json.RawMessage
	Untimed                               bool `json:"tail_call"`
	Stack                                 []string
}

func rowsOf(t *testing.T, result testkit.Result) []traceRow {
	t.Helper()
	return testkit.JSONLines[traceRow](t, result.Stdout)
}

// runJSON runs a one-run verb, whose own stdout is then the command's alone.
func runJSON(t *testing.T, verb string, args ...string) ([]traceRow, testkit.Result) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "out.json")
	result := testkit.Uprobe(t, append([]string{verb, "--json", "-o", file}, args...)...)
	content, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(result)
	}
	return testkit.JSONLines[traceRow](t, string(content)), result
}

func countsOf(rows []traceRow) map[string]int {
	counts := map[string]int{}
	for _, row := range rows {
		counts[row.Func] += row.Count
	}
	return counts
}

func ofType(rows []traceRow, kind string) []traceRow {
	return slices.DeleteFunc(slices.Clone(rows), func(row traceRow) bool { return row.Type != kind })
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func wantFailure(t *testing.T, result testkit.Result, status int, parts ...string) {
	t.Helper()
	if result.Status != status {
		t.Errorf("want status %d: %v", status, result)
	}
	wantText(t, result.Stderr, parts...)
}

func readTracefs(t *testing.T, file string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(testkit.Tracefs, file))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// probesOn returns the definitions that name a program, which is a private copy.
func probesOn(t *testing.T, program string) []string {
	t.Helper()
	return slices.DeleteFunc(strings.Split(readTracefs(t, "uprobe_events"), "\n"), func(line string) bool {
		return !strings.Contains(line, " "+program+":")
	})
}

var runName = regexp.MustCompile(`uprobe_run_[0-9a-f]{12}`)

// leftBy returns what remains of the run whose --explain output is given.
func leftBy(t *testing.T, narration string) []string {
	t.Helper()
	name := runName.FindString(narration)
	if name == "" {
		t.Fatalf("no run is named in:\n%s", narration)
	}
	left, _ := filepath.Glob(filepath.Join(testkit.Tracefs, "[ei][vn]*", name)) // events and instances
	return left
}

// eventually waits far longer than a loaded, emulated machine needs.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	pause := 10 * time.Millisecond
	if testkit.InGuest() {
		pause *= 5 // each look costs an emulator milliseconds, taken from what it waits for
	}
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(pause) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until", what)
		}
	}
}

// callServer is calls.c waiting to be told how many calls to make.
type callServer struct {
	*testkit.Process
	requests io.WriteCloser
	rounds   int
}

func startCallServer(t *testing.T, command ...string) *callServer {
	t.Helper()
	cmd := exec.Command(command[0], append(command[1:], "serve")...)
	requests, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	server := &callServer{Process: testkit.StartCommand(t, cmd), requests: requests}
	server.WaitStdout("ready")
	return server
}

// call makes n calls of work in an old thread, and n in a new one.
func (s *callServer) call(n int) {
	s.rounds++
	fmt.Fprintln(s.requests, n)
	s.WaitStdout(fmt.Sprintf("done %d\n", s.rounds))
}

func (s *callServer) pid() string { return fmt.Sprint(s.Pid) }

func shell(t *testing.T, script string, args ...string) testkit.Result {
	t.Helper()
	cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Env = append(os.Environ(), "UPROBE="+testkit.Binary(t))
	return testkit.Run(t, cmd)
}
