package scheduler

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/model"
)

// A thread's sampling timer is stopped and started again at each of its switches. While it is the next timer due,
// that reprograms the hardware, which costs microseconds in a virtual machine. So a CPU on which the followed threads
// switch often is sampled by a timer of its own, which no switch touches. Where events must stay on the threads,
// they change to a timer that is further off than the kernel's tick, and so is seldom the next.

const (
	// samplePeriod is the CPU time between two samples, and sparsePeriod that while switches are many.
	// They are no round numbers, so as to keep out of step with the program's own timers.
	samplePeriod, sparsePeriod = 997 * time.Microsecond, model.LongestSamplePeriod
	// paceWindow is the time over which switches are counted.
	paceWindow = uint64(100 * time.Millisecond)
	// A CPU's samples turn sparse above manySwitches a second, and dense again below fewSwitches.
	manySwitches, fewSwitches = 4000, 2000
)

// A pace chooses between the two periods for each CPU.
type pace struct {
	cpus []cpuPace
	// start is that of the window.
	start uint64
}

type cpuPace struct {
	sparse bool
	// switches are those of the followed threads in this window.
	switches uint64
}

// of returns a CPU's part, which is valid until the next call.
func (p *pace) of(cpu int) *cpuPace {
	for len(p.cpus) <= cpu {
		p.cpus = append(p.cpus, cpuPace{})
	}
	return &p.cpus[cpu]
}

// changes ends the window if it is due, and returns the CPUs whose choice that has changed.
func (p *pace) changes(now uint64) (changed []int) {
	if now < p.start+paceWindow {
		return nil
	}
	for cpu, was := range p.cpus {
		rate := was.switches * uint64(time.Second) / (now - p.start)
		p.cpus[cpu] = cpuPace{sparse: rate > manySwitches || was.sparse && rate >= fewSwitches}
		if p.cpus[cpu].sparse != was.sparse {
			changed = append(changed, cpu)
		}
	}
	p.start = now
	return changed
}

// A clockSet is the clocks of one period on one CPU.
type clockSet struct {
	cpu    int
	period time.Duration
}

// setPace changes a CPU over from one set of clocks to the other. The kernel does so in their heirs too.
func (s *eventSet) setPace(cpu int, sparse bool) error {
	off, on := clockSet{cpu, sparsePeriod}, clockSet{cpu, samplePeriod}
	if sparse {
		off, on = on, off
	}
	var errs []error
	for _, fd := range s.clocks[on] {
		errs = append(errs, unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_ENABLE, 0))
	}
	for _, fd := range s.clocks[off] {
		errs = append(errs, unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_DISABLE, 0))
	}
	return os.NewSyscallError("changing the period of samples", errors.Join(errs...))
}
