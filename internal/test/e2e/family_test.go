package e2e

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

// The programs find their library in the current folder, as a privileged one ignores $ORIGIN and the environment.
var familyPrograms = testkit.Script("family", `
	$CC -O2 -shared -fPIC -Wl,-soname,libtick.so "$1" -o "$DIR/libtick.so"
	build() { $CC -O2 -pthread -fPIE -pie "$@" -L"$DIR" -ltick -Wl,-rpath,.; }
	build "$2" -o "$OUT"
	build "$2" -DSTARTS_PROGRAMS -o "$DIR/starter"
	build "$2" -DSTARTS_PROGRAMS -DSETEUID -o "$DIR/dropper"`,
	"testdata/family/tick.c", "testdata/family/family.c")

// enterFamily makes a private copy of the programs the current folder.
func enterFamily(t *testing.T) {
	t.Helper()
	testkit.NeedTracing(t)
	testkit.Binary(t) // it is built from the package's folder
	t.Chdir(filepath.Dir(familyPrograms.Copy(t)))
}

func needPerfRoute(t *testing.T) {
	t.Helper()
	if err := perfevent.Usable(); err != nil {
		testkit.SkipExpected(t, err.Error())
	}
}

// A fed process is one whose input the test holds.
type fed struct {
	*testkit.Process
	input io.WriteCloser
}

func startFed(t *testing.T, cmd *exec.Cmd) fed {
	t.Helper()
	// Unlike StdinPipe's, this pipe stays open when the process exits before its descendants.
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	cmd.Stdin = reader
	process := testkit.StartCommand(t, cmd)
	t.Cleanup(func() { writer.Close() })
	return fed{process, writer}
}

func startReady(t *testing.T, dir string, command ...string) fed {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = dir
	process := startFed(t, cmd)
	process.WaitStdout("ready")
	return process
}

// patched has a bystander look at its own code.
func (f fed) patched(t *testing.T) bool {
	t.Helper()
	before := len(f.Stdout())
	fmt.Fprintln(f.input)
	eventually(t, "the bystander answers", func() bool { return len(f.Stdout()) > before })
	return strings.Contains(f.Stdout()[before:], "patched")
}

func wantTicks(t *testing.T, result testkit.Result, want int) {
	t.Helper()
	var got int
	for line := range strings.Lines(result.Stdout) {
		if strings.HasPrefix(line, "{") {
			got += countsOf(testkit.JSONLines[traceRow](t, line))["tick"]
		}
	}
	if got != want {
		t.Errorf("counted %d ticks, want %d: %v", got, want, result)
	}
}

func TestLiveDescendantsThatAlreadyRunAreTraced(t *testing.T) {
	testkit.AnyArch(t)
	testkit.OnKernels(t, "5.10", "6.12")
	for flag, want := range map[string]int{"--no-children=false": 90, "--no-children": 20} {
		t.Run(flag, func(t *testing.T) {
			forEachRoute(t, func(t *testing.T, route string) {
				enterFamily(t)
				family := startReady(t, "", "./family", "generations")
				run := testkit.Start(t, "count", "libtick", "tick", "--json", route, flag, "-p", strconv.Itoa(family.Pid))
				run.WaitStderr("Tracing")
				family.input.Close()
				result := run.Wait().OK(t)
				wantTicks(t, result, want)
				wantText(t, result.Stderr, "none lost")
			})
		})
	}
}

func TestLiveTracingOurOwnAncestorLeavesUsOut(t *testing.T) {
	testkit.AnyArch(t)
	testkit.OnKernels(t, "6.12")
	enterFamily(t)
	// Only a child maps the library. The run must end with the shell, although cat waits for the run.
	result := shell(t, `mkfifo in out err
		./family generations <in >out &
		exec 3>in 4<out; read -r _ <&4; family=$!
		{ "$UPROBE" count libtick tick --json -p $$ 2>err | cat; } 3>&- &
		exec 5<err; read -r line <&5; until [ "${line%% *}" = Tracing ]; do read -r line <&5; done
		cat <&5 >&2 3>&- &
		exec 3>&-; wait $family`)
	wantTicks(t, result.OK(t), 90)
}

