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
	"time"
	"unicode/utf8"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

// The scheduler's tracepoints fire for every process, so only guests go without --no-system-wide.

var causesInC = testkit.C("testdata/why/causes.c", "-O2", "-g", "-pthread")

// planted is how long each cause lasts at least.
const planted = 60 * time.Millisecond

type whyParty struct {
	Tid   int
	Comm  string
	Stack []string
}

type whyCause struct {
	State, Reason, Quota string
	Time                 time.Duration `json:"ns"`
	Stack                []string
	Samples              int
	Waker, Rival         whyParty
	IncludesRunnable     bool `json:"includes_runnable"`
}

type whyRow struct {
	Type string
	Args struct {
		Cause    string
		Customer int
	}
	Duration         time.Duration `json:"duration_ns"`
	Age              time.Duration `json:"age_ns"`
	AtLeast          time.Duration `json:"at_least_ns"`
	CPU              time.Duration `json:"cpu_ns"`
	Runnable         time.Duration `json:"runnable_ns"`
	Blocked          time.Duration `json:"blocked_ns"`
	Unknown          time.Duration `json:"unknown_ns"`
	Causes           []whyCause
	Count, Explained int
	Unfinished       int
}

// ownClocks is what causes.c says of one call.
type ownClocks struct {
	helper                        int
	cpu, delayInside, delayAround time.Duration
}

func clocksOf(t *testing.T, stdout, cause string) (c ownClocks) {
	t.Helper()
	_, line, _ := strings.Cut(stdout, "clocks "+cause+" ")
	if _, err := fmt.Sscan(line, &c.helper, &c.cpu, &c.delayInside, &c.delayAround); err != nil {
		t.Fatalf("no clocks for %s in:\n%s", cause, stdout)
	}
	return c
}

func whyRowsIn(t *testing.T, file string) []whyRow {
	t.Helper()
	content, err := os.ReadFile(file)
	bpfOK(t, err)
	return testkit.JSONLines[whyRow](t, string(content))
}

// callFor returns the one call that had a cause planted, once it has checked that the call's time adds up.
func callFor(t *testing.T, rows []whyRow, cause string) whyRow {
	t.Helper()
	i := slices.IndexFunc(rows, func(row whyRow) bool { return row.Type != "total" && row.Args.Cause == cause })
	if i < 0 {
		t.Fatalf("no call is explained for %s: %+v", cause, rows)
	}
	call := rows[i]
	var sum time.Duration
	for _, each := range call.Causes {
		sum += each.Time
	}
	length := call.Duration + call.Age + call.AtLeast
	if call.CPU+call.Runnable+call.Blocked != length || sum != length || call.Unknown != 0 {
		t.Errorf("%s does not add up: %+v", cause, call)
	}
	return call
}

// largest returns a call's largest cause in a state.
func (r whyRow) largest(state string) whyCause {
	for _, cause := range r.Causes {
		if cause.State == state {
			return cause
		}
	}
	return whyCause{}
}

// checkClocks compares a call with the thread's CPU clock, and with the run delay in its schedstat.
func checkClocks(t *testing.T, call whyRow, own ownClocks, seesWakeups bool) {
	t.Helper()
	// The kernel's accounts switch at slightly other moments than its events, many times in a call.
	slack := call.Duration/10 + 2*time.Millisecond
	waiting := call.Runnable
	if !seesWakeups {
		waiting += call.Blocked
	}
	// Time that a hypervisor takes is on CPU here, and on no clock of the thread's, so that has no upper bound.
	together := call.CPU+waiting >= own.cpu+own.delayInside-slack
	apart := call.CPU >= own.cpu-slack && waiting >= own.delayInside-slack && call.Runnable <= own.delayAround+slack
	// An emulator can stall between those moments for any time, which moves that from one state to the other.
	if !together || !apart && !testkit.InGuest() {
		t.Errorf("the program's clocks say %+v of %+v", own, call)
	}
}

