package serve

import (
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/uprobe/uprobe/ebpfx"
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

	wait, behind, caused, throttled, lost *prometheus.Desc

	mu       sync.Mutex
	cgroups  map[string]*cgroupWaits
	overflow cgroupWaits
	losses   uint64
}

func newSchedCollector(interval func() (ebpfx.RunQueueSnapshot, error), exists func(string) bool, limit int) *schedCollector {
	byCgroup := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(name, help, append([]string{"cgroup"}, labels...), nil)
	}
	return &schedCollector{
		interval: interval, exists: exists, limit: limit, cgroups: map[string]*cgroupWaits{},
		wait:      byCgroup("uprobe_sched_wait_seconds", "Time that a runnable task waited for a CPU."),
		behind:    byCgroup("uprobe_sched_waited_behind_seconds_total", "Time spent waiting, by who had the CPU: self, other or idle.", "behind"),
		caused:    byCgroup("uprobe_sched_caused_wait_seconds_total", "Time that other cgroups waited behind this one."),
		throttled: byCgroup("uprobe_sched_throttled_seconds_total", "Time that a CPU quota, the cgroup's own or an ancestor's, held it back."),
		lost:      prometheus.NewDesc("uprobe_sched_lost_waits_total", "Waits that the kernel had no room to measure.", nil, nil),
	}
}

func (c *schedCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{c.wait, c.behind, c.caused, c.throttled, c.lost} {
		out <- desc
	}
}

func (c *schedCollector) Collect(out chan<- prometheus.Metric) {
	c.mu.Lock()
	defer c.mu.Unlock()
	snapshot, err := c.interval()
	if err != nil {
		out <- prometheus.NewInvalidMetric(c.wait, err)
		return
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
		c.collectCgroup(out, name, waits)
		out <- seconds(c.throttled, waits.throttled, name)
	}
	c.collectCgroup(out, other, &c.overflow) // its cgroups may share a quota, so throttling does not add up
	out <- prometheus.MustNewConstMetric(c.lost, prometheus.CounterValue, float64(c.losses))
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

func (c *schedCollector) collectCgroup(out chan<- prometheus.Metric, name string, waits *cgroupWaits) {
	buckets := make(map[float64]uint64, waitBuckets)
	for i, count := range waits.buckets {
		buckets[float64(waitBound(i))/float64(time.Second)] = count
	}
	out <- prometheus.MustNewConstHistogram(c.wait, waits.Count, waits.Total.Seconds(), buckets, name)
	out <- seconds(c.behind, waits.behindSelf, name, "self")
	out <- seconds(c.behind, waits.behindOther, name, "other")
	out <- seconds(c.behind, waits.behindIdle, name, "idle")
	out <- seconds(c.caused, waits.caused, name)
}

func seconds(desc *prometheus.Desc, total time.Duration, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.CounterValue, total.Seconds(), labels...)
}
