// Package ring reads the kernel's per-CPU event buffers as one stream in time
// order, from a tracefs instance ([OpenTrace]) or from perf ([OpenPerf]).
//
// Records stay in the kernel until the consumer is ready for them, so memory is
// one page a CPU, and a slow consumer causes counted gaps. Only samples of stacks
// are read ahead, into a bounded queue.
//
// An instance must be set up before it is opened:
//   - trace_clock is mono;
//   - options/overwrite is on, or gaps would have no position, and
//     options/block is off;
//   - buffer_percent is [WakePercent], and never 0, at which the traced program
//     would pay for waking the reader all the time;
//   - buffer_size_kb is final; see [DefaultBufferKB].
//
// To finish, switch the probes off (disable the events, or call [Reader.Stop]),
// then Drain and Close. Only then remove the events, which clears the buffer,
// and the instance, which is busy while it is being read.
package ring

import (
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/model"
)

// WakePercent is how full a CPU's buffer gets before the reader is woken early.
const WakePercent = 20

const (
	idleInterval = 50 * time.Millisecond
	// commitMargin allows for records that are stamped but not yet readable.
	// One that takes longer arrives late, but never after its thread's next.
	commitMargin = time.Millisecond
	// sampledMargin stands in for it where records have samples, of which a buffer holds only a few milliseconds.
	sampledMargin = 100 * time.Microsecond
	// recordsPerCheck is how often a busy reader looks at the clock.
	recordsPerCheck = 64
)

// DefaultBufferKB is a size for each CPU's buffer: over 100 ms of a CPU that
// does nothing but hit probes, and less where there are many CPUs.
func DefaultBufferKB() int {
	cpus, err := perfevent.OnlineCPUs()
	if err != nil {
		return bufferKB(runtime.NumCPU())
	}
	return bufferKB(len(cpus))
}

func bufferKB(cpus int) int {
	const totalKB, leastKB, mostKB = 128 << 10, 512, 8 << 10
	size := mostKB
	for size > leastKB && size*cpus > totalKB {
		size /= 2
	}
	return size
}

// A source is one CPU's buffer.
type source interface {
	// next stores the next record, if there is one yet. Once final, it ends
	// with a gap for any losses that no record followed.
	next(r *model.Record, final bool) (bool, error)
	// pollFD becomes readable when the buffer fills up. It is -1 if it cannot.
	pollFD() int
	close() error
}

// A Reader merges the buffers of all CPUs. Only Stop and Now may be called
// concurrently with its other methods.
type Reader struct {
	// WholeGaps widens a gap on one CPU to all: the records that others made
	// meanwhile are dropped and counted in it. Set it when pairing entries with
	// exits. Otherwise a thread that visited the losing CPU and came back could
	// have one call's entry followed by another's exit, with no gap between.
	// Set it for intervals too, or one could end with no sign that it lacks events.
	WholeGaps bool

	merge    merge
	waiter   *waiter
	clock    perfevent.Clock
	complete uint64
	lost     uint64
	perf     *attachment // nil for an instance
	// ahead is nil unless there are samples. While runsAhead is set, all above belongs to its producer.
	ahead     *readAhead
	runsAhead bool
}

func newReader(clock perfevent.Clock, waitsDirectly bool) (*Reader, error) {
	waiter, err := newWaiter(waitsDirectly)
	if err != nil {
		return nil, err
	}
	return &Reader{waiter: waiter, clock: clock}, nil
}

// Run passes records to emit until ctx ends, when it returns nil, or until
// something fails. It calls idle, which may be nil, about every 50 ms, however
// busy it is. A record is valid until emit returns.
func (r *Reader) Run(ctx context.Context, emit func(*model.Record) error, idle func() error) error {
	if r.ahead == nil {
		return r.run(ctx, emit, idle)
	}
	r.runsAhead = true
	defer func() { r.runsAhead = false }()
	return r.runAhead(ctx, emit, idle)
}

