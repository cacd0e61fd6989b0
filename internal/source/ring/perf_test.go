package ring

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

// newPerfRig holds the events open on an idle process, so that each run of a
// test need not wait for the kernel to unregister them. That process is not
// related to the others, and never calls anything.
func newPerfRig(t *testing.T) (r *rig, both []PerfEvent) {
	testkit.NeedTracing(t)
	needPerf(t)
	r = newRig(t)
	both = []PerfEvent{{ID: r.entryFormat.ID}, {ID: r.exitFormat.ID}}
	r.openPerf(PerfOptions{Processes: familyOf(r.start("steps", 0).Pid), Events: both, BufferKB: 64})
	return r, both
}

func TestLivePerfFollowsDescendants(t *testing.T) {
	r, both := newPerfRig(t)
	const calls = 20
	for mode, bursts := range map[string]int{"forks": 22, "orphan": 7, "headless": 1, "threads": 2} {
		for range scaled(30) {
			p, c := r.start(mode, calls), r.tally()
			reader := r.openPerf(PerfOptions{Processes: familyOf(p.Pid), Events: both, BufferKB: 256})
			p.follow(reader, reader.Stop, c.emit)
			if c.entries != bursts*calls || c.exits != bursts*calls || c.gaps != 0 {
				t.Fatalf("%s: %d entries, %d exits and %d gaps for %d calls", mode, c.entries, c.exits, c.gaps, bursts*calls)
			}
			check(t, reader.Close())
		}
	}
}

func TestLivePerfCatchesThreadsBornWhileAttaching(t *testing.T) {
	r, _ := newPerfRig(t)
	for range scaled(20) {
		p, c := r.start("breed", 5), r.tally()
		reader := r.openPerf(PerfOptions{Processes: familyOf(p.Pid), BufferKB: 1024})
		p.follow(reader, reader.Stop, c.emit)
		var threads int
		_, err := fmt.Sscanf(p.Stdout(), "ready\n%d threads", &threads)
		check(t, err)
		c.wantExactly(5 * threads)
		check(t, reader.Close())
	}
}

func TestLivePerfCountsOnceWhatTwoEventsReport(t *testing.T) {
	r, both := newPerfRig(t)
	p, c := r.start("forks", 10), r.tally()
	reader := r.openPerf(PerfOptions{Processes: familyOf(p.Pid), Events: both, BufferKB: 1024})
	check(t, reader.perf.attachThread(procs.Scope{}, p.Pid))
	check(t, reader.perf.attachThread(procs.Scope{}, p.Pid))
	p.follow(reader, reader.Stop, c.emit)
	if c.wantExactly(220); c.exits != 220 {
		t.Errorf("got %d exits", c.exits)
	}
}

func TestLivePerfStartsAtExec(t *testing.T) {
	r, _ := newPerfRig(t)
	for range scaled(20) {
		p, c := r.start("exec", 10), r.tally()
		reader := r.openPerf(PerfOptions{Processes: procs.Scope{Pids: []int{p.Pid}, OnExec: true}, BufferKB: 64})
		p.follow(reader, reader.Stop, c.emit)
		c.wantExactly(4 * 10)
		check(t, reader.Close())
	}
}

func TestLivePerfNamesProcessAndThread(t *testing.T) {
	r, _ := newPerfRig(t)
	p := r.start("threads", 1)
	tasks, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", p.Pid))
	check(t, err)
	reader := r.openPerf(PerfOptions{Processes: familyOf(p.Pid), BufferKB: 64})
	records := 0
	p.follow(reader, reader.Stop, func(record *model.Record) error {
		records++
		tid := threadOf(record)
		listed := slices.ContainsFunc(tasks, func(task os.DirEntry) bool { return task.Name() == fmt.Sprint(tid) })
		if pid, _ := reader.Process(tid); pid != p.Pid || tid == pid || !listed {
			t.Errorf("got thread %d of process %d, want a later one of %v", tid, pid, tasks)
		}
		return nil
	})
	if records != 2 {
		t.Errorf("got %d records", records)
	}
}

func TestLivePerfInsidePIDNamespace(t *testing.T) {
	testkit.NeedTracing(t)
	needPerf(t)
	callsProgram.Path(t) // without it, the inner tests would skip
	self, err := os.Executable()
	check(t, err)
	cmd := exec.Command("/bin/sh", "-c", `mount --make-rprivate / && mount -t proc proc /proc && exec "$@"`, "sh",
		self, "-test.v", "-test.run", "^TestLivePerf(NamesProcessAndThread|FollowsDescendants|StartsAtExec)$")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNS}
	if out := testkit.Run(t, cmd).OK(t).Stdout; strings.Count(out, "--- PASS") != 3 {
		t.Error(out)
	}
}