// plantedWaits are the causes that block, with the reason, the caller in the program, and the waker's.
var plantedWaits = []struct{ cause, reason, in, waker, wakerIn string }{
	{"lock", "lock", "cache_get", "compactor", "compact"},
	{"sleep", "sleep", "backoff", "[interrupt]", ""},
	{"pipe", "pipe", "receive", "producer", "produce"},
	{"network", "network", "receive", "", ""},
}

func checkPlantedCauses(t *testing.T, rows []whyRow, stdout string, seesWakeups bool) {
	t.Helper()
	for _, want := range plantedWaits {
		call, own := callFor(t, rows, want.cause), clocksOf(t, stdout, want.cause)
		checkClocks(t, call, own, seesWakeups)
		got := call.largest("blocked")
		if got.Time < planted*9/10 || got.Reason != want.reason || got.IncludesRunnable == seesWakeups ||
			len(got.Stack) != 3 || !slices.Equal(got.Stack[1:], []string{want.in, "handle"}) {
			t.Errorf("%s: %+v", want.cause, call)
		}
		if !seesWakeups || want.waker == "" {
			continue
		}
		if waker := got.Waker; waker.Comm != want.waker || waker.Tid != own.helper ||
			want.wakerIn != "" && slices.Index(waker.Stack, want.wakerIn) != 1 {
			t.Errorf("%s was woken by %+v, and not by thread %d", want.cause, waker, own.helper)
		}
	}
	for _, cause := range []string{"busy", "rival"} {
		call, own := callFor(t, rows, cause), clocksOf(t, stdout, cause)
		checkClocks(t, call, own, seesWakeups)
		// A guest that its host starves takes few samples, which may fall anywhere.
		const fewSamples = 10
		got := call.largest("cpu")
		inCrunch := got.Time > call.CPU/2 && slices.Equal(got.Stack, []string{"crunch", "handle"})
		if !inCrunch && (got.Samples >= fewSamples || !testkit.InGuest()) {
			t.Errorf("%s: %+v", cause, call)
		}
		hadTheCPU := func(c whyCause) bool {
			return c.State == "runnable" && c.Time > planted/3 && (!seesWakeups || c.Rival.Comm == "rival" && c.Rival.Tid == own.helper)
		}
		if cause == "rival" && !slices.ContainsFunc(call.Causes, hadTheCPU) {
			t.Errorf("thread %d is not blamed: %+v", own.helper, call)
		}
	}
}

var everyCause = []string{"lock", "sleep", "pipe", "network", "busy", "rival"}

func TestLiveWhyNamesPlantedCausesAlsoFromARecording(t *testing.T) {
	testkit.NeedTracing(t)
	program, file := causesInC.Copy(t), filepath.Join(t.TempDir(), "why.rec")
	args := []string{"record", program, "handle", "--why", "-o", file}
	if !testkit.InGuest() {
		args = append(args, "--no-system-wide")
	}
	recorded := testkit.Uprobe(t, slices.Concat(args, []string{"--", program}, everyCause)...).OK(t)
	report := func(flags ...string) string {
		return testkit.Uprobe(t, append([]string{"report", file, "--view", "why"}, flags...)...).OK(t).Stdout
	}
	rows := testkit.JSONLines[whyRow](t, report("--min", "50ms", "--json"))
	checkPlantedCauses(t, rows, recorded.Stdout, testkit.InGuest())
	if total := rows[len(rows)-1]; total.Type != "total" || total.Count != 306 || total.Explained != len(rows)-1 {
		t.Errorf("%+v", total)
	}

	wantText(t, report(), "handle: the slowest 5 of 306 calls", "The median call takes")
	page := report("--by", "cause")
	wantText(t, page, `handle, cause "lock": 1 call took`, "< cache_get (causes.c:", "blocked on a lock")
	for line := range strings.Lines(page) {
		if utf8.RuneCountInString(line) > len("\n")+80 {
			t.Errorf("too wide: %s", line)
		}
	}
	wantText(t, testkit.Uprobe(t, "report", file, "--view", "count").OK(t).Stdout, "306  handle")
}

