package scheduler

import (
	"fmt"
	"os"
	"slices"
	"sort"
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
	// lateReading is a gap between readings that is no longer short beside a quota's usual period of 100 ms.
	lateReading = uint64(50 * time.Millisecond)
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

// throttling returns the part of a thread's wait for a CPU that was due to one of some quotas.
func (q *quotas) throttling(under []*quota, charged *charges, from, until uint64) (longest model.Delay) {
	if len(under) == 0 {
		return longest
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, w := range under {
		if held := w.heldBack(charged, from, until); held > longest.Duration {
			longest = model.Delay{Duration: held, Quota: w.Cgroup}
		}
	}
	return longest
}

// heldBack returns how much of a wait the quota's releases account for. It takes a thread's waits in order.
func (w *quota) heldBack(charged *charges, from, until uint64) (held time.Duration) {
	charged.forgetUpTo(from)
	first := sort.Search(len(w.releases), func(i int) bool { return w.releases[i].before > from })
	for _, ended := range w.releases[first:] {
		if ended.after >= until {
			break
		}
		if ended.mayEnd(from, until) {
			room := time.Duration(min(ended.before, until)-from) - held
			held += charged.take(w, ended, room)
		}
	}
	return held
}

// mayEnd reports whether the release may be that of a wait which overlaps its readings.
// A wait that began between them may have come after the release, unless it is about as long.
// But a late reading may add up several releases, and then its length says nothing of any one.
func (r release) mayEnd(from, until uint64) bool {
	return from <= r.after || time.Duration(until-from) >= r.length/2 || r.before-r.after >= lateReading
}

// charges are how much of each recent release has gone to one thread's waits.
// Several of those can fall between two readings, and together they must not get more than there was.
type charges []charge

type charge struct {
	quota *quota
	// before tells the quota's releases apart.
	before uint64
	taken  time.Duration
}

// take returns what is left of a release, up to most.
func (c *charges) take(w *quota, ended release, most time.Duration) time.Duration {
	i := slices.IndexFunc(*c, func(each charge) bool { return each.quota == w && each.before == ended.before })
	if i < 0 {
		i = len(*c)
		*c = append(*c, charge{quota: w, before: ended.before})
	}
	part := min(most, ended.length-(*c)[i].taken)
	(*c)[i].taken += part
	return part
}

func (c *charges) forgetUpTo(time uint64) {
	*c = slices.DeleteFunc(*c, func(each charge) bool { return each.before <= time })
}
