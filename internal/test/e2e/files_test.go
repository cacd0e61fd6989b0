package e2e

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

var (
	firstVersion  = testkit.C("testdata/files/versions.c", "-O1", "-DVERSION=1").Only("amd64")
	secondVersion = testkit.C("testdata/files/versions.c", "-O1", "-DVERSION=2").Only("amd64")
)

const secondVersionOutput = "constant 102030405060708\n"

func TestLiveCommandThatOverwritesItsProgramRunsTheNewOneWhole(t *testing.T) {
	testkit.NeedTracing(t)
	program := firstVersion.Copy(t)
	script := `"$1"; touch "$1"; "$1"; cp "$2" "$1" && "$1"`
	rows, result := runJSON(t, "count", program, "step", "--", "sh", "-c", script, "sh", program, secondVersion.Path(t))
	wantText(t, result.Stdout, secondVersionOutput)
	wantFailure(t, result, 125, "was opened for writing")
	if calls := countsOf(rows)["step"]; calls != 2 {
		t.Errorf("counted %d calls before the copy, want 2", calls)
	}
}

func TestLiveTouchEndsNoRun(t *testing.T) {
	testkit.OnKernels(t, "5.10")
	testkit.NeedTracing(t)
	program := firstVersion.Copy(t)
	// The script waits until the lease is whole again, which is the run's verdict.
	script := `touch "$1"; until grep -q "ACTIVE .*:$(stat -c %i "$1") " /proc/locks; do sleep 0.1; done; "$1"`
	rows, result := runJSON(t, "count", program, "step", "--", "timeout", "60", "sh", "-c", script, "sh", program)
	result.OK(t)
	if calls := countsOf(rows)["step"]; calls != 1 {
		t.Errorf("counted %d calls after touch, want 1", calls)
	}
}

func TestLiveWriterWaitsForTheWatchdogOfAKilledRun(t *testing.T) {
	testkit.OnKernels(t, "6.12")
	testkit.NeedTracing(t)
	program := firstVersion.Copy(t)
	run := testkit.Start(t, "count", program, "step")
	run.WaitStderr("Tracing")
	run.Signal(syscall.SIGKILL)
	writer, err := os.OpenFile(program, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	if left := probesOn(t, program); len(left) > 0 {
		t.Error("the writer was let in under", left)
	}
}

// A counter is attached through perf, so only the run itself can take its probes out.
func TestLiveWriterIsAnsweredByAStoppedRun(t *testing.T) {
	testkit.OnKernels(t, "6.12")
	testkit.NeedTracing(t)
	program := firstVersion.Copy(t)
	run := testkit.Start(t, "count", program, "step")
	run.WaitStderr("Tracing")
	runProgram(t, program) // the kernel checks the probed instruction at its first use alone
	run.Signal(syscall.SIGSTOP)
	copied := shell(t, `cp "$2" "$1" && "$1"`, program, secondVersion.Path(t)).OK(t)
	if copied.Stdout != secondVersionOutput {
		t.Fatalf("the new program printed %q, want %q", copied.Stdout, secondVersionOutput)
	}
	wantFailure(t, run.Wait(), 1, "was opened for writing", "stopped early")
}

func TestLiveWriterIsAnsweredWhileOutputIsBlocked(t *testing.T) {
	testkit.OnKernels(t, "6.12")
	testkit.NeedTracing(t)
	program := callsProgram.Copy(t)
	unread, stdout, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer unread.Close()
	defer stdout.Close()
	cmd := exec.Command(testkit.Binary(t), "trace", program, "work", "--json", "--explain")
	cmd.Stdout = stdout
	run := testkit.StartCommand(t, cmd)
	run.WaitStderr("Tracing")
	runProgram(t, program, "loop", "2000") // more lines than a pipe holds
	writer, err := os.OpenFile(program, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	name := runName.FindString(run.Stderr())
	if state := readTracefs(t, "instances/"+name+"/events/"+name+"/enable"); state != "0\n" {
		t.Errorf("the writer was let in while the probes' state was %q", state)
	}
}

func TestLiveReplacedFileIsReportedLiveAndInTheRecording(t *testing.T) {
	testkit.OnKernels(t, "6.1")
	testkit.NeedTracing(t)
	for change, script := range map[string]string{
		"was replaced during the run": `"$1"; cp "$1" "$1.new"; mv "$1.new" "$1"; "$1"`,
		"was deleted during the run":  `rm "$1"`,
	} {
		program := firstVersion.Copy(t)
		saved := program + ".rec"
		live := testkit.Uprobe(t, "record", program, "step", "-o", saved, "--", "sh", "-c", script, "sh", program).OK(t)
		wantText(t, live.Stderr, change)
		if strings.Contains(live.Stderr, "not called") {
			t.Error(live)
		}
		wantText(t, testkit.Uprobe(t, "report", saved).OK(t).Stderr, change)
	}
}
