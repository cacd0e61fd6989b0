package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

// workspace runs the managing verbs in a private instance and group.
type workspace struct {
	t    *testing.T
	name string
}

func newWorkspace(t *testing.T) workspace {
	t.Helper()
	testkit.NeedTracing(t)
	w := workspace{t, testkit.PrivateName()}
	t.Cleanup(func() {
		w.do("rm", "--all").OK(t)
		if state := w.state(); state != "" {
			t.Errorf("rm --all left:\n%s", state)
		}
	})
	return w
}

func (w workspace) do(verb string, args ...string) testkit.Result {
	w.t.Helper()
	flags := []string{verb, "--instance", w.name}
	if verb != "tail" && verb != "on" && verb != "off" {
		flags = append(flags, "--group", w.name)
	}
	return testkit.Uprobe(w.t, append(flags, args...)...)
}

func (w workspace) hits() []traceRow {
	w.t.Helper()
	return rowsOf(w.t, w.do("tail", "--snapshot", "--json").OK(w.t))
}

// state is all that the kernel holds for the workspace.
func (w workspace) state() (state string) {
	for line := range strings.Lines(readTracefs(w.t, "uprobe_events")) {
		if strings.Contains(line, ":"+w.name+"/") || strings.Contains(line, ":"+w.name+"_meta/") {
			// A script's companions lack what is true only of this machine's file.
			state += regexp.MustCompile(`/proc/self/fd/\d+|about_\w+| m0=.*`).ReplaceAllString(line, "...")
		}
	}
	instance := filepath.Join(testkit.Tracefs, "instances", w.name)
	filters, _ := filepath.Glob(filepath.Join(instance, "events", w.name, "*", "filter"))
	for _, file := range append(filters, instance+"/set_event", instance+"/tracing_on") {
		content, _ := os.ReadFile(file)
		state += string(content)
	}
	return state
}

func runProgram(t *testing.T, program string, args ...string) string {
	t.Helper()
	return testkit.Run(t, exec.Command(program, args...)).OK(t).Stdout
}

func TestLiveClassicWorkflow(t *testing.T) {
	w, program := newWorkspace(t), callsProgram.Copy(t)
	added := w.do("add", program, "work", "--arg", "n=arg1:s64").OK(t)
	wantText(t, added.Stdout, "Added and enabled "+w.name+"/calls_work: work at "+program)
	before := w.state()
	wantText(t, w.do("add", program, "work", "--arg", "n=arg1:s64").OK(t).Stdout, "already there")
	if after := w.state(); after != before {
		t.Errorf("adding twice changed\n%sto\n%s", before, after)
	}

	runProgram(t, program, "loop", "3")
	w.do("disable", "calls_work").OK(t)
	runProgram(t, program, "loop", "50")
	w.do("enable", "work").OK(t)
	w.do("off").OK(t)
	runProgram(t, program, "loop", "4")
	listed := w.do("list", "--json").OK(t)
	wantText(t, listed.Stderr, "tracing_on is 0")
	offset := rowsOf(t, testkit.Uprobe(t, "offset", program, "work", "--json").OK(t))[0].Offset
	rows := rowsOf(t, listed)
	if len(rows) != 1 {
		t.Fatalf("got %+v, want 1 probe", rows)
	}
	if rows[0].Hits != 7 {
		t.Errorf("the number of hits is %v, want %v", rows[0].Hits, 7)
	}
	if !rows[0].Enabled {
		t.Errorf("the probe is not enabled")
	}
	if rows[0].Func != "work" {
		t.Errorf("the function is %q, want %q", rows[0].Func, "work")
	}
	if rows[0].Path != program {
		t.Errorf("the path is %q, want %q", rows[0].Path, program)
	}
	if rows[0].Offset != offset {
		t.Errorf("the offset is %v, want %v", rows[0].Offset, offset)
	}
	if rows[0].Group != w.name {
		t.Errorf("the group is %q, want %q", rows[0].Group, w.name)
	}
	w.do("on").OK(t)

	wantText(t, w.do("tail", "--snapshot").OK(t).Stdout, "calls_work: (work) n=2\n")
	hits := rowsOf(t, w.do("tail", "--json", "-n", "3").OK(t))
	if len(hits) != 3 {
		t.Fatalf("got %+v, want 3 hits", hits)
	}
	if hits[2].Type != "hit" {
		t.Errorf("the type is %q, want %q", hits[2].Type, "hit")
	}
	if hits[2].Func != "work" {
		t.Errorf("the function is %q, want %q", hits[2].Func, "work")
	}
	if hits[2].Comm != "calls" {
		t.Errorf("the comm is %q, want %q", hits[2].Comm, "calls")
	}
	if string(hits[2].Args["n"]) != "2" {
		t.Errorf("n is %q, want %q", string(hits[2].Args["n"]), "2")
	}
	if left := w.hits(); len(left) != 0 {
		t.Errorf("tail left %+v", left)
	}
}

