package ring

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/perfevent"
)

// everyTask stands for a thread's id in an event that is on a CPU alone.
const everyTask = -1

// ForeignTid is set in the common_pid of a thread outside our PID namespace, whose other bits are its id on the host.
// No real id is so large.
const ForeignTid = 1 << 30

// attachCPUs opens the events on each CPU that is online.
func (a *attachment) attachCPUs() (err error) {
	if a.hotplug, err = perfevent.WatchHotplug(); err != nil {
		return fmt.Errorf("%w: %w", perfevent.ErrUnavailable, err)
	}
	for _, ring := range a.rings {
		if err := ring.attachCPU(); err != nil {
			return err
		}
	}
	return nil
}

func (p *perfRing) attachCPU() error {
	for i := range p.options.Events {
		err := p.open(&p.options.Events[i], everyTask, unix.PerfBitDisabled)
		if errors.Is(err, unix.ENODEV) {
			return nil // it is offline
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// coverNewCPUs opens the events on CPUs that have come online. Whatever ran there meanwhile makes a gap.
func (a *attachment) coverNewCPUs() error {
	if a.hotplug == nil {
		return nil
	}
	arrived := a.hotplug.Arrived()
	if len(arrived) == 0 {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, ring := range a.rings {
		if !a.stopped() && slices.Contains(arrived, ring.buffer.CPU) {
			// Its earlier events, if any, were switched off for good when it left.
			if err := ring.attachCPU(); err != nil {
				return err
			}
			ring.missedUntil = a.clock.Now()
		}
	}
	return nil
}

// lossesByCount returns how many hits the events have counted beyond the samples that came. Kernels before 6.0 keep
// no count of losses. It means something only if the buffer is still empty afterwards.
func (p *perfRing) lossesByCount(hits int64) int64 {
	lost := hits - p.samples
	if lost > p.reported && !p.stopped() {
		time.Sleep(commitMargin) // a hit is counted before it is written
	}
	return lost
}