func (r *Reader) run(ctx context.Context, emit func(*model.Record) error, idle func() error) error {
	defer r.waiter.wakeWhenDone(ctx)()
	margin := commitMargin
	if r.ahead != nil {
		margin = sampledMargin
	}
	nextIdle := r.clock.Now() + uint64(idleInterval)
	tick := func() error {
		now := r.clock.Now()
		if now < nextIdle {
			return nil
		}
		nextIdle = now + uint64(idleInterval)
		if r.perf != nil {
			if err := r.perf.coverNewCPUs(); err != nil {
				return err
			}
		}
		if idle == nil {
			return nil
		}
		return idle()
	}
	for ctx.Err() == nil {
		horizon := r.clock.Now() - uint64(margin)
		if err := r.merge.refill(false); err != nil {
			return err
		}
		for more := true; more; {
			if ctx.Err() != nil {
				return nil
			}
			var err error
			if more, err = r.deliver(horizon, false, emit); err != nil {
				return err
			}
			if !more && !r.isInWholeGap() {
				r.complete = max(r.complete, horizon)
			}
			if err := tick(); err != nil {
				return err
			}
		}
		if err := r.waiter.wait(r.merge.lanes, time.Duration(nextIdle-r.clock.Now())); err != nil {
			return err
		}
	}
	return nil
}

// isInWholeGap reports whether the stream has reached a gap that it has yet to tell of.
func (r *Reader) isInWholeGap() bool { return r.WholeGaps && len(r.merge.gaps) > 0 }

// Drain passes on everything that is left, and any losses not yet reported. It
// is exact once the probes are off; while they fire, it stops at the present.
func (r *Reader) Drain(emit func(*model.Record) error) error {
	r.merge.end = r.clock.Now()
	if r.ahead != nil {
		if err := r.ahead.drain(emit); err != nil {
			return err
		}
	}
	if err := r.merge.refill(true); err != nil {
		return err
	}
	for {
		more, err := r.deliver(r.merge.end, true, emit)
		if err != nil {
			return err
		}
		if !more {
			r.complete = max(r.complete, r.merge.end)
			return nil
		}
	}
}

// deliver emits a few records no later than horizon, and reports whether there
// may be more.
func (r *Reader) deliver(horizon uint64, final bool, emit func(*model.Record) error) (bool, error) {
	for range recordsPerCheck {
		oldest := r.merge.heads.winner()
		if oldest.time > horizon || oldest.time == never {
			return false, nil
		}
		record := &r.merge.lanes[oldest.lane].head
		var emitErr error
		if !r.WholeGaps || !r.merge.absorb(record) {
			r.lost += uint64(max(record.Lost, 0))
			// Another CPU may still hold a record of the same instant.
			r.complete = max(r.complete+1, record.Time) - 1
			emitErr = emit(record)
		}
		if err := r.merge.advance(oldest.lane, final); err != nil {
			return false, errors.Join(emitErr, err)
		}
		if emitErr != nil {
			return false, emitErr
		}
	}
	return true, nil
}

// Complete returns the CLOCK_MONOTONIC time up to which every record has been
// delivered.
func (r *Reader) Complete() uint64 {
	if r.runsAhead {
		return r.ahead.complete
	}
	return r.complete
}

// Now returns the present in the records' clock.
func (r *Reader) Now() uint64 { return r.clock.Now() }

// Lost returns the number of events in the gaps delivered so far. After Drain
// it is the kernel's own total, even if some gap's share was unknown.
func (r *Reader) Lost() uint64 { return r.lost }

// Close releases the buffers, after [Reader.Stop]. Closing again does nothing.
func (r *Reader) Close() error {
	errs := []error{r.waiter.close()}
	if r.perf != nil {
		errs = append(errs, r.perf.detach())
	}
	for _, lane := range r.merge.lanes {
		errs = append(errs, lane.source.close())
	}
	if r.ahead != nil {
		errs = append(errs, r.ahead.close())
	}
	r.merge, r.ahead = merge{}, nil
	return errors.Join(errs...)
}
