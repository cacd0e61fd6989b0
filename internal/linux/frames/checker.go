package frames

import (
	"time"

	"github.com/uprobe/uprobe/internal/linux/perfevent"
)

const (
	// sampledAge spares the threads whose calls are all short. Sampling adds a timer to each of a thread's switches.
	// It also ends for good the kernel's shortcut for a switch between threads that have the same perf events.
	sampledAge = uint64(20 * time.Millisecond)
	// A thread is sampled until nobody has asked about it for samplerLife, and at most maxSamplers are at once.
	samplerLife = uint64(3 * time.Second)
	maxSamplers = 256
)

// A Checker looks at frames. The zero value is ready, and must be closed.
//
// A longjmp leaves the old frame in memory, so only the stack pointer shows that a thread which spins has left it.
// The checker samples such threads, and what it says of them is as old as the last sample.
type Checker struct {
	// Sampled, unless nil, offers the samples that the run takes anyway. It has none of a thread that it does not follow.
	Sampled func(tid int) (sp, time uint64, follows bool)

	samplers map[int]*sampler
}

type sampler struct {
	// SPSampler is nil if the thread cannot be sampled.
	*perfevent.SPSampler
	lastAsked uint64
}

// Look finds out whether a frame is still there, and returns the time for which that holds: now, or a little earlier.
func (c *Checker) Look(f Frame, now uint64) (state State, asOf uint64) {
	asOf = now
	runningSP := func() uint64 {
		sp, sampled := c.sample(f, now)
		asOf = min(now, sampled)
		return sp
	}
	state = f.state(runningSP)
	if state != Present {
		return state, now
	}
	return state, asOf
}

// sample returns the last stack pointer that the frame's thread had since the entry, or 0.
func (c *Checker) sample(f Frame, now uint64) (sp, sampled uint64) {
	follows := false
	if c.Sampled != nil {
		sp, sampled, follows = c.Sampled(f.Tid)
	}
	if !follows {
		sp, sampled = c.ownSample(f, now)
	}
	if sampled <= f.Entered {
		return 0, 0
	}
	return sp, sampled
}

// ownSample returns the latest that the checker has taken of the frame's thread, and starts to take them if need be.
func (c *Checker) ownSample(f Frame, now uint64) (sp, sampled uint64) {
	s := c.samplers[f.Tid]
	// The present says nothing of a call's age. In a busy run the records lag, and the call may be long over.
	if s == nil && f.OpenAt >= f.Entered+sampledAge && len(c.samplers) < maxSamplers {
		s = new(sampler)
		s.SPSampler, _ = perfevent.SampleSP(f.Tid) // without it, nothing is said of the thread while it runs
		if c.samplers == nil {
			c.samplers = map[int]*sampler{}
		}
		c.samplers[f.Tid] = s
	}
	if s == nil {
		return 0, 0
	}
	s.lastAsked = now
	if s.SPSampler == nil {
		return 0, 0
	}
	return s.Latest()
}

// Tidy stops sampling the threads that have not been asked about lately.
func (c *Checker) Tidy(now uint64) {
	for tid, s := range c.samplers {
		if now >= s.lastAsked+samplerLife {
			c.stop(tid)
		}
	}
}

// Close stops all sampling.
func (c *Checker) Close() {
	for tid := range c.samplers {
		c.stop(tid)
	}
}

func (c *Checker) stop(tid int) {
	if s := c.samplers[tid]; s.SPSampler != nil {
		_ = s.Close() // nothing is lost if that fails
	}
	delete(c.samplers, tid)
}
