package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

var (
	sampledProgram = testkit.Script("sampled", `
	build() { $CC -O2 -g -fomit-frame-pointer "$@"; }
	build -pthread "$1" -o "$OUT" -ldl
	for name in first second; do build -shared -fPIC -DNAME=$name "$2" -o "$DIR/lib$name.so"; done`,
		"testdata/sampled/sampled.c", "testdata/sampled/plugin.c")
	sampledGo = testkit.Go("testdata/sampled/gostack", "-ldflags=-s -w")
)

// toStart matches the frames from main outwards. Those in the C library have names only if it has symbols.
const toStart = ` main( \S*libc\S+)+ _start`

// enterSampled makes a private copy of the program and its libraries the current folder.
func enterSampled(t *testing.T) {
	t.Helper()
	testkit.NeedTracing(t)
	testkit.Binary(t) // it is built from the package's folder
	t.Chdir(filepath.Dir(sampledProgram.Copy(t)))
}

// wantStacks matches each row's frames, joined by blanks, against a pattern.
func wantStacks(t *testing.T, rows []traceRow, patterns ...string) {
	t.Helper()
	if len(rows) != len(patterns) {
		t.Fatalf("got %d rows, want %d: %+v", len(rows), len(patterns), rows)
	}
	for i, row := range rows {
		stack := strings.Join(row.Stack, " ")
		if !regexp.MustCompile("^" + patterns[i] + "$").MatchString(stack) {
			t.Errorf("row %d has the stack\n%s\nwant\n%s", i, stack, patterns[i])
		}
	}
}

func TestLiveStacksAreWholeWithoutFramePointers(t *testing.T) {
	enterSampled(t)
	routes := []string{"auto"}
	if perfevent.Usable() == nil {
		routes = append(routes, "perf")
	}
	for _, route := range routes {
		// The program is usually gone before its first hit is read. The report then does without its libraries too.
		recording := filepath.Join(t.TempDir(), "stacks.rec")
		testkit.Uprobe(t, "record", "./sampled", "leaf", "--stack", "--route", route, "-o", recording,
			"--", "./sampled", "alloca", "thread", "signal", "dlopen", "inline", "fork", "20").OK(t)
		if route == routes[len(routes)-1] {
			shell(t, "rm sampled libfirst.so libsecond.so").OK(t)
		}
		wantStacks(t, ofType(rowsOf(t, testkit.Uprobe(t, "report", recording, "--stack", "--json").OK(t)), "hit"),
			"leaf allocates"+toStart,
			`leaf in_thread \S+ \S+`,
			`leaf on_signal( \S+){2,5} raises`+toStart,
			"leaf first loads"+toStart,
			"leaf second loads"+toStart,
			"leaf folded holds_copy"+toStart,
			"leaf forks"+toStart,
			"leaf( descends){20}"+toStart)
	}
}

func TestLiveStackOfStrippedGo(t *testing.T) {
	testkit.OnKernels(t, "6.1")
	testkit.NeedTracing(t)
	program := sampledGo.Copy(t)
	rows, result := runJSON(t, "trace", program, "main.leaf", "--stack", "--", program)
	result.OK(t)
	wantStacks(t, rows, `main.leaf main.folded main.worker( main.main.gowrap1)? runtime.goexit`)
}

func TestLiveDeepStackIsCutUntilTheLimitIsRaised(t *testing.T) {
	testkit.OnKernels(t, "5.10")
	testkit.AnyArch(t)
	enterSampled(t)
	rows, result := runJSON(t, "trace", "./sampled", "leaf", "--stack", "--", "./sampled", "50")
	result.OK(t)
	wantStacks(t, rows, "leaf( descends){30,34}")
	rows, result = runJSON(t, "trace", "./sampled", "leaf", "--stack", "--stack-size", "64K", "--", "./sampled", "50")
	result.OK(t)
	wantStacks(t, rows, "leaf( descends){50}"+toStart)
}

func TestLiveStackPassesPendingKernelReturns(t *testing.T) {
	testkit.OnKernels(t, "6.1")
	enterSampled(t)
	rows, result := runJSON(t, "trace", "./sampled", "leaf", "descends", "--return", "--return-method", "kernel",
		"--stack", "--", "./sampled", "2")
	result.OK(t)
	wantStacks(t, rows, "leaf descends descends"+toStart, "descends descends"+toStart, "descends"+toStart)
}

// Per-CPU events see every process, so the scope is uprobe's own work.
func TestLiveStacksKeepToTheScope(t *testing.T) {
	testkit.AnyArch(t)
	enterSampled(t)
	testkit.NeedTool(t, "unshare")
	// A stranger, and then the traced process and its child, make their hits while the run is on.
	const script = `
		mkfifo go ready
		./sampled wait fork alloca <go >ready &
		traced=$!
		exec 3>go
		read -r _ <ready
		"$UPROBE" trace ./sampled leaf --stack --json --route instance -p $traced $1 2>log &
		until grep -q ^Tracing log; do kill -0 $! || { cat log >&2; exit 1; }; sleep 0.05; done
		./sampled inline
		echo >&3
		wait $!
		rm go ready log`
	const inNamespace = `exec unshare -pf --mount-proc sh -ec "$1" sh "$2"`
	child, own := "leaf forks"+toStart, "leaf allocates"+toStart
	wantStacks(t, ofType(rowsOf(t, shell(t, script, "--no-children").OK(t)), "hit"), own)
	wantStacks(t, ofType(rowsOf(t, shell(t, inNamespace, script, "").OK(t)), "hit"), child, own)
}

func TestLiveStacksOfEveryProcess(t *testing.T) {
	testkit.AnyArch(t)
	testkit.OnKernels(t, "5.10")
	enterSampled(t)
	run := testkit.Start(t, "trace", "./sampled", "leaf", "--stack", "--json", "-n", "1")
	run.WaitStderr("Tracing")
	testkit.Run(t, exec.Command("./sampled", "alloca")).OK(t)
	wantStacks(t, ofType(rowsOf(t, run.Wait().OK(t)), "hit"), "leaf allocates"+toStart)
}

func TestLiveStackWithoutPerfIsOnlyWhatIsCertain(t *testing.T) {
	testkit.AnyArch(t)
	testkit.OnKernels(t, "6.12")
	enterSampled(t)
	testkit.NeedTool(t, "unshare")
	// Without the list of CPUs, no perf buffer can be mapped.
	result := shell(t, `: >empty
		exec unshare -m sh -ec 'mount --bind empty /sys/devices/system/cpu/present
			exec "$UPROBE" trace ./sampled leaf --stack --json -- ./sampled alloca wait </dev/null'`).OK(t)
	wantText(t, result.Stderr, "only the function and its caller")
	rows := testkit.JSONLines[traceRow](t, strings.ReplaceAll(result.Stdout, "waiting\n", ""))
	wantStacks(t, ofType(rows, "hit"), `leaf \S+`)
}

func TestLiveFlameGraphKeepsTheFunctionAroundALine(t *testing.T) {
	testkit.AnyArch(t)
	testkit.OnKernels(t, "6.1")
	source, err := os.ReadFile("testdata/sampled/sampled.c")
	if err != nil {
		t.Fatal(err)
	}
	before, _, _ := strings.Cut(string(source), "signal(SIGUSR1, on_signal)")
	line := fmt.Sprintf("sampled.c:%d", strings.Count(before, "\n")+1)
	enterSampled(t)
	result := testkit.Uprobe(t, "trace", "./sampled", line, "--stack", "--format", "folded", "--", "./sampled", "signal")
	wantText(t, result.OK(t).Stdout, ";main;raises;"+line+" 1")
}
