package scheduler

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/uprobe/uprobe/internal/linux/cgroups"
	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/model"
)

// No event says that a cgroup has used up its quota. But its cpu.stat adds each stretch of throttling as that ends,
// so reading it often tells about when a stretch ended, and how long it was.

const (
	// quotaInterval is how often the files are read, while any followed process is under a quota.
	// Each quotasPerInterval more of them add as much again.
	quotaInterval, quotasPerInterval = 5 * time.Millisecond, 16
	// lookupInterval is how long the answer to which quotas a process is under is taken to hold.
	lookupInterval = uint64(250 * time.Millisecond)
	// These bound the quotas that are read, the releases that each remembers, and the answers that are kept.
	maxQuotas, keptReleases, maxLookups = 256, 256, 4096
)

// quotas watches those that the followed processes are under.
type quotas struct {
	clock  perfevent.Clock
	finder cgroups.QuotaFinder

	// mu guards the rest, and all in it.
	mu      sync.Mutex
	watched []*quota
	// The second of these is by the text of /proc/PID/cgroup.
	byPid        map[int]lookup
	byMembership map[string]lookup
	polledAt     uint64
}

type lookup struct {
	quotas []*quota
	time   uint64
}

type quota struct {
	cgroups.Quota
	throttled time.Duration
	readAt    uint64
	releases  []release
}

// A release is the end of some throttling, between two readings.
type release struct {
	after, before uint64
	// length is added up over the CPUs.
	length time.Duration
}

func newQuotas(clock perfevent.Clock) *quotas {
	return &quotas{
		clock: clock, finder: cgroups.NewQuotaFinder(), byPid: map[int]lookup{}, byMembership: map[string]lookup{},
	}
}

// of returns the quotas that a process is under, and watches them from now on.
func (q *quotas) of(pid int, now uint64) []*quota {
	q.mu.Lock()
	defer q.mu.Unlock()
	known := q.byPid[pid]
	if known.time != 0 && now < known.time+lookupInterval {
		return known.quotas
	}
	if len(q.byPid) == maxLookups {
		clear(q.byPid)
		clear(q.byMembership)
	}
	memberships, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	if err == nil { // a process that has exited since is where it last was
		known = q.byMembership[string(memberships)]
		if known.time == 0 || now >= known.time+lookupInterval {
			known = lookup{q.watch(q.finder.Of(string(memberships))), now}
			q.byMembership[string(memberships)] = known
		}
	}
	q.byPid[pid] = lookup{known.quotas, now}
	return known.quotas
}

func (q *quotas) watch(found []cgroups.Quota) (watched []*quota) {
	for _, limit := range found {
		i := slices.IndexFunc(q.watched, func(w *quota) bool { return w.Quota == limit })
		if i < 0 && len(q.watched) < maxQuotas {
			throttled, _ := limit.Throttled() // if it is gone, the next reading drops it
			i = len(q.watched)
			q.watched = append(q.watched, &quota{Quota: limit, throttled: throttled, readAt: q.clock.Now()})
		}
		if i >= 0 {
			watched = append(watched, q.watched[i])
		}
	}
	return watched
}

// poll reads each quota's file, unless that has been done since a time. It returns when to do it again, or 0.
func (q *quotas) poll(since uint64) time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.polledAt <= since {
		q.polledAt = q.clock.Now()
		q.readAll()
	}
	return quotaInterval * time.Duration((len(q.watched)+quotasPerInterval-1)/quotasPerInterval)
}

func (q *quotas) readAll() {
	q.watched = slices.DeleteFunc(q.watched, func(w *quota) bool {
		start := q.clock.Now()
		throttled, exists := w.Throttled()
		if throttled > w.throttled {
			w.add(release{after: w.readAt, before: q.clock.Now(), length: throttled - w.throttled})
		}
		w.throttled, w.readAt = throttled, start
		return !exists
	})
}

func (w *quota) add(ended release) {
	if len(w.releases) == 2*keptReleases {
		w.releases = slices.Delete(w.releases, 0, keptReleases)
	}
	w.releases = append(w.releases, ended)
}

// throttling returns the part of a wait for a CPU that was due to one of some quotas.
func (q *quotas) throttling(under []*quota, from, until uint64) (longest model.Delay) {
	if len(under) == 0 {
		return longest
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, w := range under {
		if held := w.heldBack(from, until); held > longest.Duration {
			longest = model.Delay{Duration: held, Quota: w.Cgroup}
		}
	}
	return longest
}

// heldBack returns how much of a wait the quota's releases account for.
func (w *quota) heldBack(from, until uint64) time.Duration {
	var total time.Duration
	var end uint64
	for _, ended := range slices.Backward(w.releases) {
		if ended.before <= from {
			break
		}
		// A wait that began between the two readings may have come after the release, unless it is about as long.
		spansIt := from <= ended.after || time.Duration(until-from) >= ended.length/2
		if ended.after < until && spansIt {
			total += ended.length
			end = max(end, min(ended.before, until))
		}
	}
	if total == 0 {
		return 0
	}
	return min(total, time.Duration(end-from))
}
