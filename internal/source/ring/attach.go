package ring

import (
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/linux/procs"
)

type task struct{ pid, tid uint32 }

// An attachment is the perf events on the traced processes: one for each tracefs event,
// thread and CPU, since an inherited event can only write to a per-CPU buffer.
type attachment struct {
	options PerfOptions
	clock   perfevent.Clock
	rings   []*perfRing
	// Events are opened and stopped one by one. Outside these times a thread is
	// seen on some CPUs only, so its samples are discarded.
	start  uint64
	stop   atomic.Uint64
	detach func() error
	// restarts holds the start for each thread that was attached again, and lastRestart the latest of them.
	restarts    map[uint32]uint64
	lastRestart uint64
	// mu guards each ring's events and finalLosses against detach.
	mu     sync.Mutex
	recent [4096]task // indexed by the low bits of tid
}

func (a *attachment) attach(scope procs.Scope) error {
	return a.explain(scope, scope.EachThread(func(tid int) error { return a.attachThread(scope, tid) }))
}

func (a *attachment) reattach(scope procs.Scope) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stop.Load() != math.MaxUint64 {
		return nil
	}
	var tids []int
	err := scope.EachThread(func(tid int) error {
		tids = append(tids, tid)
		return a.attachThread(scope, tid)
	})
	a.lastRestart = a.clock.Now()
	for _, tid := range tids {
		a.restarts[uint32(tid)] = a.lastRestart
	}
	return a.explain(scope, err)
}

// covered reports whether a thread had its events on every CPU at a time.
func (a *attachment) covered(tid uint32, time uint64) bool {
	if time < a.lastRestart && time < a.restarts[tid] {
		return false
	}
	return a.start <= time && time <= a.stop.Load()
}

func (a *attachment) explain(scope procs.Scope, err error) error {
	switch {
	case errors.Is(err, unix.ESRCH):
		return fmt.Errorf("cannot attach to process %d: %w", scope.Pid, unix.ESRCH)
	case errors.Is(err, unix.EMFILE), errors.Is(err, unix.ENFILE):
		return fmt.Errorf("%w: each of its threads needs %d file descriptors, and there are too few; raise `ulimit -n`",
			perfevent.ErrUnavailable, len(a.rings)*len(a.options.EventIDs))
	case errors.Is(err, unix.EACCES), errors.Is(err, unix.EPERM):
		return fmt.Errorf("%w: %w", perfevent.ErrUnavailable, err)
	case errors.Is(err, unix.EINTR):
		// This is no interruption, and trying again would never end.
		return errors.New("perf cannot use an event that is enabled in tracefs; disable it there first")
	}
	return err
}

func (a *attachment) attachThread(scope procs.Scope, tid int) error {
	for i, id := range a.options.EventIDs {
		attr := perfevent.SampleAttr(unix.PERF_TYPE_TRACEPOINT, uint64(id))
		attr.Bits |= scope.InheritBits()
		if scope.OnExec {
			attr.Bits |= unix.PerfBitDisabled | unix.PerfBitEnableOnExec
		}
		if a.options.Stacks {
			attr.Sample_type |= unix.PERF_SAMPLE_CALLCHAIN
			attr.Bits |= unix.PerfBitExcludeCallchainKernel
		}
		for _, ring := range a.rings {
			fd, err := perfevent.Open(attr, tid, ring.buffer.CPU)
			if err != nil {
				return fmt.Errorf("attaching event %d to thread %d: %w", id, tid, err)
			}
			ring.events = append(ring.events, fd)
			// Until it has a buffer the event records nothing, filtered or not.
			if i < len(a.options.Filters) && a.options.Filters[i] != "" {
				if err := perfevent.SetFilter(fd, a.options.Filters[i]); err != nil {
					return err
				}
			}
			if err := ring.buffer.Collect(fd); err != nil {
				return err
			}
		}
	}
	return nil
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
		lost, err := ring.totalLosses()
		errs, all = append(errs, err), append(all, ring.events...)
		ring.events, ring.finalLosses = nil, lost
	}
	a.mu.Unlock()
	for _, fd := range all {
		errs = append(errs, unix.Close(fd))
	}
	return errors.Join(errs...)
}
