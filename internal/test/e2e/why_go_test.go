package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

const goCausesSource = "testdata/why/gocauses"

var (
	causesInGo    = testkit.Go(goCausesSource, "-ldflags=-s -w")
	causesInGo119 = testkit.Script("gocauses",
		`GOROOT=/usr/lib/go-1.19 GOFLAGS= GO111MODULE=off CGO_ENABLED=0 `+oddOldGo+` build `+oddStripGo+` -o "$OUT" "$1"`,
		goCausesSource+"/main.go").Needs(oddOldGo)
	causesInGo386 = testkit.Script("gocauses", `GOARCH=386 CGO_ENABLED=0 go build -o "$OUT" "$1"`,
		goCausesSource+"/main.go").Needs("go").Only("amd64")
)

// goCauseNames is the program's own list, whose indexes are the arguments of its calls.
var goCauseNames = []string{
	"quick", "mutex", "channel", "sleep", "pipe", "network", "syscall", "busy", "rival", "gc", "hang", "pull",
}

// goCalls returns the explained calls in JSON, with the names of their causes.
func goCalls(t *testing.T, lines string) []whyRow {
	t.Helper()
	rows := testkit.JSONLines[whyRow](t, lines)
	for i, numbered := range testkit.JSONLines[struct{ Args struct{ Number int } }](t, lines) {
		rows[i].Args.Cause = goCauseNames[numbered.Args.Number]
	}
	return rows
}

// goCallFor returns the call with a cause, and the CPU time that the program measured in it. The program has read the
// wall clock just inside the call and just around it.
func goCallFor(t *testing.T, rows []whyRow, stdout, cause string) (call whyRow, computed time.Duration) {
	t.Helper()
	var number int
	var inside, around time.Duration
	_, line, _ := strings.Cut(stdout, "clocks "+cause+" ")
	if _, err := fmt.Sscan(line, &number, &inside, &around, &computed); err != nil {
		t.Fatalf("no clocks for %s in:\n%s", cause, stdout)
	}
	call = callFor(t, rows, cause)
	if drift := inside / 100; call.Duration < inside-drift || call.Duration > around+drift {
		t.Errorf("%s took from %v to %v by the program's clock: %+v", cause, inside, around, call)
	}
	return call, computed
}

type goWait struct {
	cause, reason string
	// stack has the callers up to main.handle, and wakerStack the first two of a goroutine.
	stack      []string
	waker      string
	wakerStack []string
}

var goWaits = []goWait{
	{"mutex", "mutex", []string{"sync.(*Mutex).Lock", "main.cacheGet"}, "goroutine", []string{"sync.(*Mutex).Unlock", "main.compact"}},
	{"channel", "channel", []string{"runtime.chanrecv1", "main.await"}, "goroutine", []string{"runtime.chansend1", "main.produce"}},
	{"sleep", "sleep", []string{"time.Sleep", "main.backoff"}, "[go timer]", nil},
	{"pipe", "file", []string{"os.(*File).Read", "main.readPipe"}, "[go runtime]", nil},
	{"network", "network", []string{"net.(*conn).Read", "main.receive"}, "[go runtime]", nil},
	// The goroutine keeps its thread, so the reason is the kernel's, as is any waker.
	{"syscall", "pipe", []string{"syscall.Read", "main.readRaw"}, "", nil},
}

func checkGoWaits(t *testing.T, rows []whyRow, stdout string) {
	t.Helper()
	for _, want := range goWaits {
		call, _ := goCallFor(t, rows, stdout, want.cause)
		got := call.largest("blocked")
		least := planted
		if want.cause == "sleep" || want.cause == "syscall" { // their time starts on the way to the wait
			least -= call.Runnable + call.CPU
		}
		if got.Time < least || got.Reason != want.reason || !slices.Equal(got.Stack, append(want.stack, "main.handle")) {
			t.Errorf("%s: %+v", want.cause, call)
		}
		waker := got.Waker
		if want.waker != "" && (got.IncludesRunnable || waker.Comm != want.waker ||
			!slices.Equal(waker.Stack[:min(len(waker.Stack), 2)], want.wakerStack)) {
			t.Errorf("%s was woken by %+v", want.cause, waker)
		}
	}
}

