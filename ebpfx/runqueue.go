package ebpfx

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/bpfsys"
	"github.com/uprobe/uprobe/internal/linux/cgroups"
	"github.com/uprobe/uprobe/internal/linux/kernelclock"
)

const (
	// collectEvery is short, so that the totals stay few and most cgroups are named before they go.
	collectEvery = 250 * time.Millisecond
	sweepEvery   = time.Second

	minTasks, maxCgroups  = 20000, 20000
	minPairs, pairsPerCPU = 8192, 256
	ringSize              = 512 << 10
	defaultMaxEnded       = 1000
)

// RunQueueOptions configures [MonitorRunQueue].
type RunQueueOptions struct {
	// ByProcess groups waits by process instead of by cgroup.
	ByProcess bool
	// Slow, unless 0, makes waits this long or longer available from [RunQueueMonitor.SlowWaits].
	Slow time.Duration
	// MaxEnded is how many ended workloads keep a group of their own, 1000 if it is 0. Those that
	// waited least are merged into one beyond that, so totals hold and memory does not grow.
	MaxEnded int
	// MaxTasks is how many threads can be followed at once. If it is 0, there is room for four times as
	// many as exist at the start, and at least 20000.
	MaxTasks int
}

// RunQueueMonitor measures how long runnable tasks wait for a CPU, and behind whom.
// Its methods may be called from several goroutines.
type RunQueueMonitor struct {
	noCgroups error
	stop      chan struct{}
	collector sync.WaitGroup

	mu       sync.Mutex
	err      error
	objects  objects
	programs schedPrograms
	// The kernel fills totals[0] while we empty totals[1].
	totals     [2]*Map
	ring       *bpfsys.Ring
	ledger     *ledger
	start      time.Duration
	lostBefore RunQueueLosses
}

// MonitorRunQueue starts measuring. A goroutine collects the kernel's totals until Close.
func MonitorRunQueue(options RunQueueOptions) (*RunQueueMonitor, error) {
	if options.Slow < 0 || options.MaxEnded < 0 || options.MaxTasks < 0 {
		return nil, errors.New("the run queue options cannot be negative")
	}
	m := &RunQueueMonitor{stop: make(chan struct{})}
	var tree *cgroups.Tree
	if cgroups.CPUOnV1() {
		m.noCgroups = errors.New("the cpu controller is on cgroup v1, which has no ids that BPF can see")
	} else {
		tree, m.noCgroups = cgroups.Open()
	}
	m.programs = schedPrograms{cgroups: tree != nil, byProcess: options.ByProcess || tree == nil, slow: options.Slow}
	m.programs.namespaceDevice, m.programs.namespaceInode = pidNamespace()
	m.ledger = newLedger(tree, m.programs.byProcess,
		m.programs.namespaceInode != 0, cmp.Or(options.MaxEnded, defaultMaxEnded))
	m.createMaps(cmp.Or(options.MaxTasks, max(minTasks, 4*threadCount())))

	// The order matters: no entry may outlive its task, and a sleep must not be taken for a wait.
	o := &m.objects
	o.attach(o.load("tp_sched_free", RawTracepoint, m.programs.forget()), "sched_process_free")
	wakeup := o.load("tp_sched_wakeup", RawTracepoint, m.programs.wakeup())
	o.attach(wakeup, "sched_wakeup")
	o.attach(wakeup, "sched_wakeup_new")
	contextSwitch := o.load("tp_sched_switch", RawTracepoint, m.programs.contextSwitch())
	m.ledger.reset()
	o.attach(contextSwitch, "sched_switch")
	m.start = kernelclock.Monotonic()
	if o.err == nil {
		m.ring, o.err = bpfsys.OpenRing(m.programs.ring.FD(), ringSize)
		if o.err != nil {
			o.err = fmt.Errorf("cannot map the ring buffer: %w", o.err)
		}
	}
	if err := o.ready(); err != nil {
		return nil, err
	}
	m.collector.Go(m.keepCollecting)
	return m, nil
}

