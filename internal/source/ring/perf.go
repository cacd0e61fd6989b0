package ring

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"os"
	"sync"

	"github.com/uprobe/uprobe/internal/linux/cgroups"
	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/model"
)

// PerfOptions say what [OpenPerf] attaches to.
type PerfOptions struct {
	Events []PerfEvent
	// PerCPU takes the hits of every process, as an instance would. Processes is then unused.
	PerCPU bool
	// Cgroup, unless nil, is the open folder of the cgroup to which per-CPU events are limited.
	Cgroup *os.File
	// Processes are the traced ones, by their ids in our PID namespace.
	Processes procs.Scope
	// BufferKB is rounded up to a power of two. 0 means the default, or as much
	// of it as is available and may be locked in memory.
	BufferKB int
	// Sampling is what to copy for the events that ask for a sample.
	Sampling model.Sampling
}

// PerfEvent is a tracefs event, which no instance may have enabled.
type PerfEvent struct {
	ID int
	// Filter is for the kernel to test, unless it is "".
	Filter string
	// Sampled has each record come with its Sample.
	Sampled bool
}

// OpenPerf arms events in the processes of a scope, and leaves the code of all others alone, unless they are
// per CPU. The stream starts, for all threads at once, just before it returns. Records look like an instance's,
// except that common_pid is the thread's id in our PID namespace; see also [ForeignTid].
func OpenPerf(options PerfOptions) (*Reader, error) {
	if options.Processes.IsEverything() && !options.PerCPU || len(options.Events) == 0 {
		return nil, errors.New("perf needs a process, and events")
	}
	if !options.PerCPU {
		if err := perfevent.Usable(); err != nil {
			return nil, err
		}
	}
	hasSamples := options.Sampling.StackBytes > 0
	reader, err := newReader(perfevent.NewClock(), hasSamples)
	if err != nil {
		return nil, err
	}
	a := &attachment{options: options, clock: reader.clock, restarts: map[uint32]uint64{}}
	a.shape = sampleShape{hasCounts: !options.PerCPU, registers: bits.OnesCount64(options.Sampling.Registers)}
	a.shape.hasCgroup = options.Sampling.Cgroups && cgroups.SeenByPerf() && perfevent.SamplesCgroups()
	a.stop.Store(math.MaxUint64)
	a.detach = sync.OnceValue(a.closeEvents)
	reader.perf = a
	if hasSamples {
		if reader.ahead, err = newReadAhead(a); err != nil {
			return nil, errors.Join(err, reader.Close())
		}
	}
	if err := reader.mapBuffers(); err != nil {
		return nil, errors.Join(err, reader.Close())
	}
	if err := a.attach(options.Processes); err != nil {
		return nil, errors.Join(err, reader.Close())
	}
	if !options.Processes.OnExec {
		a.start = a.clock.Now()
	}
	return reader, nil
}

// mapBuffers gives the reader a lane for each CPU.
func (r *Reader) mapBuffers() error {
	const largestKB = 1 << 20
	a := r.perf
	askedKB, sampling := a.options.BufferKB, a.options.Sampling
	if askedKB > largestKB {
		return fmt.Errorf("a buffer of %d KB a CPU is more than the limit of 1 GB", askedKB)
	}
	fittingKB, err := Buffers{KB: askedKB, Runs: 1, Perf: true, Sampling: sampling}.Fit()
	if err != nil {
		return err
	}
	buffers, err := mapAll(max(fittingKB, smallestKB), max(askedKB, smallestKB))
	if err != nil {
		return err
	}
	for _, buffer := range buffers {
		ring := &perfRing{attachment: a, buffer: buffer}
		a.rings = append(a.rings, ring)
		r.merge.add(ring)
	}
	if !hasLongCopies(sampling) {
		return nil
	}
	if buffers, err = mapAll(max(longBufferFactor*fittingKB, leastLongBufferKB), leastLongBufferKB); err != nil {
		return err
	}
	if len(buffers) != len(a.rings) {
		return errors.Join(errors.New("the CPUs changed while tracing was set up"), perfevent.CloseAll(buffers))
	}
	for i, buffer := range buffers {
		a.rings[i].long = &longCopies{buffer: buffer}
		err = errors.Join(err, r.waiter.watch(buffer.FD()))
	}
	return err
}

func mapAll(sizeKB, leastKB int) ([]*perfevent.Buffer, error) {
	options := perfevent.BufferOptions{Size: sizeKB << 10, Least: leastKB << 10, WakePercent: WakePercent}
	buffers, err := perfevent.MapAll(options)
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
	var thread task
	switch {
	case r.ahead != nil && int(r.ahead.from.tid) == tid:
		thread = r.ahead.from
	case !r.runsAhead:
		thread = r.perf.task(uint32(tid))
	}
	return int(thread.pid), thread.pid != 0
}

// task finds a thread that a record has just been read from. Its pid is 0 if it is unknown.
func (a *attachment) task(tid uint32) task {
	if t := a.recent[tid%uint32(len(a.recent))]; t.tid == tid {
		return t
	}
	// A colliding thread on another CPU may have been read ahead.
	for _, ring := range a.rings {
		if ring.hit.tid == tid {
			return ring.hit.task
		}
	}
	return task{tid: tid}
}

func (a *attachment) taskOf(record *model.Record) task {
	if record.Lost != 0 {
		return task{}
	}
	return a.task(binary.NativeEndian.Uint32(record.Data[commonPidOffset:]))
}