func TestLivePerfFilters(t *testing.T) {
	r, both := newPerfRig(t)
	p, c := r.start("forks", 10), r.tally()
	filtered := func(filter string) []PerfEvent { return []PerfEvent{{ID: both[0].ID, Filter: filter}, both[1]} }
	if _, err := OpenPerf(PerfOptions{Processes: familyOf(p.Pid), Events: filtered("nope > 1")}); err == nil ||
		errors.Is(err, perfevent.ErrUnavailable) || !strings.Contains(err.Error(), "nope > 1") {
		t.Errorf("a bad filter gave %v", err)
	}
	reader := r.openPerf(PerfOptions{Processes: familyOf(p.Pid), Events: filtered("n < 3"), BufferKB: 256})
	p.follow(reader, reader.Stop, c.emit)
	if c.entries != 15*3 || c.exits != 220 {
		t.Errorf("got %d entries and %d exits from 15 processes", c.entries, c.exits)
	}
}

func TestLivePerfSparesBystanders(t *testing.T) {
	r, _ := newPerfRig(t)
	original := make([]byte, 4)
	_, err := r.file.ReadAt(original, r.work.Address)
	check(t, err)
	patched := func(p *program) bool {
		memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", p.Pid))
		check(t, err)
		defer memory.Close()
		code := make([]byte, len(original))
		_, err = memory.ReadAt(code, int64(r.work.Address))
		check(t, err)
		return !bytes.Equal(code, original)
	}
	earlier, target := r.start("steps", 1), r.start("steps", 1)
	reader := r.openPerf(PerfOptions{Processes: familyOf(target.Pid), BufferKB: 64})
	later := r.start("steps", 1)
	if !patched(target) || patched(earlier) || patched(later) {
		t.Errorf("patched: target %v, earlier %v, later %v", patched(target), patched(earlier), patched(later))
	}
	if check(t, reader.Stop()); patched(target) {
		t.Error("the target is still patched after Stop")
	}
}

func TestLivePerfStopEndsTheStream(t *testing.T) {
	r, _ := newPerfRig(t)
	p, c := r.start("forever", 100), r.tally()
	reader := r.openPerf(PerfOptions{Processes: familyOf(p.Pid)})
	p.release()
	for deadline := time.Now().Add(time.Minute); c.entries == 0 && time.Now().Before(deadline); {
		check(t, reader.Drain(c.emit))
	}
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		_ = reader.Stop() // the next call returns the same
	}()
	check(t, reader.Run(ctx, c.emit, nil))
	check(t, reader.Stop())
	check(t, reader.Drain(c.emit))
	delivered := c.entries
	time.Sleep(20 * time.Millisecond)
	check(t, reader.Drain(c.emit))
	if delivered == 0 || c.entries != delivered || c.skips != 0 {
		t.Errorf("%d calls by Stop, %d later, %d skips", delivered, c.entries, c.skips)
	}
}

func openFiles(t *testing.T) int {
	entries, err := os.ReadDir("/proc/self/fd")
	check(t, err)
	return len(entries)
}

func TestLivePerfRefusals(t *testing.T) {
	r := newRig(t)
	p := r.start("threads", 1)
	options := PerfOptions{Processes: familyOf(p.Pid), Events: []PerfEvent{{ID: r.entryFormat.ID}}, BufferKB: 64}
	if unusable := perfevent.Usable(); unusable != nil {
		if _, err := OpenPerf(options); !errors.Is(err, perfevent.ErrUnavailable) || !errors.Is(unusable, perfevent.ErrUnavailable) {
			t.Errorf("got %v and %v", err, unusable)
		}
		return
	}
	_, disable := r.openTrace(64)
	before := openFiles(t)
	if _, err := OpenPerf(options); err == nil || !strings.Contains(err.Error(), "enabled in tracefs") {
		t.Errorf("an event in use gave %v", err)
	}
	check(t, disable())

	var limit syscall.Rlimit
	check(t, syscall.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	many := options
	many.Events = slices.Repeat(options.Events, 1000)
	check(t, syscall.Setrlimit(unix.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 1000, Max: limit.Max}))
	_, err := OpenPerf(many)
	check(t, syscall.Setrlimit(unix.RLIMIT_NOFILE, &limit))
	if !errors.Is(err, perfevent.ErrUnavailable) || !strings.Contains(err.Error(), "ulimit -n") {
		t.Errorf("too few descriptors gave %v", err)
	}

	options.Processes = familyOf(1<<22 + 1) // above any pid_max
	if _, err := OpenPerf(options); !errors.Is(err, unix.ESRCH) {
		t.Errorf("a missing process gave %v", err)
	}
	if after := openFiles(t); after != before {
		t.Errorf("%d descriptors were left open", after-before)
	}
}

func BenchmarkLivePerfAttach(b *testing.B) {
	r := newRig(b)
	p := r.start("breed", 1)
	p.WaitStdout("300 threads")
	var opening, closing time.Duration
	for b.Loop() {
		start := time.Now()
		reader := r.openPerf(PerfOptions{Processes: familyOf(p.Pid), Events: []PerfEvent{{ID: r.entryFormat.ID}, {ID: r.exitFormat.ID}}})
		opened := time.Now()
		check(b, errors.Join(reader.Stop(), reader.Close()))
		opening, closing = opening+opened.Sub(start), closing+time.Since(opened)
	}
	b.ReportMetric(opening.Seconds()*1e3/float64(b.N), "open-ms")
	b.ReportMetric(closing.Seconds()*1e3/float64(b.N), "close-ms")
}

func familyOf(pid int) procs.Scope { return procs.Scope{Pids: []int{pid}} }
