package ring

import (
	"bytes"
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/model"
)

// A sample takes the room of the largest copy that its event allows, however little of the stack there is.
// A buffer of large ones would overflow in a millisecond or two. So each hit is sampled twice. Its own record has
// a short copy. A long copy goes to a buffer apart, where an overflow cuts a deep stack and loses no hit.

const (
	// shortCopyBytes holds some twenty frames of ordinary code.
	shortCopyBytes = 2 << 10
	// MaxStackBytes is the most that perf will copy. It takes off a little more to fit the rest of a sample in 64 KB.
	MaxStackBytes = 1<<16 - 8
	// longBufferFactor is how much larger the buffer of long copies is than that of the hits.
	longBufferFactor = 2
	// leastLongBufferKB holds a few of the longest copies.
	leastLongBufferKB = 256
)

// hasLongCopies reports whether the short copy is less than may be needed.
func hasLongCopies(sampling model.Sampling) bool { return sampling.StackBytes > shortCopyBytes }

// withStack returns an event that also copies the registers and up to so many bytes of the stack.
func withStack(attr unix.PerfEventAttr, registers uint64, stackBytes int) unix.PerfEventAttr {
	const wordSize = 8
	attr.Sample_type |= unix.PERF_SAMPLE_REGS_USER | unix.PERF_SAMPLE_STACK_USER
	attr.Sample_regs_user = registers
	attr.Sample_stack_user = uint32(min(stackBytes, MaxStackBytes) / wordSize * wordSize)
	return attr
}

// longCopies is one CPU's buffer of them.
type longCopies struct {
	buffer *perfevent.Buffer
	events []int
	// next is a sample that has been read, and belongs to a later hit if waiting is set.
	next    perfSample
	waiting bool
}

// of returns the long copy of a hit, or nil. It is valid until the next call.
//
// The kernel serves the events of a tracepoint newest first. The long copy's is opened after the hit's own,
// so it has been written by now, and those of later hits have later times.
func (l *longCopies) of(hit *perfSample, shape sampleShape) (*perfSample, error) {
	for {
		if !l.waiting {
			kind, _, body, err := l.buffer.Next()
			if body == nil {
				return nil, err
			}
			if kind != unix.PERF_RECORD_SAMPLE {
				continue
			}
			if err := l.next.parse(body, shape); err != nil {
				return nil, err
			}
		}
		l.waiting = l.next.time > hit.time
		if l.waiting {
			return nil, nil
		}
		if l.next.task == hit.task && bytes.Equal(l.next.registers, hit.registers) {
			return &l.next, nil
		}
	}
}

// sampleOf puts together what was copied at a hit. long may be nil.
func sampleOf(hit, long *perfSample, sampling model.Sampling) model.Sample {
	sample := model.Sample{Registers: hit.registers, Is32Bit: hit.abi == unix.PERF_SAMPLE_REGS_ABI_32}
	best := hit
	if long != nil {
		best = long
	}
	sample.Stack = best.stack
	switch {
	case len(best.stack) < best.stackRoom:
		sample.End = model.AtMissingPage
	case long == nil && hasLongCopies(sampling):
		sample.End = model.AtShortCopy
	}
	return sample
}

const (
	// Long copies are paused once pauseAfterHits in a row have needed none, and have come within pauseWithin.
	// Fewer would not do: an interpreter starts with some ten thousand shallow calls of malloc.
	pauseAfterHits = 16000
	pauseWithin    = uint64(400 * time.Millisecond)
)

// A thrift spares a busy program the cost of long copies that it does not need.
// It ends for good at the first stack that turns out to have needed one.
type thrift struct {
	// pause stops or restarts the long copies.
	pause        func(bool) error
	paused, over bool
	// hits have been seen from the time since on.
	hits  int
	since uint64
}

// saw takes a sample that has been unwound.
func (t *thrift) saw(sample *model.Sample, time uint64) error {
	if t.over {
		return nil
	}
	if sample.Needed > shortCopyBytes {
		t.over = true
		return t.setPaused(false)
	}
	t.hits++
	if t.hits < pauseAfterHits {
		return t.reach(time)
	}
	t.hits, t.since = 0, time
	return t.setPaused(true)
}

// reach restarts the long copies if the hits up to a time have been few enough to afford them.
func (t *thrift) reach(time uint64) error {
	if time < t.since+pauseWithin {
		return nil
	}
	t.hits, t.since = 0, time
	return t.setPaused(false)
}

func (t *thrift) setPaused(paused bool) error {
	if paused == t.paused {
		return nil
	}
	t.paused = paused
	return t.pause(paused)
}

func (a *attachment) pauseLongCopies(paused bool) error {
	var errs []error
	for _, ring := range a.rings {
		errs = append(errs, ring.long.buffer.Pause(paused))
	}
	return errors.Join(errs...)
}
