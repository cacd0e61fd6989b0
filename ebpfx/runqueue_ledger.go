package ebpfx

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/cgroups"
	"github.com/uprobe/uprobe/internal/sorting"
)

const (
	// reuseDelay is how long after its end a process can still have a wait to record. A later one is a new process's.
	reuseDelay = time.Second
	// unseenLifetime is how long a silent workload counts as alive when we cannot look for it.
	unseenLifetime = 10 * time.Second
)

// account is a workload and its waits.
type account struct {
	Workload
	// id is a cgroup's id, or a pid in the initial namespace.
	id, cgroupID      uint64
	lastSeen, endedAt time.Duration
	namedByLeader     bool
	tally
}

type tally struct {
	all, idle Waits
	longest   time.Duration
	buckets   *[bucketCount]uint64
	behind    map[*account]Waits
	throttled Throttling
}

// ledger adds up what the kernel collected. It holds the live workloads and at most maxEnded others.
type ledger struct {
	byProcess, translatePids bool
	maxEnded                 int
	// tree and meter are nil without cgroup v2.
	tree  *cgroups.Tree
	meter *cgroups.Meter

	accounts map[*account]bool
	byID     map[uint64]*account
	merged   *account
	sweptAt  time.Duration
}

func newLedger(tree *cgroups.Tree, byProcess, translatePids bool, maxEnded int) *ledger {
	return &ledger{
		byProcess: byProcess, translatePids: translatePids, maxEnded: maxEnded, tree: tree,
		accounts: map[*account]bool{}, byID: map[uint64]*account{},
		merged: &account{Workload: Workload{Cgroup: "(ended)"}, endedAt: 1},
	}
}

// add takes one entry of the map of totals.
func (l *ledger) add(key, value []byte) {
	last := time.Duration(u64At(value, totalsLast))
	waiter := l.account(u64At(key, pairCgroup), u32At(key, pairPid), last)
	if l.byProcess {
		waiter.PID = cmp.Or(waiter.PID, int(u32At(value, totalsLocalPid)))
		// The latest name wins, as exec changes it.
		byLeader := u32At(value, totalsByLeader) != 0
		if waiter.Comm == "" || byLeader && (last >= waiter.lastSeen || !waiter.namedByLeader) {
			waiter.Comm, waiter.namedByLeader = unix.ByteSliceToString(value[totalsComm:][:commSize]), byLeader
		}
	}
	waiter.lastSeen = max(waiter.lastSeen, last)
	waits := Waits{Total: time.Duration(u64At(value, totalsSum))}
	waiter.prepare()
	for i := range bucketCount {
		n := uint64(u32At(value, totalsBuckets+4*i))
		waiter.buckets[i] += n
		waits.Count += n
	}
	waiter.all = waiter.all.plus(waits)
	waiter.longest = max(waiter.longest, time.Duration(u64At(value, totalsMax)))
	if cgroup, pid := u64At(key, pairBehindCgroup), u32At(key, pairBehindPid); cgroup == 0 && pid == 0 {
		waiter.idle = waiter.idle.plus(waits)
	} else {
		culprit := l.account(cgroup, pid, 0)
		waiter.behind[culprit] = waiter.behind[culprit].plus(waits)
	}
}

func (t *tally) prepare() {
	if t.buckets == nil {
		t.buckets, t.behind = new([bucketCount]uint64), map[*account]Waits{}
	}
}

// account finds or opens the account of a workload that ran at a time, or 0 if that is not known.
func (l *ledger) account(cgroup uint64, pid uint32, at time.Duration) *account {
	id := cgroup
	if l.byProcess {
		id = uint64(pid)
	}
	a := l.byID[id]
	if a == nil || a.PID != 0 && a.endedAt != 0 && at > a.endedAt+reuseDelay {
		a = &account{id: id}
		if !l.translatePids {
			a.PID = int(pid)
		}
		l.byID[id], l.accounts[a] = a, true
	}
	if cgroup != a.cgroupID && at >= a.lastSeen {
		a.cgroupID, a.Cgroup = cgroup, l.cgroupPath(cgroup)
	}
	return a
}

func (l *ledger) cgroupPath(id uint64) string {
	if l.tree == nil || id == 0 {
		return ""
	}
	return l.tree.Path(id)
}

