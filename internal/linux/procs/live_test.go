package procs

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

var places = testkit.Script("alpha", `
	for name in alpha omega; do
		$CC -no-pie -pthread -DMARK=$name -o $DIR/$name "$1"
		$CC -shared -fPIC -DMARK=in_$name -o $DIR/$name.so "$1"
	done
	$CC -static -pthread -DSTATIC -DMARK=alone -o $DIR/alone "$1"
	${CROSS}strip -o $DIR/stripped $DIR/alpha`, "testdata/places.c")

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A place is the program's own word on where a function was.
type place struct {
	pid, tid      int
	time, address uint64
	name          string
}

type program struct {
	t      testing.TB
	cmd    *exec.Cmd
	dir    string
	stdin  io.WriteCloser
	stdout *bufio.Reader
}

func start(t testing.TB, name string, chroot bool) *program {
	return startIn(t, filepath.Dir(places.Copy(t)), name, chroot)
}

func startIn(t testing.TB, dir, name string, chroot bool) *program {
	p := &program{t: t, dir: dir}
	p.cmd = exec.Command(filepath.Join(p.dir, name))
	if chroot {
		p.cmd = exec.Command("/" + name)
		p.cmd.SysProcAttr = &syscall.SysProcAttr{Chroot: p.dir, Cloneflags: unix.CLONE_NEWNS}
	}
	var err error
	p.stdin, err = p.cmd.StdinPipe()
	check(t, err)
	stdout, err := p.cmd.StdoutPipe()
	check(t, err)
	p.stdout = bufio.NewReader(stdout)
	check(t, p.cmd.Start())
	t.Cleanup(p.finish)
	p.ask("here")
	return p
}

// ask sends commands, in which @ is the program's folder, and reads one answer.
func (p *program) ask(commands string) (at place) {
	p.t.Helper()
	_, err := fmt.Fprintln(p.stdin, strings.ReplaceAll(commands, "@", p.dir))
	check(p.t, err)
	_, err = fmt.Fscanf(p.stdout, "%d %d %d 0x%x %s\n", &at.pid, &at.tid, &at.time, &at.address, &at.name)
	check(p.t, err)
	return at
}

func (p *program) finish() {
	if p.cmd.ProcessState == nil {
		check(p.t, errors.Join(p.stdin.Close(), p.cmd.Wait()))
	}
}

func watch(t *testing.T, options Options) *Tracker {
	tracker, err := Watch(options)
	check(t, err)
	t.Cleanup(func() { check(t, tracker.Close()) })
	if errors.Is(tracker.Degraded(), unix.ENOSYS) {
		testkit.SkipExpected(t, "this kernel has no perf")
	}
	check(t, tracker.Degraded())
	return tracker
}

func (p *program) watch(t *testing.T) *Tracker {
	return watch(t, Options{Pids: []int{p.cmd.Process.Pid}, Maps: true})
}

func wantPlaces(t *testing.T, tracker *Tracker, places ...place) {
	t.Helper()
	for _, at := range places {
		if pid, ok := tracker.Process(at.tid); !ok || pid != at.pid {
			t.Errorf("%+v: the process is %d, %v", at, pid, ok)
		}
		if name := tracker.Symbol(at.tid, at.time, at.address); name != at.name {
			t.Errorf("%+v: the symbol is %q", at, name)
		}
	}
}

// live goes through threads, forks, an exec and reused addresses, and exits.
func (p *program) live() []place {
	var seen []place
	for _, commands := range []string{
		"here", "thread", "fork", "load @/alpha.so in_alpha", "load @/omega.so in_omega", "exec @/omega\nhere", "fork", "thread",
	} {
		seen = append(seen, p.ask(commands))
	}
	if seen[0].address != seen[5].address || seen[3].address != seen[4].address {
		p.t.Fatalf("the addresses were not reused: %+v", seen)
	}
	p.finish()
	return seen
}

func TestLiveAClosedLibraryHasNoGlobals(t *testing.T) {
	testkit.NeedTracing(t)
	p := start(t, "alpha", false)
	tracker := p.watch(t)
	want := func(name string, time, address uint64) {
		t.Helper()
		tracker.Update()
		code := tracker.CodeOf(p.cmd.Process.Pid, time)
		if got := code.Global(address); got != name {
			t.Errorf("the name is %q, want %q", got, name)
		}
	}
	closed := p.ask("load @/alpha.so in_alpha")
	want("", p.ask("here").time, closed.address)
	kept := p.ask("keep @/omega.so in_omega")
	want("in_omega", kept.time, kept.address)
	p.finish()
	want("in_omega", tracker.clock.Now(), kept.address)
}

func TestLiveAnswersAfterExecAndExit(t *testing.T) {
	testkit.NeedTracing(t)
	p := start(t, "alpha", false)
	tracker := p.watch(t)
	seen := p.live()
	if tracker.Update(); len(tracker.objects.open) != 0 {
		t.Error("files were read before any name was wanted")
	}
	wantPlaces(t, tracker, seen...)
	at := seen[0]
	if name := tracker.Symbol(at.tid, at.time, 0x1000); name != "" {
		t.Errorf("unmapped memory is %q", name)
	}
}

