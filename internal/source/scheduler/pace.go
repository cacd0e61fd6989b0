package scheduler

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/model"
)

// A thread's sampling timer is stopped and started again at each of its switches. While it is the next timer due,
// that reprograms the hardware, which costs microseconds in a virtual machine. A timer that is further off than
// the kernel's own tick mostly does not, so threads that switch often are sampled less often.

const (
	// samplePeriod is the CPU time between two samples of a thread, and sparsePeriod that while switches are many.
	// They are no round numbers, so as to keep out of step with the program's own timers.
	samplePeriod, sparsePeriod = 997 * time.Microsecond, model.LongestSamplePeriod
	// paceWindow is the time over which switches are counted.
	paceWindow = uint64(100 * time.Millisecond)
	// Sampling turns sparse above manySwitches a second on one CPU, and dense again below fewSwitches on all.
	manySwitches, fewSwitches = 4000, 2000
)

// A pace chooses between the two periods.
type pace struct {
	sparse bool
	// switches has those of each CPU since the window's start.
	switches map[int32]uint64
	start    uint64
}

// changes ends the window if it is due, and reports whether that has changed the choice.
func (p *pace) changes(now uint64) bool {
	if now < p.start+paceWindow {
		return false
	}
	var most uint64
	for _, count := range p.switches {
		most = max(most, count)
	}
	rate := most * uint64(time.Second) / (now - p.start)
	wasSparse := p.sparse
	p.sparse = rate > manySwitches || wasSparse && rate >= fewSwitches
	p.start = now
	clear(p.switches)
	return p.sparse != wasSparse
}

// sampleSparsely changes over from one set of clocks to the other. The kernel does so in their heirs too.
func (s *eventSet) sampleSparsely(sparse bool) error {
	off, on := s.sparseClocks, s.denseClocks
	if sparse {
		off, on = on, off
	}
	var errs []error
	for _, fd := range on {
		errs = append(errs, unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_ENABLE, 0))
	}
	for _, fd := range off {
		errs = append(errs, unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_DISABLE, 0))
	}
	return os.NewSyscallError("changing the period of samples", errors.Join(errs...))
}