func checkGoComputing(t *testing.T, rows []whyRow, stdout string) {
	t.Helper()
	for _, cause := range []string{"busy", "rival"} {
		call, computed := goCallFor(t, rows, stdout, cause)
		// The thread's clock also runs while its goroutine is being switched, and stops while a hypervisor has the CPU.
		if call.CPU < computed*8/10 && !testkit.InGuest() || call.CPU+call.Runnable < computed*9/10 {
			t.Errorf("%s computed for %v: %+v", cause, computed, call)
		}
		const fewSamples = 10
		got := call.largest("cpu")
		if !slices.Equal(got.Stack, []string{"main.crunch", "main.handle"}) && (got.Samples >= fewSamples || !testkit.InGuest()) {
			t.Errorf("%s: %+v", cause, call)
		}
		queued := func(c whyCause) bool { return c.Rival.Comm == "[go scheduler]" && c.Time >= time.Millisecond }
		if cause == "rival" && !slices.ContainsFunc(call.Causes, queued) {
			t.Errorf("the run queue is not blamed: %+v", call)
		}
	}
}

func TestLiveWhyFollowsGoroutinesAlsoFromARecording(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.OnKernels(t, "5.10", "6.12", "arm64")
	for _, run := range []struct {
		name     string
		program  *testkit.Fixture
		recorded bool
	}{{"current", causesInGo, false}, {"recorded", causesInGo, true}, {"1.19", causesInGo119, false}} {
		t.Run(run.name, func(t *testing.T) {
			if testkit.InGuest() && run.name == "current" {
				return // the recording tells as much
			}
			program, file := run.program.Copy(t), filepath.Join(t.TempDir(), "out")
			args := []string{"why", "--json", "--min", "1ns"}
			if run.recorded {
				args = []string{"record", "--why"}
			}
			args = append(args, program, "main.handle", "--arg", "number=arg1:s64", "-o", file)
			if !testkit.InGuest() {
				args = append(args, "--no-system-wide")
			}
			args = append(args, "--", program, "mutex", "channel", "sleep", "pipe", "network", "syscall", "busy", "rival",
				"gc", "pull", "hang")
			stdout := testkit.Uprobe(t, args...).OK(t).Stdout
			var rows []whyRow
			if run.recorded {
				rows = goCalls(t, testkit.Uprobe(t, "report", file, "--view", "why", "--json", "--min", "1ns").OK(t).Stdout)
				page := testkit.Uprobe(t, "report", file, "--view", "why", "--by", "number", "--top", "20").OK(t).Stdout
				wantText(t, page, "blocked on a mutex", "woken by goroutine 0x", "in Go's run queue")
				wantText(t, testkit.Uprobe(t, "report", file, "--view", "count").OK(t).Stdout, "111  main.handle")
			} else {
				content, err := os.ReadFile(file)
				bpfOK(t, err)
				rows = goCalls(t, string(content))
			}
			checkGoWaits(t, rows, stdout)
			checkGoComputing(t, rows, stdout)

			collection, _ := goCallFor(t, rows, stdout, "gc")
			if !slices.ContainsFunc(collection.Causes, func(c whyCause) bool { return c.Reason == "GC" }) {
				t.Errorf("%+v", collection)
			}
			pulled, _ := goCallFor(t, rows, stdout, "pull")
			got := pulled.largest("blocked")
			if run.program == causesInGo && (got.Reason != "coroutine" || got.Time < planted*9/10 || got.IncludesRunnable) {
				t.Errorf("%+v", pulled)
			}
			if testkit.InGuest() { // a starved tracer does not get to check on the call before the program exits
				return
			}
			hung := callFor(t, rows, "hang")
			if got := hung.largest("blocked"); hung.Type != "unfinished" || got.Reason != "channel" || got.IncludesRunnable {
				t.Errorf("%+v", hung)
			}
		})
	}
}

func TestWhyRefusesAGoRuntimeThatItCannotFollow(t *testing.T) {
	result := testkit.Uprobe(t, "why", causesInGo386.Path(t), "main.handle", "--no-system-wide", "--", "true")
	wantFailure(t, result, 125, "only amd64 and arm64 are known")
}
