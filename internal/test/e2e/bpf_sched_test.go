package e2e

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

var schedTasks = testkit.C("testdata/bpf/tasks.c", "-O1", "-static")

const schedCgroupRoot = "/sys/fs/cgroup"

type schedParty struct {
	Cgroup, Comm string
	PID          int
	Count        uint64
}

type schedRow struct {
	schedParty
	Type        string
	P50         time.Duration `json:"p50_ns"`
	P99         time.Duration `json:"p99_ns"`
	Max         time.Duration `json:"max_ns"`
	Total       time.Duration `json:"total_ns"`
	Wait        time.Duration `json:"wait_ns"`
	Throttled   time.Duration `json:"throttled_ns"`
	ThrottledBy string        `json:"throttled_by"`
	IdleCount   uint64        `json:"idle_count"`
	Neighbours  []schedParty  `json:"waited_behind"`
	Behind      schedParty
	Histogram   []struct{ Count uint64 }
}

func newSchedCgroup(t *testing.T, name string) {
	bpfOK(t, os.Mkdir(schedCgroupRoot+name, 0o755))
	t.Cleanup(func() { bpfOK(t, os.Remove(schedCgroupRoot+name)) })
}

func writeSchedCgroup(t *testing.T, name, file, content string) {
	t.Helper()
	bpfOK(t, os.WriteFile(filepath.Join(schedCgroupRoot, name, file), []byte(content), 0))
}

// startSchedTask returns a stopped task in a new cgroup. It is named after the cgroup.
func startSchedTask(t *testing.T, cgroup string, cpu int, work ...string) *testkit.Process {
	newSchedCgroup(t, cgroup)
	p := testkit.StartCommand(t, exec.Command(schedTasks.Path(t), append([]string{filepath.Base(cgroup), strconv.Itoa(cpu)}, work...)...))
	t.Cleanup(func() { _ = syscall.Kill(p.Pid, syscall.SIGKILL) })
	waitSchedStopped(t, p)
	writeSchedCgroup(t, cgroup, "cgroup.procs", strconv.Itoa(p.Pid))
	return p
}

func waitSchedStopped(t *testing.T, p *testkit.Process) {
	if !bpfEventually(func() bool {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.Pid))
		return err == nil && strings.Contains(string(stat), ") T ")
	}) {
		t.Fatal("the task did not stop")
	}
}

// waitSchedSwitches waits until a task has left its CPU that many times in all.
func waitSchedSwitches(t *testing.T, p *testkit.Process, least int) {
	t.Helper()
	eventually(t, fmt.Sprint(least, " context switches"), func() bool {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid))
		bpfOK(t, err)
		_, counts, _ := strings.Cut(string(status), "\nvoluntary_ctxt_switches:")
		var voluntary, forced int
		_, err = fmt.Sscanf(counts, "%d\nnonvoluntary_ctxt_switches: %d", &voluntary, &forced)
		bpfOK(t, err)
		return voluntary+forced >= least
	})
}

// readSchedstat returns the kernel's own account of a task's waits.
func readSchedstat(t *testing.T, p *testkit.Process) (waits ebpfx.Waits) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/schedstat", p.Pid))
	if testkit.Kernel() != "nobtf" { // built without it
		bpfOK(t, err)
		_, err = fmt.Sscan(string(stat), new(uint64), &waits.Total, &waits.Count)
		bpfOK(t, err)
	}
	return waits
}

func findSchedRow(t *testing.T, rows []schedRow, match func(schedRow) bool) schedRow {
	t.Helper()
	at := slices.IndexFunc(rows, func(row schedRow) bool { return row.Type == "summary" && match(row) })
	if at < 0 {
		t.Fatalf("no such row in %+v", rows)
	}
	return rows[at]
}