// sweep notes who has ended, reads the throttling of the rest, and merges the least of the ended.
func (l *ledger) sweep(now time.Duration) {
	wholeTree := l.tree != nil && l.tree.Whole()
	if l.meter != nil {
		l.meter.Expire()
	}
	var ended []*account
	for a := range l.accounts {
		if l.byID[a.id] == a && l.alive(a, now, wholeTree) {
			a.endedAt = 0
			a.nameFromProc()
		} else {
			a.endedAt, ended = cmp.Or(a.endedAt, now), append(ended, a)
		}
		// A quota that was spent shows in the workload's next wait, so the silent need no reading.
		if l.meter != nil && a.lastSeen >= l.sweptAt-reuseDelay && l.tree.ID(a.Cgroup) == a.cgroupID {
			a.throttled = Throttling(l.meter.Read(a.Cgroup))
		}
	}
	l.sweptAt = now
	if len(ended) > l.maxEnded {
		sorting.Sort(ended, func(a, b *account) int { return cmp.Compare(b.all.Total, a.all.Total) })
		l.merge(ended[l.maxEnded:])
	}
}

func (l *ledger) alive(a *account, now time.Duration, wholeTree bool) bool {
	switch {
	case a.PID != 0:
		return !errors.Is(unix.Kill(a.PID, 0), unix.ESRCH)
	case !l.byProcess && (wholeTree || strings.HasPrefix(a.Cgroup, "/")):
		return l.tree.ID(a.Cgroup) == a.cgroupID
	}
	return now-a.lastSeen < unseenLifetime
}

// nameFromProc names a process whose main thread has not run.
func (a *account) nameFromProc() {
	if a.PID != 0 && !a.namedByLeader {
		if comm, err := os.ReadFile("/proc/" + strconv.Itoa(a.PID) + "/comm"); err == nil {
			a.Comm, a.namedByLeader = strings.TrimSuffix(string(comm), "\n"), true
		}
	}
}

// merge closes accounts, moving their waits and the blame on them to the merged one.
func (l *ledger) merge(closing []*account) {
	into := l.merged
	into.prepare()
	for _, a := range closing {
		l.close(a)
		if a.buckets == nil {
			continue
		}
		into.all, into.idle, into.longest = into.all.plus(a.all), into.idle.plus(a.idle), max(into.longest, a.longest)
		for i, n := range a.buckets {
			into.buckets[i] += n
		}
		for culprit, waits := range a.behind {
			into.behind[culprit] = into.behind[culprit].plus(waits)
		}
	}
	for _, a := range l.all() {
		for culprit, waits := range a.behind {
			if culprit != into && !l.accounts[culprit] {
				a.behind[into] = a.behind[into].plus(waits)
				delete(a.behind, culprit)
			}
		}
	}
}

func (l *ledger) close(a *account) {
	delete(l.accounts, a)
	if l.byID[a.id] == a {
		delete(l.byID, a.id)
	}
}

func (l *ledger) all() []*account { return append(slices.Collect(maps.Keys(l.accounts)), l.merged) }

// reset starts the figures from zero, but remembers who is who.
func (l *ledger) reset() {
	for _, a := range l.all() {
		a.tally = tally{}
		if a.endedAt != 0 && a.endedAt < l.sweptAt {
			l.close(a)
		}
	}
	if l.tree != nil {
		l.meter = l.tree.NewMeter()
	}
}

func (l *ledger) groups() []RunQueueGroup {
	var groups []RunQueueGroup
	for _, a := range l.all() {
		if a.all.Count > 0 {
			groups = append(groups, a.group())
		}
	}
	sorting.Sort(groups, func(a, b RunQueueGroup) int {
		return byFallingTotal(Neighbour{a.Workload, a.Waits}, Neighbour{b.Workload, b.Waits})
	})
	return groups
}

func (a *account) group() RunQueueGroup {
	g := RunQueueGroup{
		Workload: a.Workload, Waits: a.all, Max: a.longest, Idle: a.idle, Throttled: a.throttled, Ended: a.endedAt != 0,
	}
	for i, n := range a.buckets {
		if n == 0 {
			continue
		}
		bucket := Bucket{Min: bucketStart(i), Max: bucketStart(i + 1), Count: n}
		if i == bucketCount-1 {
			bucket.Max = math.MaxInt64
		}
		// Two CPUs can set a maximum at once, and the lesser stay. The histogram bounds that error.
		g.Buckets, g.Max = append(g.Buckets, bucket), max(g.Max, bucket.Min)
	}
	for culprit, waits := range a.behind {
		g.Behind = append(g.Behind, Neighbour{culprit.Workload, waits})
	}
	sorting.Sort(g.Behind, byFallingTotal)
	return g
}

func byFallingTotal(a, b Neighbour) int {
	return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(a.Cgroup, b.Cgroup), a.PID-b.PID)
}
