package e2e

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/ebpfx/asm"
	"github.com/uprobe/uprobe/internal/linux/bpfsys"
	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

// These are the ways in which the records of switches could mislead `why`.

// hookSwitches puts a BPF program on sched_switch. One that returns 0, as those of bcc do, keeps it from every perf event.
func hookSwitches(t *testing.T, result int) {
	t.Helper()
	text, err := os.ReadFile("/sys/kernel/tracing/events/sched/sched_switch/id")
	bpfOK(t, err)
	id, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
	bpfOK(t, err)
	code, err := asm.Program{asm.Mov(asm.R0, result), asm.Exit()}.Assemble()
	bpfOK(t, err)
	program, err := bpfsys.LoadProgram("discard", unix.BPF_PROG_TYPE_TRACEPOINT, code, "GPL", nil)
	bpfOK(t, err)
	defer unix.Close(program)
	link, err := bpfsys.OpenTracepoint(id, program)
	bpfOK(t, err)
	t.Cleanup(func() { unix.Close(link) })
}

// startWhy returns once a run follows the calls of handle in a process. It writes its rows to the file.
func startWhy(t *testing.T, program string, pid int, flags ...string) (tracer *testkit.Process, file string) {
	t.Helper()
	file = filepath.Join(t.TempDir(), "why.json")
	tracer = testkit.Start(t, slices.Concat([]string{"why", program, "handle", "-p", strconv.Itoa(pid)}, flags, whyFlags(file))...)
	tracer.WaitStderr("Tracing")
	return tracer, file
}

func TestGuestWhyIsNotMisledByAToolThatDiscardsSwitches(t *testing.T) {
	testkit.NeedGuest(t)
	testkit.OnKernels(t, "6.1")
	program := causesInC.Copy(t)
	explain := func(meanwhile func()) (call whyRow, stderr string) {
		traced, sendByte := startCauses(t, program, "lock")
		tracer, file := startWhy(t, program, traced.Pid)
		meanwhile()
		sendByte()
		stderr = tracer.Wait().OK(t).Stderr
		rows := whyRowsIn(t, file)
		return rows[len(rows)-2], stderr
	}

	t.Run("beside a program that discards nothing", func(t *testing.T) {
		hookSwitches(t, 1)
		call, _ := explain(func() {})
		if got := call.largest("blocked"); got.Time < planted*9/10 || got.Waker.Comm != "compactor" || call.Unknown != 0 {
			t.Errorf("%+v", call)
		}
	})
	if call, _ := explain(func() { hookSwitches(t, 0) }); call.Args.Cause != "lock" || call.Unknown < planted {
		t.Errorf("when the other tool came later: %+v", call)
	}
	call, stderr := explain(func() {})
	wantText(t, stderr, "Wake-ups cannot be traced here", "discards them")
	if got := call.largest("blocked"); got.Time < planted || got.Reason != "lock" || !got.IncludesRunnable {
		t.Errorf("when the other tool came first: %+v", call)
	}
}

// The guests' kernels give a frozen thread a waiting state. The tracker's own test covers one that gives it none.
func TestGuestWhyCallsAFrozenThreadStopped(t *testing.T) {
	testkit.NeedGuest(t)
	testkit.OnKernels(t, "6.1")
	root := t.TempDir()
	if err := unix.Mount("none", root, "cgroup", 0, "freezer"); err != nil {
		testkit.SkipExpected(t, "this kernel has no freezer of the first version: "+err.Error())
	}
	t.Cleanup(func() { bpfOK(t, unix.Unmount(root, 0)) })
	cold := filepath.Join(root, "cold")
	bpfOK(t, os.Mkdir(cold, 0o700))
	t.Cleanup(func() { bpfOK(t, os.Remove(cold)) })
	write := func(name, text string) { bpfOK(t, os.WriteFile(filepath.Join(cold, name), []byte(text), 0o600)) }

	program := causesInC.Copy(t)
	traced, sendByte := startCauses(t, program, "stdin")
	write("cgroup.procs", strconv.Itoa(traced.Pid))
	tracer, file := startWhy(t, program, traced.Pid)
	sendByte()
	waitUntilItReads(t, traced)
	write("freezer.state", "FROZEN")
	eventually(t, "it is frozen", func() bool {
		state, _ := os.ReadFile(filepath.Join(cold, "freezer.state"))
		return string(state) == "FROZEN\n"
	})
	time.Sleep(2 * planted)
	write("freezer.state", "THAWED")
	sendByte()
	tracer.Wait().OK(t)
	traced.Wait().OK(t)

	call := callFor(t, whyRowsIn(t, file), "stdin")
	if !slices.ContainsFunc(call.Causes, func(c whyCause) bool { return c.Reason == "stopped" && c.Time >= planted }) {
		t.Errorf("%+v", call)
	}
}