func TestGuestSchedAgreesWithSchedstat(t *testing.T) {
	testkit.NeedGuest(t)
	tasks := map[string]*testkit.Process{
		"/hog1": startSchedTask(t, "/hog1", 0, "spin"), "/hog2": startSchedTask(t, "/hog2", 0, "spin"), "/sleeper": startSchedTask(t, "/sleeper", 0, "nap"),
	}
	byCgroup := testkit.Start(t, "sched", "--json", "--histogram", "--slow", "1ms")
	byProcess := testkit.Start(t, "sched", "--json", "--by", "process", "-i", "500ms")
	byCgroup.WaitStderr("Measuring")
	byProcess.WaitStderr("Measuring")
	before := map[string]ebpfx.Waits{}
	for name, p := range tasks {
		before[name] = readSchedstat(t, p)
		p.Signal(syscall.SIGCONT)
	}
	for _, p := range tasks {
		waitSchedSwitches(t, p, 300) // enough that one more or less is within the tolerance below
	}
	byProcess.WaitStdout(`"summary"`) // so that the waits fall in several intervals
	for victim, culprit := range map[string]string{"/hog1": "/hog2", "/hog2": "/hog1"} {
		eventually(t, "a slow wait of "+victim+" behind "+culprit, func() bool {
			output := byCgroup.Stdout()
			rows := testkit.JSONLines[schedRow](t, output[:strings.LastIndexByte(output, '\n')+1])
			return slices.ContainsFunc(rows, func(row schedRow) bool { return row.Cgroup == victim && row.Behind.Cgroup == culprit })
		})
	}
	for _, p := range tasks {
		p.Signal(syscall.SIGSTOP)
		waitSchedStopped(t, p)
	}
	byCgroup.Signal(os.Interrupt)
	byProcess.Signal(os.Interrupt)
	result := byCgroup.Wait().OK(t)
	cgroups, processes := testkit.JSONLines[schedRow](t, result.Stdout), testkit.JSONLines[schedRow](t, byProcess.Wait().OK(t).Stdout)

	for name, p := range tasks {
		row := findSchedRow(t, cgroups, func(row schedRow) bool { return row.Cgroup == name })
		var overIntervals, inHistogram uint64
		for _, interval := range processes {
			if interval.PID == p.Pid && interval.Cgroup == name && interval.Comm == name[1:] {
				overIntervals += interval.Count
			}
		}
		for _, bucket := range row.Histogram {
			inHistogram += bucket.Count
		}
		blamed := row.IdleCount
		for _, neighbour := range row.Neighbours {
			blamed += neighbour.Count
		}
		if row.Count < 5 {
			t.Errorf("%s: too few waits in %+v", name, row)
		}
		if overIntervals != row.Count {
			t.Errorf("%s: %d waits by process, but %d by cgroup", name, overIntervals, row.Count)
		}
		if inHistogram != row.Count {
			t.Errorf("%s: %d waits in the histogram, of %d", name, inHistogram, row.Count)
		}
		if blamed != row.Count {
			t.Errorf("%s: %d waits are blamed, of %d", name, blamed, row.Count)
		}
		if row.P50 > row.P99 || row.P99 > row.Max {
			t.Errorf("%s: the percentiles are out of order in %+v", name, row)
		}
		if testkit.Kernel() == "nobtf" {
			continue
		}
		kernel := readSchedstat(t, p)
		count, total := kernel.Count-before[name].Count, kernel.Total-before[name].Total
		t.Logf("%s: %d waits of %s; schedstat has %d of %s", name, row.Count, row.Total, count, total)
		// Emulation stretches short waits, so only the long ones' sums can be compared.
		if math.Abs(float64(row.Count)/float64(count)-1) > 0.01 || name != "/sleeper" && math.Abs(float64(row.Total)/float64(total)-1) > 0.25 {
			t.Errorf("%s disagrees with schedstat", name)
		}
	}
	// The sleeper runs between the hogs most of the time, but too briefly to be the cause.
	for victim, culprit := range map[string]string{"/hog1": "/hog2", "/hog2": "/hog1"} {
		row := findSchedRow(t, cgroups, func(row schedRow) bool { return row.Cgroup == victim })
		// On a busy host the test and the monitors, in the root, really are the worst neighbours.
		inTest := slices.DeleteFunc(slices.Clone(row.Neighbours), func(n schedParty) bool { return n.Cgroup == "/" })
		if len(inTest) == 0 || inTest[0].Cgroup != culprit {
			t.Errorf("%s waited behind %+v", victim, row.Neighbours)
		}
		if !slices.ContainsFunc(cgroups, func(row schedRow) bool {
			return row.Type == "slow" && row.Cgroup == victim && row.PID == tasks[victim].Pid && row.Behind.Comm == culprit[1:] && row.Behind.Cgroup == culprit
		}) {
			t.Errorf("no slow wait of %s behind %s", victim, culprit)
		}
	}
	if slices.ContainsFunc(cgroups, func(row schedRow) bool { return row.Type == "slow" && row.Wait < time.Millisecond }) {
		t.Error("a short wait was reported as slow")
	}
	if !strings.Contains(result.Stderr, "The rate limit held back") {
		t.Errorf("stderr: %s", result.Stderr)
	}
}

