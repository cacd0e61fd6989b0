package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

func TestGuestAddBashMain(t *testing.T) {
	testkit.NeedGuest(t)
	testkit.Uprobe(t, "add", "/bin/bash", "main").OK(t)
	tail := testkit.Start(t, "tail", "-n", "1")
	tail.WaitStderr("Reading")
	runProgram(t, "/bin/bash", "-c", ":")
	wantText(t, tail.Wait().OK(t).Stdout, ": bash_main: (main)\n")
	runProgram(t, "/bin/bash", "-c", ":")
	// Only now is the name certain: the kernel learns it at the task's next switch, which tail can outrun.
	wantText(t, readTracefs(t, "trace"), " bash-", "bash_main: (0x")
	if rows := rowsOf(t, testkit.Uprobe(t, "list", "--json").OK(t)); len(rows) != 1 || rows[0].Hits != 2 || rows[0].Group != "uprobe" {
		t.Errorf("%+v", rows)
	}
	testkit.Uprobe(t, "rm", "bash_main").OK(t)
	if left := readTracefs(t, "uprobe_events"); left != "" {
		t.Error("left behind:", left)
	}
}

func TestGuestOthersProbesAreSparedAndWarnedOf(t *testing.T) {
	testkit.AnyArch(t)
	testkit.NeedGuest(t)
	program := callsProgram.Copy(t)
	offset := rowsOf(t, testkit.Uprobe(t, "offset", program, "early", "--json").OK(t))[0].Offset
	shell(t, `cd "$1"; echo "p:theirs/calls_work $2:$3" >> uprobe_events; echo theirs:calls_work >> set_event`, testkit.Tracefs, program, offset).OK(t)
	testkit.Uprobe(t, "add", program, "work").OK(t)
	if rows := rowsOf(t, testkit.Uprobe(t, "list", "--all", "--json")); len(rows) != 2 || rows[0].Group != "theirs" || rows[0].Func != "early" {
		t.Errorf("%+v", rows)
	}
	runProgram(t, program, "loop", "1")
	for _, args := range [][]string{{"tail", "-n", "2"}, {"off"}, {"rm", "--all"}} {
		wantText(t, testkit.Uprobe(t, args...).OK(t).Stderr, "others' events are enabled in the top-level buffer (theirs/calls_work)")
	}
	testkit.Uprobe(t, "on").OK(t)
	testkit.Uprobe(t, "clean").OK(t)
	if left := readTracefs(t, "uprobe_events"); !strings.HasPrefix(left, "p:theirs/") || strings.Count(left, "\n") != 1 ||
		readTracefs(t, "set_event") != "theirs:calls_work\n" {
		t.Error("what remains is", left)
	}
	shell(t, `cd "$1"; echo "p:theirs/second $2:$3" >> uprobe_events; echo theirs:second >> set_event`, testkit.Tracefs, program, offset).OK(t)
	wantText(t, testkit.Uprobe(t, "rm", "theirs/second").OK(t).Stderr, "enabled in the top-level buffer (theirs/calls_work), and")
	testkit.Uprobe(t, "rm", "theirs/calls_work").OK(t)
}

func TestGuestFindsOrMountsTracefs(t *testing.T) {
	testkit.AnyArch(t)
	testkit.NeedGuest(t)
	const cycle = `"$UPROBE" add "$1" work --explain $2; "$1" loop 2; "$UPROBE" list --json $2; "$UPROBE" rm --all $2`
	for _, c := range []struct{ setUp, flag, want string }{
		{"mount -t debugfs none /sys/kernel/debug", "", ">> /sys/kernel/debug/tracing/uprobe_events"},
		{":", "", "Mounted tracefs at /sys/kernel/tracing"},
		{"mount -t tracefs none /proc/fs", "--tracefs=/proc/fs", ">> /proc/fs/uprobe_events"},
	} {
		result := shell(t, `exec unshare -m sh -ec "$1" sh "$2" "$3"`,
			"umount /sys/kernel/tracing; "+c.setUp+"; "+cycle, callsProgram.Copy(t), c.flag).OK(t)
		wantText(t, result.Stderr, c.want)
		wantText(t, result.Stdout, `"hits":2`)
	}
	wantFailure(t, testkit.Uprobe(t, "list", "--tracefs", "/proc"), 1, "/proc is not a tracefs mount")
}

func TestGuestWithoutRoot(t *testing.T) {
	testkit.AnyArch(t)
	testkit.NeedGuest(t)
	for _, args := range [][]string{{"add", "/bin/bash", "main"}, {"list"}, {"count", "/bin/bash", "main"}} {
		wantFailure(t, testkit.UprobeAsUser(t, args...), 1, "run as root")
	}
	wantText(t, testkit.UprobeAsUser(t, "offset", "/bin/bash", "main").OK(t).Stdout, "p:uprobe/bash_main ")
	examined := testkit.UprobeAsUser(t, "doctor", "--json")
	wantFailure(t, examined, 1, "cannot be used here")
	wantText(t, examined.Stdout, `"status":"fail"`, "run as root")
	wantText(t, testkit.Uprobe(t, "doctor", "--json").OK(t).Stdout,
		`"check":"CONFIG_UPROBE_EVENTS","status":"ok"`, `"check":"lockdown","status":"ok"`, `"check":"PID namespace","status":"ok"`, "bpf(2)")
}

func TestGuestPanicOnWarnForbidsUnboundedStrings(t *testing.T) {
	testkit.NeedGuest(t)
	program := callsProgram.Copy(t)
	set := func(value string) {
		if err := os.WriteFile("/proc/sys/kernel/panic_on_warn", []byte(value), 0); err != nil {
			t.Fatal(err)
		}
	}
	set("1")
	defer set("0")
	for _, verb := range []string{"add", "trace"} {
		wantFailure(t, testkit.Uprobe(t, verb, program, "work", "--arg", "s=arg2:string"), 1, "panic_on_warn")
	}
}
