package ring

import (
	"errors"
	"fmt"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/model"
)

type task struct{ pid, tid uint32 }

// An attachment is the perf events on the traced processes: one for each tracefs event,
// thread and CPU, since an inherited event can only write to a per-CPU buffer.
type attachment struct {
	options PerfOptions
	clock   perfevent.Clock
	rings   []*perfRing
	shape   sampleShape
	// hotplug is nil unless the events are per CPU.
	hotplug *perfevent.Hotplug
	// Events are opened and stopped one by one. Outside these times a thread is
	// seen on some CPUs only, so its samples are discarded.
	start  uint64
	stop   atomic.Uint64
	detach func() error
	// restarts holds the start for each thread that was attached again. No record after lastRestart needs it.
	restarts    map[uint32]uint64
	lastRestart atomic.Uint64
	// mu guards restarts, and each ring's events and finalCount.
	mu     sync.Mutex
	recent [4096]task // indexed by the low bits of tid
}

func (a *attachment) stopped() bool { return a.stop.Load() != math.MaxUint64 }

func (a *attachment) attach(scope procs.Scope) error {
	if a.options.PerCPU {
		return a.explain(scope, a.attachCPUs())
	}
	return a.explain(scope, scope.EachThread(func(tid int) error { return a.attachThread(scope, tid) }))
}

func (a *attachment) reattach(scope procs.Scope) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stopped() {
		return nil
	}
	a.lastRestart.Store(math.MaxUint64) // a reader in another goroutine waits for the outcome
	var tids []int
	err := scope.EachThread(func(tid int) error {
		tids = append(tids, tid)
		return a.attachThread(scope, tid)
	})
	now := a.clock.Now()
	a.lastRestart.Store(now)
	for _, tid := range tids {
		a.restarts[uint32(tid)] = now
	}
	return a.explain(scope, err)
}

// covered reports whether a thread had its events on every CPU at a time.
func (a *attachment) covered(tid uint32, time uint64) bool {
	if time < a.lastRestart.Load() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if time < a.restarts[tid] {
			return false
		}
	}
	return a.start <= time && time <= a.stop.Load()
}

func (a *attachment) explain(scope procs.Scope, err error) error {
	switch {
	case errors.Is(err, unix.ESRCH):
		return fmt.Errorf("cannot attach to %s: %w", model.NameIDs("process", "processes", scope.Pids), unix.ESRCH)
	case errors.Is(err, unix.EMFILE), errors.Is(err, unix.ENFILE):
		return fmt.Errorf("%w: each of its threads needs %d file descriptors, and there are too few; raise `ulimit -n`",
			perfevent.ErrUnavailable, len(a.rings)*a.eventsPerCPU())
	case errors.Is(err, unix.EACCES), errors.Is(err, unix.EPERM):
		return fmt.Errorf("%w: %w", perfevent.ErrUnavailable, err)
	case errors.Is(err, unix.EINTR):
		// This is no interruption, and trying again would never end.
		return errors.New("perf cannot use an event that is enabled in tracefs; disable it there first")
	}
	return err
}

func (a *attachment) eventsPerCPU() int {
	count := len(a.options.Events)
	for _, event := range a.options.Events {
		if event.Sampled && hasLongCopies(a.options.Sampling) {
			count++
		}
	}
	return count
}

func (a *attachment) attachThread(scope procs.Scope, tid int) error {
	bits := scope.InheritBits()
	if scope.OnExec {
		bits |= unix.PerfBitDisabled | unix.PerfBitEnableOnExec
	}
	for i := range a.options.Events {
		for _, ring := range a.rings {
			if err := ring.open(&a.options.Events[i], tid, bits); err != nil {
				return fmt.Errorf("attaching event %d to thread %d: %w", a.options.Events[i].ID, tid, err)
			}
		}
	}
	return nil
}

// open has one event of a thread, or of [everyTask], write to this CPU's buffers.
func (p *perfRing) open(event *PerfEvent, tid int, bits uint64) error {
	attr := perfevent.SampleAttr(unix.PERF_TYPE_TRACEPOINT, uint64(event.ID))
	if tid == everyTask {
		attr = perfevent.PerCPUAttr(unix.PERF_TYPE_TRACEPOINT, uint64(event.ID))
	}
	attr.Bits = attr.Bits&^unix.PerfBitInherit | bits
	if p.shape.hasCgroup {
		attr.Sample_type |= unix.PERF_SAMPLE_CGROUP
	}
	openInto := func(buffer *perfevent.Buffer, events *[]int, attr unix.PerfEventAttr) error {
		fd, err := p.options.openEvent(attr, tid, buffer.CPU)
		if err != nil {
			return err
		}
		*events = append(*events, fd)
		// Until it has a buffer the event records nothing, filtered or not.
		if event.Filter != "" {
			if err := perfevent.SetFilter(fd, event.Filter); err != nil {
				return err
			}
		}
		if err := buffer.Collect(fd); err != nil || tid != everyTask {
			return err
		}
		// Its count is to be that of the hits which it tried to write.
		return os.NewSyscallError("enabling a perf event", unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_ENABLE, 0))
	}
	if !event.Sampled {
		return openInto(p.buffer, &p.events, attr)
	}
	sampling := p.options.Sampling
	err := openInto(p.buffer, &p.events, withStack(attr, sampling.Registers, min(sampling.StackBytes, shortCopyBytes)))
	if err != nil || p.long == nil {
		return err
	}
	return openInto(p.long.buffer, &p.long.events, withStack(attr, sampling.Registers, sampling.StackBytes))
}

func (o *PerfOptions) openEvent(attr unix.PerfEventAttr, tid, cpu int) (int, error) {
	if o.Cgroup != nil {
		return perfevent.OpenInCgroup(attr, o.Cgroup, cpu)
	}
	return perfevent.Open(attr, tid, cpu)
}

// closeEvents leaves the buffers readable. It takes tens of milliseconds for
// each tracefs event, however many threads there are: only the last close of one
// waits, and under a global lock, so closing in parallel would gain nothing.
func (a *attachment) closeEvents() error {
	a.stop.Store(a.clock.Now())
	time.Sleep(commitMargin)
	var errs []error
	var all []int
	a.mu.Lock()
	for _, ring := range a.rings {
		if a.options.PerCPU {
			for _, fd := range ring.events { // their counts must not run on past their last samples
				errs = append(errs, unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_DISABLE, 0))
			}
		}
		count, err := ring.readCount()
		errs, all = append(errs, err), append(all, ring.events...)
		ring.events, ring.finalCount = nil, count
		if ring.long != nil {
			all, ring.long.events = append(all, ring.long.events...), nil
		}
	}
	a.mu.Unlock()
	for _, fd := range all {
		errs = append(errs, unix.Close(fd))
	}
	return errors.Join(errs...)
}