func (m *RunQueueMonitor) createMaps(tasks int) {
	o, p := &m.objects, &m.programs
	p.ring = o.newMap(MapSpec{Name: "events", Type: unix.BPF_MAP_TYPE_RINGBUF, MaxEntries: ringSize})
	if errors.Is(o.err, unix.EINVAL) {
		o.err = noRingBuffers.blocks("monitor the run queues", o.err)
	}
	p.enqueued = o.newMap(MapSpec{Name: "runq_enqueued", Type: Hash, KeySize: 8, ValueSize: 8, MaxEntries: uint32(tasks)})
	p.rateLimit = o.newMap(MapSpec{
		Name: "cgroup_id_to_last_event_ts", Type: PerCPUHash, KeySize: 8, ValueSize: 8, MaxEntries: maxCgroups,
	})
	p.cpus = o.newMap(MapSpec{Name: "runq_cpu", Type: PerCPUArray, KeySize: 4, ValueSize: cpuSize, MaxEntries: 1})
	p.zeros = o.newMap(MapSpec{Name: "runq_zeros", Type: Array, KeySize: 4, ValueSize: totalsSize, MaxEntries: 1})
	pairs := uint32(max(minPairs, pairsPerCPU*runtime.NumCPU()))
	for i := range m.totals {
		m.totals[i] = o.newMap(MapSpec{
			Name: "runq_totals", Type: Hash, KeySize: pairSize, ValueSize: totalsSize, MaxEntries: pairs,
		})
	}
	p.active = o.newMapOf(MapSpec{
		Name: "runq_active", Type: unix.BPF_MAP_TYPE_ARRAY_OF_MAPS, KeySize: 4, ValueSize: 4, MaxEntries: 1,
	}, m.totals[0].FD())
	if o.err == nil {
		o.err = p.active.Update(u32Bytes(0), u32Bytes(m.totals[0].FD()))
	}
}

// pidNamespace identifies ours as the kernel's helper wants it, or returns zeros for the initial one.
func pidNamespace() (device, inode uint64) {
	const initial, minorBits = 0xeffffffc, 20
	var stat unix.Stat_t
	if unix.Stat("/proc/self/ns/pid", &stat) != nil || stat.Ino == initial {
		return 0, 0
	}
	return uint64(unix.Major(stat.Dev))<<minorBits | uint64(unix.Minor(stat.Dev)), stat.Ino
}

func threadCount() int {
	load, _ := os.ReadFile("/proc/loadavg") // "0.1 0.2 0.3 running/threads pid"
	_, rest, _ := strings.Cut(string(load), "/")
	threads, _, _ := strings.Cut(rest, " ")
	n, _ := strconv.Atoi(threads)
	return n
}

// CgroupError says why cgroups cannot be told apart here, or is nil if they can.
// When they cannot, waits are grouped by process and throttling is not read.
func (m *RunQueueMonitor) CgroupError() error { return m.noCgroups }

func (m *RunQueueMonitor) keepCollecting() {
	ticker := time.NewTicker(collectEvery)
	defer ticker.Stop()
	for {
		select {
		case <-m.stop:
			return
		case <-ticker.C:
			m.mu.Lock()
			m.collect(false)
			m.mu.Unlock()
		}
	}
}

// collect moves the kernel's totals to the ledger, and returns the time that they reach. A failure stays in m.err.
func (m *RunQueueMonitor) collect(sweep bool) (now time.Duration) {
	now = kernelclock.Monotonic()
	if m.err != nil {
		return now
	}
	// An update of a map of maps returns once no program can still be using the old one.
	m.totals[0], m.totals[1] = m.totals[1], m.totals[0]
	m.err = m.programs.active.Update(u32Bytes(0), u32Bytes(m.totals[0].FD()))
	if m.err != nil {
		return now
	}
	m.expireCgroups()
	m.err = m.totals[1].walkBatches(unix.BPF_MAP_LOOKUP_AND_DELETE_BATCH, batchBytes/4, func(e Entry) bool {
		m.ledger.add(e.Key, e.Values[0])
		return true
	})
	if m.err == nil && (sweep || now-m.ledger.sweptAt >= sweepEvery) {
		m.ledger.sweep(now)
		m.err = m.pruneRateLimit(now)
	}
	return now
}

