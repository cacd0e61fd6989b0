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

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/attach/owner"
	"github.com/uprobe/uprobe/internal/test/testkit"
	"github.com/uprobe/uprobe/tracefs"
)

func TestLiveSignalsLeaveNothing(t *testing.T) {
	testkit.AnyArch(t)
	testkit.NeedTracing(t)
	program := callsProgram.Copy(t)
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		run := testkit.Start(t, "count", program, "work", "--json", "--explain")
		run.WaitStderr("Tracing")
		runProgram(t, program, "loop", "5")
		run.Signal(sig)
		result := run.Wait().OK(t)
		if left := leftBy(t, result.Stderr); len(left) > 0 || countsOf(rowsOf(t, result))["work"] != 5 {
			t.Error(sig, left, result)
		}
	}
}

func TestLiveNohupOutlivesTheTerminal(t *testing.T) {
	testkit.AnyArch(t)
	testkit.NeedTracing(t)
	program := callsProgram.Copy(t)
	run := testkit.StartCommand(t, exec.Command("sh", "-c", `trap '' HUP; exec "$@"`, "sh", testkit.Binary(t), "trace", program, "work", "-n", "5"))
	run.WaitStderr("Tracing")
	run.Signal(syscall.SIGHUP)
	runProgram(t, program, "loop", "1")
	run.WaitStdout("work(")
	runProgram(t, program, "loop", "4")
	if result := run.Wait().OK(t); strings.Count(result.Stdout, "work(") != 5 {
		t.Error(result)
	}
}

func TestLiveFailuresLeaveNothing(t *testing.T) {
	testkit.AnyArch(t)
	testkit.NeedTracing(t)
	program := callsProgram.Copy(t)
	for name, c := range map[string]struct{ script, want string }{
		"closed pipe":   {`{ "$UPROBE" trace "$1" work --explain -- "$1" loop 5000; echo "status $?" >&2; } | head -n 1`, "status 0"},
		"full disk":     {`! "$UPROBE" trace "$1" work --explain -o /dev/full -- "$1" loop 5`, "no space left"},
		"kernel refuse": {`! "$UPROBE" trace "$1" early work --explain --arg 'a=@+0x7fffffffffffffffff'`, "uprobe: "},
		"failing exec":  {`printf '\177ELF\0' > "$1.bad"; chmod +x "$1.bad"; ! "$UPROBE" trace "$1" work --explain -- "$1.bad"`, "exec format error"},
	} {
		result := shell(t, c.script, program).OK(t)
		wantText(t, result.Stderr, c.want)
		if runName.MatchString(result.Stderr) && len(leftBy(t, result.Stderr)) > 0 || len(probesOn(t, program)) > 0 {
			t.Errorf("%s left something: %v", name, result)
		}
	}
}

func TestLiveOverwrittenFileEndsTheRun(t *testing.T) {
	testkit.AnyArch(t)
	testkit.NeedTracing(t)
	program := callsProgram.Copy(t)
	run := testkit.Start(t, "count", program, "work")
	run.WaitStderr("Tracing")
	shell(t, `cat "$1" > "$2"`, framedProgram.Path(t), program).OK(t)
	wantFailure(t, run.Wait(), 1, "was opened for writing", "stopped early")
	if left := probesOn(t, program); len(left) > 0 {
		t.Error("left behind:", left)
	}
}