func TestLiveFollowsALauncher(t *testing.T) {
	testkit.NeedTracing(t)
	p := start(t, "omega", false)
	tracker := watch(t, Options{Pids: []int{p.cmd.Process.Pid}, OnExec: true, Maps: true})
	p.ask("exec @/alpha\nhere")
	wantPlaces(t, tracker, p.live()...)
}

func TestGuestWatchesEverything(t *testing.T) {
	testkit.NeedGuest(t)
	earlier := start(t, "alpha", false)
	tracker, tasksOnly := watch(t, Options{Maps: true}), watch(t, Options{})
	tracker.survey.running.Wait()
	seen := append(earlier.live(), start(t, "alpha", false).live()...)
	wantPlaces(t, tracker, seen...)
	for _, at := range seen {
		if pid, _ := tasksOnly.Process(at.tid); pid != at.pid {
			t.Errorf("%+v: the process is %d", at, pid)
		}
	}
}

func TestGuestContainerOnOverlayfs(t *testing.T) {
	testkit.NeedGuest(t)
	root := testkit.TempDir(t)
	err := unix.Mount("overlay", root, "overlay", 0, "lowerdir="+filepath.Dir(places.Copy(t))+":"+testkit.TempDir(t))
	if errors.Is(err, unix.ENODEV) {
		testkit.SkipExpected(t, "this kernel has no overlayfs")
	}
	check(t, err)
	tracker := watch(t, Options{Maps: true})
	p := startIn(t, root, "alone", true)
	// Only the container has the files now, and the child has exited.
	check(t, unix.Unmount(root, unix.MNT_DETACH))
	wantPlaces(t, tracker, p.ask("fork"))
}

func TestLiveReadsTheFileThatWasMapped(t *testing.T) {
	testkit.NeedTracing(t)
	t.Run("replaced", func(t *testing.T) {
		p := start(t, "alpha", false)
		check(t, os.Rename(p.dir+"/omega", p.dir+"/alpha"))
		tracker, at := p.watch(t), p.ask("here")
		p.finish()
		wantPlaces(t, tracker, at)
	})
	t.Run("in another root", func(t *testing.T) {
		p := start(t, "alone", true)
		tracker, at := p.watch(t), p.ask("exec /alone\nfork")
		tracker.Update()
		p.finish()
		wantPlaces(t, tracker, at)
	})
	t.Run("rewritten in place", func(t *testing.T) {
		p := start(t, "alpha", false)
		tracker, at := p.watch(t), p.ask("here")
		p.finish()
		other, err := os.ReadFile(p.dir + "/omega")
		check(t, err)
		time.Sleep(20 * time.Millisecond) // file times advance by ticks
		check(t, os.WriteFile(p.dir+"/alpha", other, 0))
		at.name = fmt.Sprintf("alpha+%#x", at.address-0x400000)
		wantPlaces(t, tracker, at)
	})
	t.Run("stripped", func(t *testing.T) {
		p := start(t, "stripped", false)
		tracker, at := p.watch(t), p.ask("here")
		at.name = fmt.Sprintf("stripped+%#x", at.address-0x400000)
		wantPlaces(t, tracker, at)
	})
}

func TestLiveOverflowNeverGivesAStaleName(t *testing.T) {
	testkit.AnyArch(t)
	testkit.NeedTracing(t)
	p := start(t, "alpha", false)
	var cpu unix.CPUSet
	check(t, unix.SchedGetaffinity(0, &cpu))
	for i := 0; cpu.Count() > 1; i++ {
		cpu.Clear(i)
	}
	check(t, unix.SchedSetaffinity(p.cmd.Process.Pid, &cpu))
	tracker, before := p.watch(t), p.ask("here")
	tracker.Update()
	unseen := p.ask("churn 7000\nexec @/omega\nhere")
	if name := tracker.Symbol(unseen.tid, unseen.time, unseen.address); name != "" {
		t.Errorf("after an exec that found no room, the symbol is %q", name)
	}
	wantPlaces(t, tracker, before, p.ask("here"))
}

func TestWithoutPerf(t *testing.T) {
	p := start(t, "alpha", false)
	tracker := newTracker(Options{Pids: []int{p.cmd.Process.Pid}, Maps: true}, nil, unix.ENOSYS)
	defer tracker.Close()
	first := p.ask("here")
	wantPlaces(t, tracker, first)
	ambiguous := p.ask("exec @/omega\nhere")
	if name := tracker.Symbol(ambiguous.tid, ambiguous.time, ambiguous.address); name != "" {
		t.Errorf("between two different snapshots the symbol is %q", name)
	}
	last, gone := p.ask("here"), p.ask("fork")
	p.finish()
	wantPlaces(t, tracker, first, last)
	if pid, ok := tracker.Process(gone.tid); ok {
		t.Errorf("a child that was never seen is in process %d", pid)
	}
}

func TestLiveMissingProcess(t *testing.T) {
	testkit.NeedTracing(t)
	if _, err := Watch(Options{Pids: []int{1<<22 + 1}}); !errors.Is(err, unix.ESRCH) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkWatch(b *testing.B) {
	testkit.NeedTracing(b)
	pid := start(b, "alpha", false).cmd.Process.Pid
	for b.Loop() {
		tracker, err := Watch(Options{Pids: []int{pid}, OnExec: true, Maps: true})
		check(b, err)
		check(b, tracker.Close())
	}
}
