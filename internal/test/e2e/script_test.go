package e2e

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
	"github.com/uprobe/uprobe/internal/text"
)

// onDevice returns a command that runs a script with nothing but busybox.
func onDevice(t *testing.T, script string, env ...string) *exec.Cmd {
	t.Helper()
	busybox, applets := testkit.NeedTool(t, "busybox"), testkit.TempDir(t)
	testkit.Run(t, exec.Command(busybox, "--install", "-s", applets)).OK(t)
	cmd := exec.Command(filepath.Join(applets, "sh"), "-c", script)
	cmd.Env = append(env, "PATH="+applets)
	return cmd
}

func TestScriptsStopAtAnotherFile(t *testing.T) {
	for _, verb := range []string{"add", "trace"} {
		program, tracefs := callsProgram.Copy(t), filepath.Join(t.TempDir(), "unmounted")
		script := testkit.Uprobe(t, verb, program, "work", "--dry-run", "--tracefs", tracefs).OK(t).Stdout
		for _, change := range []string{`printf X | dd of="$1" bs=1 seek=9 conv=notrunc`, `rm "$1"`} {
			shell(t, change, program).OK(t)
			wantFailure(t, testkit.Run(t, onDevice(t, script)), 1, "the file that this script was made for")
		}
	}
}

func TestLiveScriptsWithControlCharacters(t *testing.T) {
	testkit.OnKernels(t, "5.10")
	w, plain := newWorkspace(t), callsProgram.Copy(t)
	run := func(script string) string {
		t.Helper()
		for line := range strings.SplitSeq(script, "\n") {
			if text.Escape(line) != line {
				t.Errorf("the script has the line %q", line)
			}
		}
		return testkit.Run(t, onDevice(t, script)).OK(t).Stdout
	}
	// A definition can hold the first name, but not the second.
	for i, name := range []string{"a\x1b[2J\xff", "b\u202e\tc\n"} {
		program := filepath.Join(filepath.Dir(plain), name)
		shell(t, `cp "$1" "$2"`, plain, program).OK(t)
		run(w.do("add", program, "work", "--dry-run").OK(t).Stdout)
		printed := run(testkit.Uprobe(t, "trace", program, "early", "--dry-run", "--", program, "say", name).OK(t).Stdout)
		wantText(t, printed, "_early: ")
		if probe := w.listed()[i]; probe.Hits != 1 || probe.Stale != "" {
			t.Errorf("the script's probe in %q is %+v", name, probe)
		}
	}
}

func TestLiveAddScriptSuitsAnotherMachine(t *testing.T) {
	testkit.OnKernels(t, "6.12")
	w, program := newWorkspace(t), callsProgram.Copy(t)
	w.do("add", program, "work").OK(t)
	script := w.do("add", program, "work", "--dry-run").OK(t).Stdout
	// The device has neither the probe nor the instance, and its copy has another inode and time.
	w.do("rm", "--all").OK(t)
	shell(t, `cp "$1" "$1.new"; mv "$1.new" "$1"`, program).OK(t)
	testkit.Run(t, onDevice(t, script)).OK(t)
	runProgram(t, program, "loop", "2")
	if probe := w.listed()[0]; probe.Hits != 2 || probe.Stale != "" {
		t.Errorf("the script's probe is %+v", probe)
	}
	wantFailure(t, testkit.Run(t, onDevice(t, script)), 1, "exists already")

	w.do("enable", "work").OK(t)
	w.guard()
	w.do("disable", "work").OK(t)
	enable := w.do("enable", "work", "--dry-run").OK(t)
	shell(t, `echo >> "$1"`, program).OK(t)
	wantFailure(t, testkit.Run(t, onDevice(t, enable.Stdout)), 1, "the file that this script was made for")
	wantFailure(t, w.do("enable", "work"), 1, "was changed")
}

func TestLiveScriptFindsItsUserAndThreadsWhenItRuns(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.OnKernels(t, "6.1")
	program := callsProgram.Copy(t)
	script := testkit.Uprobe(t, "trace", program, "work", "--dry-run", "--", program, "whoami").OK(t).Stdout
	wantText(t, testkit.Run(t, onDevice(t, script, "SUDO_UID=4321", "SUDO_GID=4321")).OK(t).Stdout, "4321 ", " calls_work: ")
	script = testkit.Uprobe(t, "trace", program, "work", "--dry-run", "--user", "4322", "--", program, "whoami").OK(t).Stdout
	wantText(t, testkit.Run(t, onDevice(t, script, "SUDO_UID=4321")).OK(t).Stdout, "4322 ")

	server := startCallServer(t, program)
	script = testkit.Uprobe(t, "trace", program, "work", "--dry-run", "-p", server.pid()).OK(t).Stdout
	tracing := testkit.StartCommand(t, onDevice(t, script))
	eventually(t, "the script prints a hit", func() bool {
		server.call(1)
		return strings.Contains(tracing.Stdout(), " calls_work: ") || tracing.Exited()
	})
	server.requests.Close()
	server.Wait()
	tracing.Wait().OK(t)
	wantText(t, testkit.Run(t, onDevice(t, script)).Stderr, "this script was made for")
}

func TestGuestScriptTestsPanicOnWarnWhereItRuns(t *testing.T) {
	testkit.NeedGuest(t)
	testkit.OnKernels(t, "6.12")
	program := callsProgram.Copy(t)
	shell(t, "echo 1 > /proc/sys/kernel/panic_on_warn").OK(t)
	defer shell(t, "echo 0 > /proc/sys/kernel/panic_on_warn")
	for _, verb := range []string{"add", "trace"} {
		script := testkit.Uprobe(t, verb, program, "work", "--arg", "s=arg2:string", "--dry-run").OK(t).Stdout
		wantFailure(t, testkit.Run(t, onDevice(t, script)), 1, "panic_on_warn is set here")
	}
}

func TestScriptNamesApproximateEvents(t *testing.T) {
	testkit.NeedArch(t, "amd64")
	script := testkit.Uprobe(t, "trace", pointersProgram.Path(t), "last", "look", "--dry-run").OK(t).Stdout
	if approximate := len(regexp.MustCompile(`/approximate_\w+ /`).FindAllString(script, -1)); approximate != 1 {
		t.Errorf("%d probes are approximate in:\n%s", approximate, script)
	}
	wantText(t, script, "_look /")
}

func TestLiveScriptFinishesCleaningUpAfterASignal(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.OnKernels(t, "6.1")
	program := callsProgram.Copy(t)
	script := testkit.Uprobe(t, "trace", program, "work", "--dry-run", "--", program).OK(t).Stdout
	testkit.Run(t, onDevice(t, strings.Replace(script, "# Stop recording.", "kill -INT $$; kill -TERM $$", 1))).OK(t)
	if left := probesOn(t, program); len(left) > 0 {
		t.Errorf("the script left %v", left)
	}
}