func TestLiveDaemonIsFollowed(t *testing.T) {
	testkit.AnyArch(t)
	testkit.OnKernels(t, "5.10", "6.12")
	forEachRoute(t, func(t *testing.T, route string) {
		enterFamily(t)
		run := startFed(t, exec.Command(testkit.Binary(t), "count", "./libtick.so", "tick", "--json", route, "--", "./family", "daemon"))
		run.WaitStderr("following them until they are gone")
		run.input.Close()
		result := run.Wait()
		wantFailure(t, result, 7, "none lost")
		wantTicks(t, result, 10)
		if strings.Contains(result.Stdout, fmt.Sprintf("parent %d\n", run.Pid)) {
			t.Error("uprobe adopted the daemon")
		}
	})
}

// makeUndumpable gives a copy of the program a property that has the kernel detach perf when nobody runs it.
func makeUndumpable(t *testing.T, how string) (path string) {
	t.Helper()
	path = "./" + how
	shell(t, `cp family "$1"`, path).OK(t)
	var err error
	switch how {
	case "capable":
		const revision2, effective = 0x02000000, 1
		data := binary.LittleEndian.AppendUint32(nil, revision2|effective)
		data = binary.LittleEndian.AppendUint32(data, 1<<unix.CAP_NET_BIND_SERVICE)
		err = unix.Setxattr(path, "security.capability", append(data, make([]byte, 12)...), 0)
	case "unreadable":
		err = os.Chmod(path, 0o711)
	case "setgid":
		err = os.Chmod(path, 0o755|os.ModeSetgid)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLiveForeseenEscapeCostsTheBystanderAndNoHit(t *testing.T) {
	testkit.AnyArch(t)
	testkit.OnKernels(t, "6.12")
	enterFamily(t)
	needPerfRoute(t)
	startReady(t, "", "./family", "bystand")
	capable, unreadable, setgid := makeUndumpable(t, "capable"), makeUndumpable(t, "unreadable"), makeUndumpable(t, "setgid")
	if err := os.WriteFile("script", []byte("#!/bin/sh\n./family ticks\n"+setgid+" ticks\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	for sign, c := range map[string]struct {
		args []string
		want int
	}{
		"has file capabilities":    {[]string{"--user=65534", "--", capable, "ticks"}, 10},
		"may not read it":          {[]string{"--user=65534", "--", "./starter", "start", unreadable}, 20},
		"is a set-id program":      {[]string{"--user=65534", "--", "./script"}, 20},
		"can change its effective": {[]string{"--", "./dropper", "start"}, 20},
	} {
		result := testkit.Uprobe(t, append([]string{"count", "./libtick.so", "tick", "--json"}, c.args...)...).OK(t)
		wantTicks(t, result, c.want)
		wantText(t, result.Stderr, "slowed too", sign, "none lost")
	}
}

func TestLiveUnforeseenEscape(t *testing.T) {
	testkit.AnyArch(t)
	testkit.OnKernels(t, "6.12")
	enterFamily(t)
	needPerfRoute(t)
	t.Setenv("SECRET", makeUndumpable(t, "unreadable"))
	command := []string{"./libtick.so", "tick", "--user=65534", "--", "./starter", "secret"}

	t.Run("costs nothing where there is no bystander to spare", func(t *testing.T) {
		wantTicks(t, testkit.Uprobe(t, append([]string{"count", "--json"}, command...)...).OK(t), 30)
	})
	t.Run("is a loss, after which the process is traced again", func(t *testing.T) {
		bystander := startReady(t, "", "./family", "bystand")
		run := startFed(t, exec.Command(testkit.Binary(t), append([]string{"trace", "--json"}, command...)...))
		run.WaitStdout(`"type":"lost"`)
		if bystander.patched(t) {
			t.Error("the bystander has a breakpoint")
		}
		run.input.Close()
		result := run.Wait().OK(t)
		wantText(t, result.Stderr, "an unknown number lost")
		wantText(t, result.Stdout, `"reason":"escaped"`)
		_, afterLoss, _ := strings.Cut(result.Stdout, `"type":"lost"`)
		if hits := strings.Count(afterLoss, `"type":"hit"`); hits < 10 {
			t.Errorf("%d hits followed the loss, want the last 10: %v", hits, result)
		}
	})
	t.Run("is a loss in a recording", func(t *testing.T) {
		testkit.Uprobe(t, append([]string{"record", "--route=perf", "-o", "run.rec"}, command...)...).OK(t)
		report := testkit.Uprobe(t, "report", "run.rec", "--view=count", "--json").OK(t)
		wantText(t, report.Stdout, `"lost":null`)
		wantText(t, report.Stderr, "an unknown number lost", "--route instance")
	})
}

// The program and its library are the first files of two filesystems, and so have one inode number.
func TestLiveContainersOfOneImage(t *testing.T) {
	testkit.AnyArch(t)
	testkit.OnKernels(t, "5.10", "6.12")
	enterFamily(t)
	programLayer, libraryLayer := testkit.Mount(t, "tmpfs", ""), testkit.Mount(t, "tmpfs", "")
	shell(t, `cp family "$1"; cp libtick.so "$2"`, programLayer, libraryLayer).OK(t)
	for _, xino := range []string{"off", "on"} {
		t.Run("xino="+xino, func(t *testing.T) {
			image := fmt.Sprintf("xino=%s,lowerdir=%s:%s", xino, programLayer, libraryLayer)
			bystander := startReady(t, testkit.Mount(t, "overlay", image), "./family", "bystand")
			traced := startReady(t, testkit.Mount(t, "overlay", image), "./family", "generations")
			run := testkit.Start(t, "count", "libtick:tick", "family:main", "--json", "-p", strconv.Itoa(traced.Pid))
			run.WaitStderr("Tracing")
			spared := perfevent.Usable() == nil
			if patched := bystander.patched(t); patched == spared {
				t.Errorf("the other container is patched: %v", patched)
			}
			if warned := strings.Contains(run.Stderr(), "slowed too"); warned == spared {
				t.Errorf("the run warned of it: %v", warned)
			}
			traced.input.Close()
			wantTicks(t, run.Wait().OK(t), 90)
		})
	}
}

func TestLiveBufferTooLargeForTheMemoryIsRefused(t *testing.T) {
	testkit.AnyArch(t)
	testkit.OnKernels(t, "6.12")
	enterFamily(t)
	// Were the check missing, these sizes would still be harmless: only the figure that uprobe reads is small.
	if err := os.WriteFile("meminfo", []byte("MemTotal: 9000 kB\nMemAvailable: 9000 kB\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	starved := func(args string) testkit.Result {
		return shell(t, `exec unshare -m sh -ec 'mount --bind meminfo /proc/meminfo; exec "$UPROBE" `+args+`'`)
	}
	wantFailure(t, starved("count ./libtick.so tick --buffer 5M -- ./family ticks"), 125, "over half of the 8 MB available")
	wantFailure(t, starved("serve ./libtick.so:tick ./family:main --buffer 3M --listen 127.0.0.1:0"), 1, "for each of 2 files")
}

// A task may come to run on a CPU that was not present at the start. Here one is only hidden.
func TestLiveCPUThatWasNotPresentIsCovered(t *testing.T) {
	testkit.AnyArch(t)
	testkit.OnKernels(t, "6.12")
	enterFamily(t)
	needPerfRoute(t)
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil || !allowed.IsSet(1) {
		testkit.Skip(t, "needs CPU 1")
	}
	result := shell(t, `echo 0 >present
		exec unshare -m sh -ec 'mount --bind present /sys/devices/system/cpu/present
			exec taskset -c 1 "$UPROBE" count ./libtick.so tick --json --route perf -- ./family ticks'`)
	wantTicks(t, result.OK(t), 10)
}