// checkWaits wants each planted wait with its own stack and reason. If it may be withheld, it must only have no other's.
func checkWaits(t *testing.T, file string, mayBeWithheld bool) {
	t.Helper()
	rows := whyRowsIn(t, file)
	for _, want := range plantedWaits {
		i := slices.IndexFunc(rows, func(row whyRow) bool { return row.Args.Cause == want.cause })
		if i < 0 {
			t.Fatalf("no call is explained for %s: %+v", want.cause, rows)
		}
		got := rows[i].largest("blocked")
		isOwn := got.Time >= planted*9/10 && got.Reason == want.reason && slices.Index(got.Stack, want.in) == 1
		isWithheld := got.Time >= planted*9/10 && got.Reason == "" && len(got.Stack) == 0
		if !isOwn && (!isWithheld || !mayBeWithheld) {
			t.Errorf("%s: %+v", want.cause, rows[i])
		}
	}
}

// sampleSwitches starts another tool on a thread. The function that it returns counts its samples, and those with its own id.
func sampleSwitches(t *testing.T, tid int) (count func() (all, own int)) {
	t.Helper()
	buffers, err := perfevent.MapAll(perfevent.BufferOptions{Size: 1 << 20, Least: 1 << 20, WakePercent: 50})
	bpfOK(t, err)
	t.Cleanup(func() { bpfOK(t, perfevent.CloseAll(buffers)) })
	attr := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_CONTEXT_SWITCHES, Sample: 1, Sample_type: unix.PERF_SAMPLE_IDENTIFIER,
	}
	ids := map[uint64]bool{}
	for _, buffer := range buffers {
		fd, err := perfevent.Open(attr, tid, buffer.CPU)
		bpfOK(t, err)
		t.Cleanup(func() { unix.Close(fd) })
		bpfOK(t, buffer.Collect(fd))
		id, err := unix.IoctlGetInt(fd, unix.PERF_EVENT_IOC_ID)
		bpfOK(t, err)
		ids[uint64(id)] = true
	}
	return func() (all, own int) {
		for _, buffer := range buffers {
			for _, _, body, _ := buffer.Next(); body != nil; _, _, body, _ = buffer.Next() {
				all++
				if ids[binary.NativeEndian.Uint64(body)] {
					own++
				}
			}
		}
		return all, own
	}
}

// sampleOnAnotherClock takes its times from the scheduler's clock, as perf record -e context-switches does.
func sampleOnAnotherClock(t *testing.T, tid int) {
	t.Helper()
	attr := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_CONTEXT_SWITCHES, Sample: 1,
		Sample_type: unix.PERF_SAMPLE_IP | unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME,
	}
	fd, err := unix.PerfEventOpen(&attr, tid, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	bpfOK(t, err)
	t.Cleanup(func() { unix.Close(fd) })
}

// This kernel prepares one sample for all who sample the software event for switches, as the latest of them asks.
func TestGuestWhySharesAThreadWithOtherSamplers(t *testing.T) {
	testkit.NeedGuest(t)
	testkit.OnKernels(t, "6.12")
	program := causesInC.Copy(t)
	causes := []string{"lock", "sleep", "pipe", "network"}

	t.Run("with tracepoints", func(t *testing.T) {
		traced, sendByte := startCauses(t, program, causes...)
		countSamples := sampleSwitches(t, traced.Pid)
		tracer, file := startWhy(t, program, traced.Pid)
		sampleOnAnotherClock(t, traced.Pid)
		sendByte()
		tracer.Wait().OK(t)
		checkWaits(t, file, false)
		if all, own := countSamples(); all < len(causes) || own != all {
			t.Errorf("of the earlier tool's %d samples, %d are its own", all, own)
		}
	})
	t.Run("two runs without them", func(t *testing.T) {
		traced, sendByte := startCauses(t, program, causes...)
		first, file := startWhy(t, program, traced.Pid, "--no-system-wide")
		second, _ := startWhy(t, program, traced.Pid, "--no-system-wide")
		sendByte()
		first.Wait().OK(t)
		second.Wait().OK(t)
		checkWaits(t, file, false)
	})
	t.Run("another clock without them", func(t *testing.T) {
		traced, sendByte := startCauses(t, program, causes...)
		tracer, file := startWhy(t, program, traced.Pid, "--no-system-wide")
		sampleOnAnotherClock(t, traced.Pid)
		sendByte()
		tracer.Wait().OK(t)
		checkWaits(t, file, true)
	})
}