// A packet pipe of one page holds a single write, so the run stalls just after the narration that was read.
func TestLiveKilledAtEveryStep(t *testing.T) {
	testkit.OnKernels(t, "5.10")
	testkit.NeedTracing(t)
	program := callsProgram.Copy(t)
	for step := 1; ; step++ {
		var ends [2]int
		if err := unix.Pipe2(ends[:], unix.O_DIRECT|unix.O_CLOEXEC); err != nil {
			t.Fatal(err)
		}
		if _, err := unix.FcntlInt(uintptr(ends[0]), unix.F_SETPIPE_SZ, os.Getpagesize()); err != nil {
			t.Fatal(err)
		}
		narration, theirs := os.NewFile(uintptr(ends[0]), "narration"), os.NewFile(uintptr(ends[1]), "stderr")
		cmd := exec.Command(testkit.Binary(t), "trace", program, "work", "--return", "--explain", "--", program, "loop", "1")
		cmd.Stderr = theirs
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		theirs.Close()
		told, line := "", make([]byte, os.Getpagesize())
		for writes := 0; writes < step; {
			n, err := narration.Read(line)
			if err != nil {
				t.Fatal(err, told)
			}
			if told += string(line[:n]); runName.Match(line[:n]) {
				writes++
			}
		}
		if name := runName.FindString(told); slices.Contains(deadRuns(t), name) {
			t.Errorf("%s was taken for dead after\n%s", name, told)
		}
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		narration.Close()
		eventually(t, "the watchdog has cleaned up after\n"+told, func() bool { return len(leftBy(t, told)) == 0 })
		if strings.Contains(told, "rmdir ") && strings.Count(told, "echo -:") == 2 {
			if step < 10 {
				t.Error("too few steps:", told)
			}
			return
		}
	}
}

func deadRuns(t *testing.T) (names []string) {
	t.Helper()
	dead, err := owner.FindDead(tracefs.At(testkit.Tracefs))
	if err != nil {
		t.Fatal(err)
	}
	for _, remains := range dead {
		names = append(names, remains.Name)
		remains.Close()
	}
	return names
}

// In a guest, because any other run on the machine would do the cleaning.
func TestGuestDeadRunsAreCleanedAndLiveOnesSpared(t *testing.T) {
	testkit.OnKernels(t, "5.10", "6.1", "6.12")
	testkit.NeedGuest(t)
	program := callsProgram.Copy(t)
	testkit.Uprobe(t, "add", program, "early").OK(t)
	defer testkit.Uprobe(t, "rm", "--all")
	living := testkit.Start(t, "count", program, "work", "--json")
	living.WaitStderr("Tracing")
	for _, cleaner := range [][]string{{"clean"}, {"count", program, "never", "-d", "1ms"}} {
		doomed := testkit.Start(t, "count", program, "work", "--explain")
		doomed.WaitStderr("Tracing")
		for _, watchdog := range childrenOf(t, doomed.Pid) {
			_ = syscall.Kill(watchdog, syscall.SIGKILL)
		}
		doomed.Signal(syscall.SIGKILL)
		narration := doomed.Wait().Stderr
		if len(leftBy(t, narration)) != 2 {
			t.Fatal("the killed run left", leftBy(t, narration))
		}
		wantText(t, testkit.Uprobe(t, "doctor").Stdout, "1 dead run")
		cleaned := testkit.Uprobe(t, cleaner...).OK(t)
		wantText(t, cleaned.Stdout+cleaned.Stderr, "Removed "+runName.FindString(narration))
		if left := leftBy(t, narration); len(left) > 0 {
			t.Error(cleaner, "left", left)
		}
	}
	runProgram(t, program, "loop", "9")
	living.Signal(syscall.SIGINT)
	if result := living.Wait().OK(t); countsOf(rowsOf(t, result))["work"] != 9 {
		t.Error(result)
	}
	wantText(t, testkit.Uprobe(t, "list", "--json").Stdout, `"enabled":true,"hits":1`)
}

func childrenOf(t *testing.T, parent int) (children []int) {
	t.Helper()
	statuses, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range statuses {
		if status, _ := os.ReadFile(path); strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", parent)) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			children = append(children, pid)
		}
	}
	return children
}

func TestLiveTwentyRunsAtOnce(t *testing.T) {
	testkit.OnKernels(t, "nobtf")
	testkit.NeedTracing(t)
	program := callsProgram.Copy(t)
	var runs []*testkit.Process
	for i := range 20 {
		runs = append(runs, testkit.Start(t, "count", program, "work", "--json", "--buffer", "256K", "--", program, "loop", strconv.Itoa(100+i)))
	}
	for i, run := range runs {
		if result := run.Wait().OK(t); countsOf(rowsOf(t, result))["work"] != 100+i {
			t.Error(i, result)
		}
	}
	if left := probesOn(t, program); len(left) > 0 {
		t.Error("left behind:", left)
	}
}
