package e2e

import (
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
	"github.com/uprobe/uprobe/internal/test/testkit"
)

// These are the ways in which sched_switch could mislead `why`.

// discardSwitches does what bcc's tools do: a program that returns 0 keeps a tracepoint from every perf event.
func discardSwitches(t *testing.T) {
	t.Helper()
	text, err := os.ReadFile("/sys/kernel/tracing/events/sched/sched_switch/id")
	bpfOK(t, err)
	id, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
	bpfOK(t, err)
	code, err := asm.Program{asm.Mov(asm.R0, 0), asm.Exit()}.Assemble()
	bpfOK(t, err)
	program, err := bpfsys.LoadProgram("discard", unix.BPF_PROG_TYPE_TRACEPOINT, code, "GPL", nil)
	bpfOK(t, err)
	defer unix.Close(program)
	link, err := bpfsys.OpenTracepoint(id, program)
	bpfOK(t, err)
	t.Cleanup(func() { unix.Close(link) })
}

func TestGuestWhyIsNotMisledByAToolThatDiscardsSwitches(t *testing.T) {
	testkit.NeedGuest(t)
	testkit.OnKernels(t, "6.1")
	program := causesInC.Copy(t)
	explain := func(meanwhile func()) (call whyRow, stderr string) {
		file := filepath.Join(t.TempDir(), "why.json")
		traced, sendByte := startCauses(t, program, "lock")
		tracer := testkit.Start(t, append([]string{"why", program, "handle", "-p", strconv.Itoa(traced.Pid)}, whyFlags(file)...)...)
		tracer.WaitStderr("Tracing")
		meanwhile()
		sendByte()
		stderr = tracer.Wait().OK(t).Stderr
		rows := whyRowsIn(t, file)
		return rows[len(rows)-2], stderr
	}

	if call, _ := explain(func() { discardSwitches(t) }); call.Args.Cause != "lock" || call.Unknown < planted {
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

	program, file := causesInC.Copy(t), filepath.Join(t.TempDir(), "why.json")
	traced, sendByte := startCauses(t, program, "stdin")
	write("cgroup.procs", strconv.Itoa(traced.Pid))
	tracer := testkit.Start(t, append([]string{"why", program, "handle", "-p", strconv.Itoa(traced.Pid)}, whyFlags(file)...)...)
	tracer.WaitStderr("Tracing")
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