func TestLiveAddedReturnsAndControlCharacters(t *testing.T) {
	w, program := newWorkspace(t), callsProgram.Copy(t)
	w.do("add", program, "work", "--arg", "s=arg2:string", "--ret", "s64").OK(t)
	runProgram(t, program, "say", "\x1b[2J\nnot a trace line")
	shown := w.do("tail", "--snapshot").OK(t)
	wantText(t, shown.Stdout, `s="\x1b[2J`, "unparsed: not a trace line", "(main <- work) ret=27")
	if strings.Contains(shown.Stdout, "\x1b") {
		t.Error("an escape reached the terminal")
	}
	if returns := ofType(w.hits(), "return"); len(returns) != 1 || string(returns[0].Ret) != "27" {
		t.Errorf("%+v", returns)
	}
}

func TestLiveOddPathsAndReplacedFiles(t *testing.T) {
	testkit.AnyArch(t)
	w := newWorkspace(t)
	odd := filepath.Join(testkit.TempDir(t), "1 a#b:c à'")
	if err := os.Rename(callsProgram.Copy(t), odd); err != nil {
		t.Fatal(err)
	}
	w.do("add", odd, "work").OK(t)
	runProgram(t, odd, "loop", "2")
	if hits := w.hits(); len(hits) != 2 || hits[0].Path != odd || hits[0].Event != "_1_a_b_c_work" {
		t.Errorf("%+v", hits)
	}
	shell(t, `cp "$1" "$1.new"; mv "$1.new" "$1"`, odd).OK(t)
	wantText(t, w.do("list").OK(t).Stderr, "was replaced after")
	w.do("add", odd, "work").OK(t)
	runProgram(t, odd, "loop", "1")
	rows := rowsOf(t, w.do("list", "--json"))
	if len(rows) != 2 {
		t.Fatalf("got %+v, want 2 probes", rows)
	}
	if rows[0].Stale != "replaced" {
		t.Errorf("the old probe's state is %q, want %q", rows[0].Stale, "replaced")
	}
	if rows[0].Hits != 2 {
		t.Errorf("the old probe's count is %v, want %v", rows[0].Hits, 2)
	}
	if rows[1].Hits != 1 {
		t.Errorf("the new probe's count is %v, want %v", rows[1].Hits, 1)
	}
}

func TestLiveOverwrittenFileIsNotProbedAgain(t *testing.T) {
	testkit.AnyArch(t)
	w, program := newWorkspace(t), callsProgram.Copy(t)
	w.do("add", program, "work").OK(t)
	w.do("disable", "work").OK(t)
	shell(t, `cat "$1" > "$2"`, framedProgram.Path(t), program).OK(t)
	wantText(t, w.do("list").OK(t).Stdout, "(overwritten)")
	wantFailure(t, w.do("enable", "work"), 1, "could corrupt")
	wantFailure(t, w.do("add", program, "work"), 1, "could corrupt")
}

