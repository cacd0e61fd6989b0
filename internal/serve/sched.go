package serve

import (
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/internal/serve/metric"
)

// waitBuckets is the number of bounds, which double from 1024 ns to 8.6 s. The kernel's buckets end at each.
const waitBuckets = 24

func waitBound(i int) time.Duration { return 1024 << i }

// cgroupWaits is what one value of the cgroup label has come to.
type cgroupWaits struct {
	// path is the cgroup's before it was made a label.
	path string
	ebpfx.Waits
	buckets                             [waitBuckets]uint64
	behindSelf, behindOther, behindIdle time.Duration
	caused, throttled                   time.Duration
}

// schedCollector adds up a monitor's intervals, so that every series only grows until its cgroup is removed.
type schedCollector struct {
	interval func() (ebpfx.RunQueueSnapshot, error)
	exists   func(cgroup string) bool
	limit    int

	wait, behind, caused, throttled, lost *metric.Family

	mu       sync.Mutex
	cgroups  map[string]*cgroupWaits
	overflow cgroupWaits
	losses   uint64
}

func newSchedCollector(interval func() (ebpfx.RunQueueSnapshot, error), exists func(string) bool, limit int) *schedCollector {
	byCgroup := func(kind metric.Kind, name, help string, labels ...string) *metric.Family {
		return metric.NewFamily(kind, name, help, append([]string{"cgroup"}, labels...)...)
	}
	return &schedCollector{
		interval: interval, exists: exists, limit: limit, cgroups: map[string]*cgroupWaits{},
		wait:      byCgroup(metric.Histogram, "uprobe_sched_wait_seconds", "Time that a runnable task waited for a CPU."),
		behind:    byCgroup(metric.Counter, "uprobe_sched_waited_behind_seconds_total", "Time spent waiting, by who had the CPU: self, other or idle.", "behind"),
		caused:    byCgroup(metric.Counter, "uprobe_sched_caused_wait_seconds_total", "Time that other cgroups waited behind this one."),
		throttled: byCgroup(metric.Counter, "uprobe_sched_throttled_seconds_total", "Time that a CPU quota, the cgroup's own or an ancestor's, held it back."),
		lost:      metric.NewFamily(metric.Counter, "uprobe_sched_lost_waits_total", "Waits that the kernel had no room to measure."),
	}
}

func (c *schedCollector) Collect() (samples []metric.Sample, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	snapshot, err := c.interval()
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(c.cgroups, func(_ string, w *cgroupWaits) bool { return !c.exists(w.path) })
	c.losses += snapshot.Untracked + snapshot.Dropped
	// Groups come by falling total, so those that wait most get the free places, ahead of their neighbours.
	accounts := make([]*cgroupWaits, len(snapshot.Groups))
	for i, group := range snapshot.Groups {
		accounts[i] = c.account(group.Cgroup)
	}
	for i := range snapshot.Groups {
		c.add(accounts[i], &snapshot.Groups[i])
	}
	for name, waits := range c.cgroups {
		samples = append(samples, c.samplesOf(name, waits)...)
		samples = append(samples, seconds(c.throttled, waits.throttled, name))
	}
	samples = append(samples, c.samplesOf(other, &c.overflow)...) // its cgroups may share a quota, so throttling does not add up
	return append(samples, c.lost.Value(float64(c.losses))), nil
}

func (c *schedCollector) account(path string) *cgroupWaits {
	name := label(path)
	if c.cgroups[name] == nil {
		if len(c.cgroups) >= c.limit || !strings.HasPrefix(path, "/") || !c.exists(path) {
			return &c.overflow
		}
		c.cgroups[name] = &cgroupWaits{path: path}
	}
	return c.cgroups[name]
}

func (c *schedCollector) add(to *cgroupWaits, group *ebpfx.RunQueueGroup) {
	to.Count += group.Count
	to.Total += group.Total
	to.behindIdle += group.Idle.Total
	to.throttled += group.Throttled.Time
	for _, bucket := range group.Buckets {
		for i := range to.buckets {
			if bucket.Max <= waitBound(i) {
				to.buckets[i] += bucket.Count
			}
		}
	}
	for _, neighbour := range group.Behind {
		if neighbour.Cgroup == group.Cgroup {
			to.behindSelf += neighbour.Total
		} else {
			to.behindOther += neighbour.Total
			c.account(neighbour.Cgroup).caused += neighbour.Total
		}
	}
}

func (c *schedCollector) samplesOf(name string, waits *cgroupWaits) []metric.Sample {
	buckets := make(map[float64]uint64, waitBuckets)
	for i, count := range waits.buckets {
		buckets[float64(waitBound(i))/float64(time.Second)] = count
	}
	return []metric.Sample{
		c.wait.Observations(waits.Count, waits.Total.Seconds(), buckets, name),
		seconds(c.behind, waits.behindSelf, name, "self"),
		seconds(c.behind, waits.behindOther, name, "other"),
		seconds(c.behind, waits.behindIdle, name, "idle"),
		seconds(c.caused, waits.caused, name),
	}
}

func seconds(family *metric.Family, total time.Duration, labels ...string) metric.Sample {
	return family.Value(total.Seconds(), labels...)
}
