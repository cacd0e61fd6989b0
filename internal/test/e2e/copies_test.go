package e2e

import (
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

var moverProgram = testkit.C("testdata/copies/mover.c", "-O1", "-g").Only("amd64")

func TestLiveCommandThatRunsACopyOfItsCodeIsExplained(t *testing.T) {
	testkit.OnKernels(t, "6.12")
	testkit.NeedTracing(t)
	program := moverProgram.Copy(t)
	result := shell(t, `ulimit -c 0; exec "$UPROBE" count "$1" moved -- "$1"`, program)
	wantFailure(t, result, 128+int(unix.SIGTRAP), "died of SIGTRAP", "a copy of the probed code")
	if strings.Contains(result.Stderr, "not called") {
		t.Error(result)
	}
}

func TestLiveMovedCodeIsRefusedAndADebuggerIsNoticed(t *testing.T) {
	testkit.OnKernels(t, "6.1")
	testkit.NeedTracing(t)
	program := moverProgram.Copy(t)
	server := startCallServer(t, program)
	count := func(function string) testkit.Result {
		return testkit.Uprobe(t, "count", program, function, "-p", server.pid(), "-d", "1ms")
	}
	wantFailure(t, count("moved"), 1, "has moved that code")
	wantText(t, count("stays").OK(t).Stderr, "no probe on stays was reached while tracing.")

	runtime.LockOSThread() // the thread ends with the test, which detaches it
	if err := unix.PtraceSeize(server.Pid); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Signal(unix.SIGKILL) })
	wantText(t, count("stays").OK(t).Stderr, "is ptraced by", "a debugger can erase probes")
}

func TestKnownCopiersOfCodeAreRefused(t *testing.T) {
	program := moverProgram.Copy(t)
	for _, emulator := range []string{"valgrind", "/usr/bin/qemu-x86_64"} {
		result := testkit.Uprobe(t, "count", program, "stays", "--dry-run", "--", "env", emulator, program)
		wantFailure(t, result, 125, "runs the code from a copy")
	}

	result := testkit.Uprobe(t, "count", program, "stays", "--dry-run", "--", program, "--use-largepages=on")
	wantFailure(t, result, 125, "--use-largepages")
}
