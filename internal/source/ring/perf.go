package ring

import (
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/model"
)

// PerfOptions say what [OpenPerf] attaches to.
type PerfOptions struct {
	// EventIDs are those of tracefs events, which no instance may have enabled.
	EventIDs []int
	// Filters holds a kernel filter, or "", for each event. It may be shorter.
	Filters []string
	// Pid is the process, in our PID namespace. All its threads and descendants
	// are followed, present and future.
	Pid int
	// NoChildren leaves out the descendants.
	NoChildren bool
	// OnExec says that Pid is a launcher whose main thread is about to exec:
	// only what follows that is traced.
	OnExec bool
	// BufferKB is rounded up to a power of two. 0 means the default, or as much
	// of it as is available and may be locked in memory.
	BufferKB int
	// Stacks has each record come with its Walk.
	Stacks bool
}

// OpenPerf arms events in one process and its descendants, and leaves the code
// of all others alone. The stream starts, for all threads at once, just before
// it returns. Records look like an instance's, except that common_pid is the
// thread's id in our PID namespace.
func OpenPerf(options PerfOptions) (*Reader, error) {
	if options.Pid <= 0 || len(options.EventIDs) == 0 || len(options.Filters) > len(options.EventIDs) {
		return nil, errors.New("perf needs a process, and events with at most one filter each")
	}
	if err := perfevent.Usable(); err != nil {
		return nil, err
	}
	buffers, err := mapBuffers(options.BufferKB)
	if err != nil {
		return nil, err
	}
	reader, err := newReader(perfevent.NewClock())
	if err != nil {
		return nil, errors.Join(err, perfevent.CloseAll(buffers))
	}
	a := &attachment{options: options, clock: reader.clock, restarts: map[uint32]uint64{}}
	a.stop.Store(math.MaxUint64)
	a.detach = sync.OnceValue(a.closeEvents)
	reader.perf = a
	for _, buffer := range buffers {
		ring := &perfRing{attachment: a, buffer: buffer, walk: make([]uint64, 0, model.MaxWalk)}
		a.rings = append(a.rings, ring)
		reader.merge.add(ring)
	}
	if err := a.attach(procs.Scope{Pid: options.Pid, NoChildren: options.NoChildren, OnExec: options.OnExec}); err != nil {
		return nil, errors.Join(err, reader.Close())
	}
	if !options.OnExec {
		a.start = a.clock.Now()
	}
	return reader, nil
}

func mapBuffers(kilobytes int) ([]*perfevent.Buffer, error) {
	const largestKB = 1 << 20
	if kilobytes > largestKB {
		return nil, fmt.Errorf("a buffer of %d KB a CPU is more than the limit of 1 GB", kilobytes)
	}
	size, err := Buffers{KB: kilobytes, Runs: 1, Perf: true}.Fit()
	if err != nil {
		return nil, err
	}
	size, least := max(size, smallestKB), max(kilobytes, smallestKB)
	buffers, err := perfevent.MapAll(perfevent.BufferOptions{Size: size << 10, Least: least << 10, WakePercent: WakePercent})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", perfevent.ErrUnavailable, err)
	}
	return buffers, nil
}

// Stop ends the stream of a perf reader, for all threads at once, and takes the
// probes out of the process; Drain is then exact. It may be called from any
// goroutine, even while Run is stuck in emit, and more than once. For an
// instance it does nothing: disable the events instead.
func (r *Reader) Stop() error {
	if r.perf == nil {
		return nil
	}
	return r.perf.detach()
}

// Reattach arms the events of a perf reader in processes that the kernel has taken
// them off. Call it from emit or idle. After [Reader.Stop] it does nothing.
func (r *Reader) Reattach(scope procs.Scope) error { return r.perf.reattach(scope) }

// Process returns the process of a thread that a perf reader has just delivered
// a record from. It forgets others in time, and knows none for an instance.
func (r *Reader) Process(tid int) (pid int, ok bool) {
	if r.perf == nil || tid <= 0 {
		return 0, false
	}
	if t := r.perf.recent[tid%len(r.perf.recent)]; int(t.tid) == tid {
		return int(t.pid), true
	}
	// A colliding thread on another CPU may have been read ahead.
	for _, ring := range r.perf.rings {
		if int(ring.hit.tid) == tid {
			return int(ring.hit.pid), true
		}
	}
	return 0, false
}