func TestLiveInstancesKeepTheirOwnProbes(t *testing.T) {
	testkit.AnyArch(t)
	w, program, other := newWorkspace(t), callsProgram.Copy(t), testkit.PrivateName()
	w.do("add", program, "work").OK(t)
	before := w.state()
	testkit.Uprobe(t, "add", program, "work", "--group", w.name, "--instance", other).OK(t)
	testkit.Uprobe(t, "rm", "--all", "--group", w.name, "--instance", other).OK(t)
	if _, err := os.Stat(filepath.Join(testkit.Tracefs, "instances", other)); err == nil || w.state() != before {
		t.Error(err, w.state())
	}
}

func TestLiveNamedEventGrows(t *testing.T) {
	testkit.AnyArch(t)
	w, program := newWorkspace(t), callsProgram.Copy(t)
	w.do("add", program, "work", "--name", "both").OK(t)
	w.do("add", program, "early", "--name", "both").OK(t)
	runProgram(t, program, "loop", "1")
	if hits := w.hits(); len(hits) != 2 || hits[0].Func != "early" || hits[1].Func != "work" {
		t.Errorf("%+v", hits)
	}
	wantFailure(t, w.do("add", program, "loop", "--name", "both", "--arg", "n=arg1"), 1, "exists with another definition")
	w.do("add", program, "work", "--name", "valued", "--arg", "n=arg1").OK(t)
	before := w.state()
	wantFailure(t, w.do("add", program, "work", "--name", "valued", "--arg", "n=arg2"), 1, "exists with another definition")
	if w.state() != before {
		t.Error("the refused add changed", w.state())
	}
}

func TestLiveFailedAddLeavesNothing(t *testing.T) {
	testkit.AnyArch(t)
	w, program := newWorkspace(t), callsProgram.Copy(t)
	offset := rowsOf(t, testkit.Uprobe(t, "offset", program, "work", "--json").OK(t))[0].Offset
	definition := "p:" + w.name + "/bad " + program + ":" + offset
	refused := w.do("add", "--raw", definition+" a=%nope")
	wantFailure(t, refused, 1, "Invalid register name", "  "+definition+" a=%nope\n  "+strings.Repeat(" ", len(definition)+3)+"^")
	wantFailure(t, w.do("add", "--raw", definition, "--filter", "nothing > 1"), 1, "Field not found")
	wantFailure(t, w.do("add", "--raw", definition+"(0x10)"), 1, "no USDT note")
	wantFailure(t, w.do("add", program, "work+1"), 1, "cannot probe")
	wantFailure(t, w.do("add", program, "work", "worq"), 1, "did you mean work")
	if state := w.state(); state != "" {
		t.Error("left behind:", state)
	}
	w.do("add", "--raw", definition).OK(t)
	runProgram(t, program, "loop", "2")
	if hits := w.hits(); len(hits) != 2 || hits[0].Func != "work" {
		t.Errorf("%+v", hits)
	}
}

func TestLiveAddedReturnsSpareUnwinders(t *testing.T) {
	w, thrower, goProgram := newWorkspace(t), throwProgram.Copy(t), goroutinesProgram.Copy(t)
	for program, function := range map[string]string{thrower: "risky", goProgram: "main.recurse"} {
		offset := rowsOf(t, testkit.Uprobe(t, "offset", program, function, "--json").OK(t))[0].Offset
		wantFailure(t, w.do("add", "--raw", "r:e "+program+":"+offset), 1, "could kill the program")
	}
	wantFailure(t, w.do("add", goProgram, "main.recurse%return", "--return-method", "kernel"), 1, "crashes Go")
	w.do("add", thrower, "risky%return", "--ret", "s64").OK(t)
	if result := testkit.Run(t, exec.Command(thrower)); result.Stdout != thrownOutput || result.Status != 3 {
		t.Error(result)
	}
	if returns := ofType(w.hits(), "return"); len(returns) != 5 || string(returns[4].Ret) != "8" {
		t.Errorf("%+v", returns)
	}
}

