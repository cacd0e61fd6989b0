package ebpfx

import (
	"math"
	"time"
)

// Workload is a cgroup, or a process and the cgroup that it was last seen in.
type Workload struct {
	// Cgroup is a path, as in /proc/PID/cgroup. It is "(cgroup ID)" for one that was removed before it
	// could be named or is outside our mount, "(ended)" for the merged group, and empty without cgroup v2.
	Cgroup string
	// PID is in our own namespace. It is 0 for a cgroup, and for a process outside that namespace.
	PID  int
	Comm string
}

// Waits is a number of waits and their sum.
type Waits struct {
	Count uint64
	Total time.Duration
}

func (w Waits) plus(other Waits) Waits { return Waits{w.Count + other.Count, w.Total + other.Total} }

// Neighbour is a workload and the waits that are put down to it. A wait is put down, whole, to the
// task that had the CPU longest during it, among the last eight there. That is a suspect, not proof.
type Neighbour struct {
	Workload
	Waits
}

// Bucket counts the waits from Min up to, but not including, Max. From 1024 ns on, every power
// of two is a boundary, with eight buckets between it and the next.
type Bucket struct {
	Min, Max time.Duration
	Count    uint64
}

// Throttling is how much a CPU quota held a cgroup back, according to cpu.stat.
type Throttling struct {
	// Cgroup has the quota. It is the workload's own or an ancestor, whichever was throttled longest.
	Cgroup  string
	Periods uint64
	// Time is summed over the CPUs.
	Time time.Duration
}

// RunQueueGroup sums the waits of one workload.
type RunQueueGroup struct {
	Workload
	Waits
	Max time.Duration
	// Buckets has those that are not empty, in order.
	Buckets []Bucket
	// Behind is by falling total, and may include the workload itself. With Idle, it adds up to Waits.
	Behind []Neighbour
	// Idle is the waits during which the CPU was mostly idle: it was waking up, or a quota was spent.
	Idle      Waits
	Throttled Throttling
	// Ended is set once the cgroup or process is gone. Another group may then have the same name.
	Ended bool
}

// Quantile estimates the wait that a fraction q of the waits do not exceed. From 1 µs up, it is within about 6%.
func (g *RunQueueGroup) Quantile(q float64) time.Duration {
	const roundingError = 1e-9 // 0.07 * 100 is a little over 7
	rank := uint64(max(math.Ceil(q*float64(g.Count)-roundingError), 0))
	if rank >= g.Count {
		return g.Max
	}
	var seen uint64
	for _, bucket := range g.Buckets {
		seen += bucket.Count
		if seen >= rank {
			return min(bucket.Min+(bucket.Max-bucket.Min)/2, g.Max)
		}
	}
	return g.Max
}

// RunQueueSnapshot holds the waits recorded between two times. A wait is recorded when the turn that follows it ends.
type RunQueueSnapshot struct {
	// Start and Time are by CLOCK_MONOTONIC outside any time namespace.
	Start, Time time.Duration
	// Groups is by falling total.
	Groups []RunQueueGroup
	RunQueueLosses
}

// RunQueueLosses counts what was left out.
type RunQueueLosses struct {
	// Untracked counts the times a task found no room in the map of enqueue times.
	Untracked uint64
	// Dropped counts the waits that found no room in the map of totals, or whose program the kernel skipped.
	Dropped uint64
	// SlowLimited and SlowDropped count the slow waits that the rate limit held back, and
	// that a full ring buffer lost. Both are still in the groups' figures.
	SlowLimited, SlowDropped uint64
}

// SlowWait is one wait of at least [RunQueueOptions.Slow].
type SlowWait struct {
	// Time is when the task got the CPU, by CLOCK_MONOTONIC outside any time namespace.
	Time, Wait time.Duration
	CPU        int
	// Waiter and Behind carry the names of threads. Behind is zero if the CPU was idle.
	Waiter, Behind Workload
	TID            int
}