// startCauses returns the program as it waits for a byte, after which it plants the causes.
func startCauses(t *testing.T, program string, causes ...string) (process *testkit.Process, sendByte func()) {
	t.Helper()
	cmd := exec.Command(program, append([]string{"wait"}, causes...)...)
	stdin, err := cmd.StdinPipe()
	bpfOK(t, err)
	process = testkit.StartCommand(t, cmd)
	process.WaitStdout("ready")
	return process, func() { fmt.Fprint(stdin, "x") }
}

// waitUntilItReads returns once the program has been blocked on its stdin for the planted time.
func waitUntilItReads(t *testing.T, process *testkit.Process) {
	t.Helper()
	process.WaitStdout("starting stdin")
	// Its state is S before it leaves its CPU, but this file has its system call only after.
	eventually(t, "it blocks", func() bool {
		call, _ := os.ReadFile(fmt.Sprintf("/proc/%d/syscall", process.Pid))
		return strings.HasPrefix(string(call), fmt.Sprint(syscall.SYS_READ, " 0x0 "))
	})
	time.Sleep(planted)
}

// explainHang lets a call hang for a while, and ends the tracer or the program. It also returns how long all that took.
func explainHang(t *testing.T, program, endedBy string, while time.Duration) (rows []whyRow, took time.Duration) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "why.json")
	hung, sendByte := startCauses(t, program, "stdin")
	tracer := testkit.Start(t, "why", program, "handle", "-p", strconv.Itoa(hung.Pid), "--no-system-wide", "--json", "-o", file)
	tracer.WaitStderr("Tracing")
	began := time.Now()
	sendByte()
	waitUntilItReads(t, hung)
	time.Sleep(while)
	if endedBy == "the tracer" {
		tracer.Signal(syscall.SIGINT)
	} else {
		hung.Signal(syscall.SIGTERM)
		hung.Wait()
	}
	took = time.Since(began)
	tracer.Wait().OK(t)
	rows = whyRowsIn(t, file)
	if total := rows[len(rows)-1]; total.Unfinished != 1 {
		t.Errorf("ended by %s: %+v", endedBy, total)
	}
	return rows, took
}

func TestLiveWhyExplainsAHang(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.AnyArch(t)
	program := causesInC.Copy(t)
	hasTheWait := func(row whyRow) bool { return row.Args.Cause == "stdin" && row.Blocked >= planted }
	for _, endedBy := range []string{"the tracer", "the program"} {
		rows, took := explainHang(t, program, endedBy, 0)
		// A call that died with its thread is explained only as far as it was seen to go on, unless that was until about
		// then. A starved tracer may have looked too early or not at all, and gets a longer hang.
		const longestUnseen = 250 * time.Millisecond
		for _, longer := range []time.Duration{10 * time.Second, time.Minute} {
			if endedBy == "the program" && took > longestUnseen && !slices.ContainsFunc(rows, hasTheWait) {
				t.Logf("a hang of %s went unseen", took)
				rows, took = explainHang(t, program, endedBy, longer)
			}
		}
		call := callFor(t, rows, "stdin")
		got := call.largest("blocked")
		if call.Type != "unfinished" || got.Time < planted || got.Reason != "pipe" || !slices.Contains(got.Stack, "receive") {
			t.Errorf("ended by %s: %+v", endedBy, call)
		}
	}
}

