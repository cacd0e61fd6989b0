package e2e

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

func TestLiveScriptStopsWhenItsFileIsOverwritten(t *testing.T) {
	testkit.OnKernels(t, "6.1")
	testkit.NeedTracing(t)
	program := firstVersion.Copy(t)
	prepared := testkit.Uprobe(t, "trace", program, "step", "--dry-run").OK(t)
	wantText(t, prepared.Stderr, "Do not overwrite a probed file")
	tracing := testkit.StartCommand(t, onDevice(t, prepared.Stdout))
	shell(t, `touch "$1"`, program).OK(t)
	eventually(t, "the script prints a hit", func() bool {
		runProgram(t, program)
		return strings.Contains(tracing.Stdout(), "_step: ") || tracing.Exited()
	})
	shell(t, `cp "$2" "$1"`, program, secondVersion.Path(t)).OK(t)
	wantFailure(t, tracing.Wait(), 1, "was overwritten, so tracing stopped")
	wantText(t, testkit.Run(t, exec.Command(program)).OK(t).Stdout, secondVersionOutput)
}

func TestMovedCodeInADescendantIsRefused(t *testing.T) {
	program := moverProgram.Copy(t)
	parent := exec.Command("sh", "-c", `"$1" wait; true`, "sh", program)
	input, err := parent.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	process := testkit.StartCommand(t, parent)
	process.WaitStdout("ready")
	pid := strconv.Itoa(process.Pid)
	wantFailure(t, testkit.Uprobe(t, "offset", "-p", pid, program, "moved"), 1, "has moved that code")
	testkit.Uprobe(t, "offset", "-p", pid, program, "stays").OK(t)
	input.Close()
	process.Wait()
}

func TestFIPSWarningWhereTheCommandStartsTheProgramIndirectly(t *testing.T) {
	const warning = "cannot start with GODEBUG=fips140=on"
	program := fipsProgram.Copy(t)
	count := []string{"count", "--dry-run", program, fipsFunction, "--"}
	wantText(t, testkit.Uprobe(t, append(count, "sh", "wrapper.sh")...).OK(t).Stderr, warning)
	if said := testkit.Uprobe(t, append(count, program)...).OK(t).Stderr; strings.Contains(said, warning) {
		t.Errorf("a program that is started directly draws the warning: %s", said)
	}
}

func TestLiveWriteBelowAnOverlayIsNoticedAndNotClaimedToHaveWaited(t *testing.T) {
	testkit.OnKernels(t, "5.10")
	testkit.NeedTracing(t)
	upper := testkit.TempDir(t)
	layers := "lowerdir=" + testkit.TempDir(t) + ",upperdir=" + upper + ",workdir=" + testkit.TempDir(t)
	program := testkit.Mount(t, "overlay", layers) + "/app"
	shell(t, `cp "$1" "$2"`, firstVersion.Path(t), program).OK(t)
	run := testkit.StartCommand(t, exec.Command(testkit.Binary(t), "count", program, "step"))
	run.WaitStderr("Tracing")
	// The size stays the same, so only the contents tell.
	shell(t, `printf X | dd of="$1" bs=1 seek=9 conv=notrunc`, upper+"/app").OK(t)
	wantFailure(t, run.Wait(), 1, "could not be made to wait", "stopped early")
}