func TestGuestSchedShowsAParentsQuota(t *testing.T) {
	testkit.AnyArch(t)
	testkit.NeedGuest(t)
	if testkit.Kernel() == "nobtf" {
		testkit.SkipExpected(t, "the kernel has no CPU quotas")
	}
	enableControllers(t)
	newSchedCgroup(t, "/pod")
	task := startSchedTask(t, "/pod/capped", 1, "spin")
	writeSchedCgroup(t, "/pod", "cpu.max", "10000 100000")
	task.Signal(syscall.SIGCONT)
	rows := testkit.JSONLines[schedRow](t, testkit.Uprobe(t, "sched", "-d", "1s", "--json").OK(t).Stdout)
	row := findSchedRow(t, rows, func(row schedRow) bool { return row.Cgroup == "/pod/capped" })
	if row.ThrottledBy != "/pod" || row.Throttled < row.Total/2 {
		t.Errorf("%+v", row)
	}
}

func TestGuestSchedInAContainerWithoutCgroupV2(t *testing.T) {
	testkit.AnyArch(t)
	testkit.NeedGuest(t)
	// The shell waits for its cue, and then becomes process 1 of a namespace with nothing mounted on the cgroup folder.
	cmd := exec.Command("sh", "-c", `read -r cue; exec "$0" sched -d 300ms --json`, testkit.Binary(t))
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS}
	cue, err := cmd.StdinPipe()
	bpfOK(t, err)
	bpfOK(t, syscall.Mount("none", schedCgroupRoot, "tmpfs", 0, ""))
	p := func() *testkit.Process {
		defer func() { bpfOK(t, syscall.Unmount(schedCgroupRoot, 0)) }()
		return testkit.StartCommand(t, cmd)
	}()
	bpfOK(t, cue.Close())
	result := p.Wait().OK(t)
	rows := testkit.JSONLines[schedRow](t, result.Stdout)
	if row := findSchedRow(t, rows, func(row schedRow) bool { return row.PID != 0 }); row.PID != 1 || row.Comm != "uprobe" || row.Cgroup != "" {
		t.Errorf("%+v", row)
	}
	if !strings.Contains(result.Stderr, "Grouping by process") || !strings.Contains(result.Stderr, "cgroup v1") {
		t.Error(result)
	}
}

func TestGuestSchedOnCgroupV1(t *testing.T) {
	testkit.AnyArch(t)
	testkit.NeedGuest(t)
	// The controller changes hierarchy only once the kernel has freed its last cgroup, which it does in the background.
	hierarchy := t.TempDir()
	var err error
	if !bpfEventually(func() bool { err = syscall.Mount("none", hierarchy, "cgroup", 0, "cpu"); return err == nil }) {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		bpfOK(t, syscall.Unmount(hierarchy, 0))
		if !bpfEventually(func() bool {
			controllers, _ := os.ReadFile(schedCgroupRoot + "/cgroup.controllers")
			return slices.Contains(strings.Fields(string(controllers)), "cpu")
		}) {
			t.Error("the cpu controller stayed on version 1")
		}
	})
	hogs := []*testkit.Process{startSchedTask(t, "/hog1", 0, "spin"), startSchedTask(t, "/hog2", 0, "spin")}
	sched := testkit.Start(t, "sched", "--json")
	sched.WaitStderr("Measuring run-queue waits by process")
	for _, p := range hogs {
		p.Signal(syscall.SIGCONT)
	}
	for _, p := range hogs {
		waitSchedSwitches(t, p, 50)
	}
	for _, p := range hogs {
		p.Signal(syscall.SIGSTOP)
		waitSchedStopped(t, p)
	}
	sched.Signal(os.Interrupt)
	result := sched.Wait().OK(t)
	if !strings.Contains(result.Stderr, "the cpu controller is on cgroup v1") {
		t.Error(result)
	}
	rows := testkit.JSONLines[schedRow](t, result.Stdout)
	for i, p := range hogs {
		row := findSchedRow(t, rows, func(row schedRow) bool { return row.PID == p.Pid })
		// Their version 2 cgroups do not share out the CPU, so naming them would mislead.
		if row.Cgroup != "" || row.Comm != fmt.Sprint("hog", i+1) ||
			!slices.ContainsFunc(row.Neighbours, func(n schedParty) bool { return n.PID == hogs[1-i].Pid }) {
			t.Errorf("%+v", row)
		}
	}
}