// With no scope the events are on the CPUs. The waker is then followed too, so this is with -p as well.
func TestGuestWhyBlamesAQuotaAndAWakerOutside(t *testing.T) {
	testkit.NeedGuest(t)
	testkit.AnyArch(t)
	newCappedPod(t)
	program := causesInC.Copy(t)
	ownName, err := os.ReadFile("/proc/self/comm")
	bpfOK(t, err)
	for _, scoped := range []bool{true, false} {
		file := filepath.Join(t.TempDir(), "why.json")
		capped, sendByte := startCauses(t, program, "stdin", "busy")
		writeSchedCgroup(t, "/pod/capped", "cgroup.procs", strconv.Itoa(capped.Pid))
		args := []string{"why", program, "handle", "--min", "50ms", "--json", "-o", file}
		if scoped {
			args = append(args, "-p", strconv.Itoa(capped.Pid))
		}
		tracer := testkit.Start(t, args...)
		tracer.WaitStderr("Tracing")
		sendByte()
		waitUntilItReads(t, capped)
		before := timeThrottled(t, "/pod")
		sendByte()
		stdout := capped.Wait().OK(t).Stdout
		throttled := timeThrottled(t, "/pod") - before
		if !scoped {
			tracer.Signal(syscall.SIGINT)
		}
		tracer.Wait().OK(t)

		rows := whyRowsIn(t, file)
		waker := callFor(t, rows, "stdin").largest("blocked").Waker
		if waker.Comm != strings.TrimSpace(string(ownName)) || scoped && len(waker.Stack) > 0 {
			t.Errorf("scoped %v: woken by %+v", scoped, waker)
		}
		// The quota stretches the work over seven periods, so it outweighs any real rival, such as the tracer.
		busy := callFor(t, rows, "busy")
		got := busy.largest("runnable")
		checkClocks(t, busy, clocksOf(t, stdout, "busy"), true)
		if got.Quota != "/pod" || got.Time < 2*planted || got.Time > throttled+throttled/10 {
			t.Errorf("scoped %v, throttled for %s: %+v", scoped, throttled, busy)
		}
	}
}

// newCappedPod makes the cgroup /pod/capped, whose parent may use a CPU for 8 ms in each 100.
func newCappedPod(t *testing.T) {
	t.Helper()
	enableControllers(t)
	newSchedCgroup(t, "/pod")
	newSchedCgroup(t, "/pod/capped")
	writeSchedCgroup(t, "/pod", "cpu.max", "8000 100000")
}

func TestGuestWhyBlamesAQuotaInCXXAndGo(t *testing.T) {
	testkit.NeedGuest(t)
	testkit.OnKernels(t, "6.1")
	newCappedPod(t)
	for _, c := range []struct {
		program        *testkit.Fixture
		function, busy string
	}{{causesInCXX, "shop::Till::serve", strconv.Itoa(cxxBusy)}, {causesInGo, "main.handle", "busy"}} {
		program, file := c.program.Copy(t), filepath.Join(t.TempDir(), "why.json")
		before := timeThrottled(t, "/pod")
		testkit.Uprobe(t, "why", program, c.function, "--no-args", "--json", "-o", file, "--",
			"sh", "-c", `echo $$ >"$0" && exec "$@"`, schedCgroupRoot+"/pod/capped/cgroup.procs", program, c.busy).OK(t)
		throttled := timeThrottled(t, "/pod") - before
		slowest := whyRowsIn(t, file)[0]
		if got := slowest.largest("runnable"); got.Quota != "/pod" || got.Time < 2*planted || got.Time > throttled+throttled/10 {
			t.Errorf("%s, throttled for %s: %+v", c.function, throttled, slowest)
		}
	}
}

// timeThrottled returns the kernel's own account of a cgroup's waits for its quota.
func timeThrottled(t *testing.T, cgroup string) time.Duration {
	t.Helper()
	stat, err := os.ReadFile(filepath.Join(schedCgroupRoot, cgroup, "cpu.stat"))
	bpfOK(t, err)
	_, rest, _ := strings.Cut(string(stat), "throttled_usec")
	var microseconds int64
	_, err = fmt.Sscan(rest, &microseconds)
	bpfOK(t, err)
	return time.Duration(microseconds) * time.Microsecond
}

func TestWhyRefusesWhatItCannotExplain(t *testing.T) {
	program := causesInC.Path(t)
	wantFailure(t, testkit.Uprobe(t, "why", program, "handle", "--no-system-wide"), 1, "needs -p, --tid or a command")
	wantFailure(t, testkit.Uprobe(t, "why", program, "handle", "--dry-run"), 1, "cannot follow what threads wait for")
	wantFailure(t, testkit.Uprobe(t, "record", program, "handle", "--no-system-wide"), 2, "needs --why")
}