func (m *RunQueueMonitor) expireCgroups() {
	if m.ledger.tree != nil {
		m.ledger.tree.Expire()
	}
}

// pruneRateLimit deletes the times that are too old to limit anything, and with them those of removed cgroups.
func (m *RunQueueMonitor) pruneRateLimit(now time.Duration) error {
	if m.programs.slow == 0 {
		return nil
	}
	recent := func(value []byte) bool { return now-time.Duration(u64At(value, 0)) < sweepEvery }
	for entry, err := range m.programs.rateLimit.Entries() {
		if err == nil && !slices.ContainsFunc(entry.Values, recent) {
			err = m.programs.rateLimit.Delete(entry.Key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Snapshot returns the waits since the start, or since the last SnapshotAndReset.
func (m *RunQueueMonitor) Snapshot() (RunQueueSnapshot, error) { return m.snapshot(false) }

// SnapshotAndReset is Snapshot, after which the figures start from zero. No wait is lost in between.
func (m *RunQueueMonitor) SnapshotAndReset() (RunQueueSnapshot, error) { return m.snapshot(true) }

func (m *RunQueueMonitor) snapshot(reset bool) (RunQueueSnapshot, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.collect(true)
	if m.err != nil {
		return RunQueueSnapshot{}, fmt.Errorf("cannot collect the waits: %w", m.err)
	}
	lost, err := m.losses()
	if err != nil {
		return RunQueueSnapshot{}, err
	}
	before := m.lostBefore
	s := RunQueueSnapshot{Start: m.start, Time: now, Groups: m.ledger.groups(), RunQueueLosses: RunQueueLosses{
		Untracked: lost.Untracked - before.Untracked, Dropped: lost.Dropped - before.Dropped,
		SlowLimited: lost.SlowLimited - before.SlowLimited, SlowDropped: lost.SlowDropped - before.SlowDropped,
	}}
	if reset {
		m.ledger.reset()
		m.start, m.lostBefore = now, lost
	}
	return s, nil
}

func (m *RunQueueMonitor) losses() (lost RunQueueLosses, err error) {
	states, err := m.programs.cpus.Lookup(u32Bytes(0))
	if err != nil {
		return lost, err
	}
	lost.Dropped, err = skipped(m.objects.programs...)
	for _, state := range states.Values {
		lost.Untracked += u64At(state, cpuUntracked)
		lost.Dropped += u64At(state, cpuDropped)
		lost.SlowLimited += u64At(state, cpuSlowLimited)
		lost.SlowDropped += u64At(state, cpuSlowDropped)
	}
	return lost, err
}

// SlowWaits returns the slow waits since the last call, without blocking. Each cgroup reports at
// most ten a second on each CPU, and about 3800 can wait to be read.
func (m *RunQueueMonitor) SlowWaits() (waits []SlowWait) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ring == nil {
		return nil
	}
	m.expireCgroups()
	workload := func(turn []byte) Workload {
		if u32At(turn, turnPid) == 0 {
			return Workload{}
		}
		return Workload{
			Cgroup: m.ledger.cgroupPath(u64At(turn, turnCgroup)), PID: int(u32At(turn, turnLocalPid)),
			Comm: unix.ByteSliceToString(turn[turnComm:][:commSize]),
		}
	}
	m.ring.Read(func(record []byte) {
		waits = append(waits, SlowWait{
			Time: time.Duration(u64At(record, slowWaiter+turnStart)), Wait: time.Duration(u64At(record, slowWait)),
			CPU: int(u64At(record, slowCPU)), TID: int(u32At(record, slowWaiter+turnLocalTid)),
			Waiter: workload(record[slowWaiter:]), Behind: workload(record[slowBehind:]),
		})
	})
	return waits
}

// Listing describes the maps and programs in use, instruction by instruction.
func (m *RunQueueMonitor) Listing() string { return m.objects.listing.String() }

// Close stops measuring and unloads everything.
func (m *RunQueueMonitor) Close() error {
	defer m.collector.Wait()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ring == nil {
		return nil
	}
	close(m.stop)
	err := errors.Join(m.ring.Close(), m.objects.close())
	m.ring, m.err = nil, fs.ErrClosed
	return err
}
