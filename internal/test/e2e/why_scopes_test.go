package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

var naps = testkit.C("testdata/why/naps.c", "-O2", "-g")

// whyFlags have the slow calls written to a file, with wake-ups where those may be traced.
func whyFlags(file string) []string {
	flags := []string{"--min", "50ms", "--json", "-o", file}
	if !testkit.InGuest() {
		flags = append(flags, "--no-system-wide")
	}
	return flags
}

// checkLock checks the call that waited for a lock. The waker has a stack only if it is followed too.
func checkLock(t *testing.T, file, stdout string, followsWaker bool) {
	t.Helper()
	got := callFor(t, whyRowsIn(t, file), "lock").largest("blocked")
	if got.Time < planted*9/10 || got.Reason != "lock" || slices.Index(got.Stack, "cache_get") != 1 {
		t.Errorf("%+v", got)
	}
	waker, holder := got.Waker, clocksOf(t, stdout, "lock").helper
	if testkit.InGuest() &&
		(waker.Comm != "compactor" || waker.Tid != holder || slices.Contains(waker.Stack, "compact") != followsWaker) {
		t.Errorf("woken by %+v, and not by thread %d", waker, holder)
	}
}

func TestLiveWhyFollowsOneThreadThroughASpan(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.OnKernels(t, "5.10", "6.12")
	program, file := causesInC.Copy(t), filepath.Join(t.TempDir(), "why.json")
	traced, sendByte := startCauses(t, program, "lock")
	args := []string{"why", program, "handle..cache_get%return", "--tid", strconv.Itoa(traced.Pid), "--filter", `cause == "lock"`}
	tracer := testkit.Start(t, append(args, whyFlags(file)...)...)
	tracer.WaitStderr("Tracing")
	sendByte()
	tracer.Wait().OK(t)
	checkLock(t, file, traced.Wait().OK(t).Stdout, false)
}

// The scheduler's tracepoints have the host's thread ids, and all else has those of the namespace.
func TestLiveWhyInsideAPIDNamespace(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.OnKernels(t, "6.1", "6.12")
	program, file := causesInC.Copy(t), filepath.Join(t.TempDir(), "why.json")
	args := slices.Concat([]string{"why", program, "handle"}, whyFlags(file), []string{"--", program, "lock"})
	checkLock(t, file, shell(t, `exec unshare -pf --mount-proc "$UPROBE" "$@"`, args...).OK(t).Stdout, true)
}

func TestGuestWhyTakesANameOrACgroup(t *testing.T) {
	testkit.NeedGuest(t)
	testkit.OnKernels(t, "6.12")
	needCgroupPerf(t)
	enableControllers(t)
	newSchedCgroup(t, "/chosen")
	program := causesInC.Copy(t)
	// The stranger runs the same file, under another name and in another cgroup.
	stranger := filepath.Join(filepath.Dir(program), "stranger")
	bpfOK(t, os.Symlink(program, stranger))
	for _, scope := range [][]string{{"--comm", filepath.Base(program)}, {"--cgroup", "/chosen"}} {
		file := filepath.Join(t.TempDir(), "why.json")
		chosen, startChosen := startCauses(t, program, "lock")
		other, startOther := startCauses(t, stranger, "sleep")
		writeSchedCgroup(t, "/chosen", "cgroup.procs", strconv.Itoa(chosen.Pid))
		tracer := testkit.Start(t, slices.Concat([]string{"why", program, "handle"}, scope, whyFlags(file))...)
		tracer.WaitStderr("Tracing")
		startChosen()
		startOther()
		stdout := chosen.Wait().OK(t).Stdout
		other.Wait().OK(t)
		tracer.Signal(syscall.SIGINT)
		tracer.Wait().OK(t)
		checkLock(t, file, stdout, true)
		if rows := whyRowsIn(t, file); rows[len(rows)-1].Count != 51 {
			t.Errorf("%s did not keep to one process: %+v", scope[0], rows)
		}
	}
}

func TestLiveWhyGivesTimeAfterALossToNoState(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.OnKernels(t, "5.10", "6.12")
	program, file := causesInC.Copy(t), filepath.Join(t.TempDir(), "why.json")
	traced, sendByte := startCauses(t, program, "storm", "stdin", "wait", "lock")
	buffer := "64K"
	if testkit.InGuest() { // there it takes the wake-ups and switches of every process too
		buffer = "256K"
	}
	args := []string{"why", program, "handle", "-p", strconv.Itoa(traced.Pid), "--buffer", buffer}
	tracer := testkit.Start(t, append(args, whyFlags(file)...)...)
	tracer.WaitStderr("Tracing")
	tracer.Signal(syscall.SIGSTOP)
	eventually(t, "the tracer stops", func() bool {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", tracer.Pid))
		return strings.Contains(string(stat), ") T ")
	})
	sendByte()
	waitUntilItReads(t, traced)
	tracer.Signal(syscall.SIGCONT)
	eventually(t, "the tracer catches up", func() bool {
		written, _ := os.ReadFile(file)
		return strings.Contains(string(written), "storm")
	})
	sendByte()
	sendByte()
	result, stdout := tracer.Wait().OK(t), traced.Wait().OK(t).Stdout
	wantText(t, result.Stderr, "shown as unknown")

	storm := whyRowsIn(t, file)[0]
	computed := func(cause whyCause) bool { return slices.Contains(cause.Stack, "crunch") }
	// What came before the loss is kept. In a guest, other processes may have filled the buffer before the call.
	keptItsStart := storm.Blocked > 0 || testkit.InGuest()
	if storm.CPU+storm.Runnable+storm.Blocked+storm.Unknown != storm.Duration || !keptItsStart ||
		storm.Unknown < planted || slices.ContainsFunc(storm.Causes, computed) {
		t.Errorf("%+v", storm)
	}
	checkLock(t, file, stdout, true)
}

// Perf's hits begin before the scheduler's events do, and so must not be taken for calls that never left their CPU.
func TestLiveWhyOfAProcessThatIsAlreadyBusy(t *testing.T) {
	needPerfRoute(t)
	testkit.OnKernels(t, "6.12")
	program, file := naps.Copy(t), filepath.Join(t.TempDir(), "why.json")
	busy := testkit.StartCommand(t, exec.Command(program))
	busy.WaitStdout("ready")
	testkit.Uprobe(t, "why", program, "nap", "-p", strconv.Itoa(busy.Pid), "-d", "1s", "--min", "1ns", "--json", "-o", file,
		"--route=perf", fmt.Sprint("--no-system-wide=", !testkit.InGuest())).OK(t)
	rows := whyRowsIn(t, file)
	if len(rows) < 2 {
		t.Fatalf("%+v", rows)
	}
	for _, call := range rows {
		if call.Type == "call" && call.Blocked+call.Runnable == 0 && call.Unknown == 0 {
			t.Fatalf("it never waited: %+v", call)
		}
	}
}

func TestGuestWhyShowsNoStackOfAChildThatIsLeftOut(t *testing.T) {
	testkit.NeedGuest(t)
	testkit.OnKernels(t, "5.10") // where a thread's events pass to its children too
	program, file := naps.Copy(t), filepath.Join(t.TempDir(), "why.json")
	testkit.Uprobe(t, "why", program, "nap", "--no-children", "--json", "-o", file, "--", program, "20").OK(t)
	rows := whyRowsIn(t, file)
	if waker := rows[len(rows)-1].largest("blocked").Waker; waker.Comm != filepath.Base(program) || len(waker.Stack) > 0 {
		t.Errorf("woken by %+v", waker)
	}
}