func TestLiveDryRunMatchesTheRealThing(t *testing.T) {
	testkit.AnyArch(t)
	w, program := newWorkspace(t), callsProgram.Copy(t)
	odd := filepath.Join(filepath.Dir(program), "it's #1")
	shell(t, `cp "$1" "$2"`, program, odd).OK(t)
	operations := [][]string{
		{"add", program, "work", "--return", "--return-method", "exits", "--arg", "n=arg1:s32", "--filter", "n > 1"},
		{"add", odd, "early"},
		{"disable", "early"},
		{"off"},
		{"rm", "work"},
		{"rm", "--all"},
	}
	var states []string
	for _, op := range operations {
		explained := w.do(op[0], append(op[1:], "--explain")...).OK(t)
		wantText(t, explained.Stderr, "> "+testkit.Tracefs)
		states = append(states, w.state())
	}
	for i, op := range operations {
		before := w.state()
		script := w.do(op[0], append(op[1:], "--dry-run")...).OK(t).Stdout
		if w.state() != before {
			t.Errorf("%v --dry-run changed the kernel", op)
		}
		if shell(t, script).OK(t); w.state() != states[i] {
			t.Errorf("the script of %v left\n%s\nand the command\n%s", op, w.state(), states[i])
		}
	}
}

func TestDryRunNeedsNoRoot(t *testing.T) {
	program := callsProgram.Copy(t)
	wantText(t, testkit.UprobeAsUser(t, "add", program, "work", "--dry-run").OK(t).Stdout,
		"'p:uprobe/calls_work "+program+":0x", "events/uprobe/calls_work/enable")
	wantText(t, testkit.UprobeAsUser(t, "latency", program, "work", "--dry-run").OK(t).Stdout, "mkdir", "/trace_pipe", "rmdir")
}

func TestDryRunScriptNeedsNoParticularFolder(t *testing.T) {
	dir := filepath.Dir(callsProgram.Copy(t))
	for _, verb := range []string{"add", "trace"} {
		script := shell(t, `cd "$1"; cp calls 'a b'; "$UPROBE" "$2" './a b' work --dry-run`, dir, verb).OK(t).Stdout
		wantText(t, script, "9< '"+dir+"/a b'")
	}
}

func TestFunctionThatNeverReturnsIsPointedOut(t *testing.T) {
	program := callsProgram.Path(t)
	for site, want := range map[string]string{"_start": "_start never returns", "_star*": "Functions that never return"} {
		wantText(t, testkit.Uprobe(t, "add", program, site, "--return", "--dry-run").OK(t).Stderr, want)
	}
	if result := testkit.Uprobe(t, "add", program, "work", "--return", "--dry-run").OK(t); strings.Contains(result.Stderr, "never return") {
		t.Error(result)
	}
}

func TestUsageMistakes(t *testing.T) {
	program := callsProgram.Path(t)
	for want, args := range map[string][]string{
		"did you mean trace":   {"trase"},
		"name a binary":        {"add"},
		"name the probes":      {"rm"},
		"legal event name":     {"add", program, "work", "--name", "a-b"},
		"knows no symbols":     {"add", "--raw", "p:e /bin/sh:main"},
		"with its unit":        {"trace", program, "work", "-d", "10"},
		"not both":             {"count", program, "work", "-p", "1", "--", "true"},
		"followed by":          {"count", program, "work", "--"},
		"from 4K to 64K":       {"count", program, "work", "--by", "stack", "--stack-size", "1M"},
		"from 4K to 1G":        {"count", program, "work", "--buffer", "9G"},
		"choose one of":        {"latency", program, "work", "--return-method", "x"},
		"there is no user \"?": {"count", program, "work", "--user", "?", "--", "true"},
	} {
		wantFailure(t, testkit.Uprobe(t, args...), 2, want)
	}
}