// bpfMapSizes counts the entries of all the hashes, by name.
func bpfMapSizes(t *testing.T) map[string]int {
	infos, err := ebpfx.Maps()
	bpfOK(t, err)
	sizes := map[string]int{}
	for _, info := range infos {
		m, err := ebpfx.OpenMap(info.ID)
		if err != nil {
			continue // an earlier test's, now freed
		}
		if info.Type == ebpfx.Hash || info.Type == ebpfx.PerCPUHash {
			for _, err := range m.Entries() {
				bpfOK(t, err)
				sizes[info.Name]++
			}
		}
		m.Close()
	}
	return sizes
}

func TestGuestSchedStaysBoundedUnderChurn(t *testing.T) {
	testkit.AnyArch(t)
	testkit.NeedGuest(t)
	const brief, children, cgroups, maxEnded = 10000, 30, 8, 4
	start := func(options ebpfx.RunQueueOptions) *ebpfx.RunQueueMonitor {
		monitor, err := ebpfx.MonitorRunQueue(options)
		bpfOK(t, err)
		t.Cleanup(func() { monitor.Close() })
		return monitor
	}
	byCgroup := start(ebpfx.RunQueueOptions{MaxEnded: maxEnded, Slow: 1})
	spawner := startSchedTask(t, "/spawner", 0, "threads", strconv.Itoa(brief))
	began := time.Now()
	spawner.Signal(syscall.SIGCONT)
	spawner.Wait().OK(t)
	t.Logf("%d threads came and went in %s", brief, time.Since(began))
	// Only processes end a group of this monitor, so it is spared the threads.
	byProcess := start(ebpfx.RunQueueOptions{MaxEnded: maxEnded, ByProcess: true})
	forker := startSchedTask(t, "/forker", 0, "processes", strconv.Itoa(children))
	forker.Signal(syscall.SIGCONT)
	for i := range cgroups {
		name := fmt.Sprintf("/brief%d", i)
		bpfOK(t, os.Mkdir(schedCgroupRoot+name, 0o755))
		writeSchedCgroup(t, name, "cgroup.procs", "0")
		time.Sleep(time.Millisecond) // not a delay: waking from it is the wait that this cgroup is to have
		writeSchedCgroup(t, "/", "cgroup.procs", "0")
		bpfOK(t, os.Remove(schedCgroupRoot+name))
	}
	forker.Wait().OK(t)

	for monitor, leastEnded := range map[*ebpfx.RunQueueMonitor]uint64{byCgroup: cgroups, byProcess: children} {
		s, err := monitor.Snapshot()
		bpfOK(t, err)
		if monitor == byCgroup && !slices.ContainsFunc(s.Groups, func(g ebpfx.RunQueueGroup) bool { return g.Cgroup == "/spawner" && g.Count >= brief }) {
			t.Errorf("not every brief thread was seen to wait: %+v", s.Groups)
		}
		var ended, endedWaits uint64
		for _, g := range s.Groups {
			if g.Ended {
				ended, endedWaits = ended+1, endedWaits+g.Count
			}
		}
		if ended != maxEnded+1 || endedWaits < leastEnded || s.Untracked+s.Dropped != 0 {
			t.Errorf("%d ended groups with %d waits, want %d with at least %d; %+v", ended, endedWaits, maxEnded+1, leastEnded, s.RunQueueLosses)
		}
	}
	bpfOK(t, byProcess.Close())
	var sizes map[string]int
	var threads []string
	if !bpfEventually(func() bool {
		sizes = bpfMapSizes(t)
		threads, _ = filepath.Glob("/proc/[0-9]*/task/*")
		return sizes["runq_enqueued"] > 0 && sizes["runq_enqueued"] <= len(threads) && sizes["cgroup_id_to_la"] <= 1 && sizes["runq_totals"] <= 2
	}) {
		t.Errorf("with %d threads and one busy cgroup, the maps hold %v", len(threads), sizes)
	}
}

func TestGuestSchedReportsAFullMap(t *testing.T) {
	testkit.NeedGuest(t)
	result := testkit.Uprobe(t, "sched", "-d", "200ms", "--max-tasks", "1", "--explain").OK(t)
	for _, want := range []string{"enqueue times was full", "program tp_sched_switch:", "r1 = map[runq_enqueued]"} {
		if !strings.Contains(result.Stderr, want) {
			t.Errorf("no %q in %v", want, result)
		}
	}
}
