package procs

import (
	"math"
	"os"
	"slices"
)

const forever = math.MaxUint64

// membership is the time for which a process id stood for one of a scope's processes.
type membership struct{ from, until uint64 }

// A lineage picks a scope's processes out of the news of all. Unlike an event on a task, it loses none at an exec.
type lineage struct {
	scope   Scope
	members map[int]membership
	// sweepAt is the number of members at which to look for those that have gone.
	sweepAt int
}

// WatchLineage is [WatchFamily] for a run that gets the hits of every process, and keeps those that [Family.Has].
// No process escapes from it.
func WatchLineage(scope Scope) (*Family, error) {
	f, err := WatchFamily(Scope{})
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lineage = &lineage{scope: scope, members: map[int]membership{}}
	if scope.OnExec {
		f.lineage.members[scope.Pids[0]] = membership{from: forever, until: forever}
	} else {
		f.lineage.addRunning()
	}
	return f, nil
}

// Has reports whether a process was in the scope of a lineage at a time up to which [Family.Take] is complete.
func (f *Family) Has(pid int, time uint64) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.lineage.has(pid, time)
}

func (l *lineage) has(pid int, time uint64) bool {
	member, known := l.members[pid]
	return known && member.from <= time && time < member.until
}

// addRunning asks /proc for the processes whose births were not seen.
func (l *lineage) addRunning() {
	for _, pid := range l.scope.Processes() {
		if _, known := l.members[pid]; !known {
			l.members[pid] = membership{until: forever}
		}
	}
}

func (l *lineage) apply(c *change) {
	member, known := l.members[c.pid]
	switch {
	case c.kind == execed && known && member.from == forever:
		member.from = c.time
		l.members[c.pid] = member
	case c.kind != forked || c.pid != c.tid:
	case !l.scope.NoChildren && c.parentPID != os.Getpid() && l.has(c.parentPID, c.time):
		if !l.has(c.pid, c.time) {
			l.members[c.pid] = membership{from: c.time, until: forever}
		}
		l.sweep(c.time)
	case known && member.until == forever: // a stranger has been given the id
		member.until = c.time
		l.members[c.pid] = member
	}
}

// sweep bounds the members. One that has gone is kept for a further round, as its last hits may be yet to come.
func (l *lineage) sweep(now uint64) {
	if len(l.members) < max(l.sweepAt, keptTasks) {
		return
	}
	const lastHitsNS = 1e9 // the change that is being applied may itself be a little old
	for pid, member := range l.members {
		switch {
		case member.until < now:
			delete(l.members, pid)
		case member.until == forever && !processRuns(pid):
			l.members[pid] = membership{from: member.from, until: now + lastHitsNS}
		}
	}
	l.sweepAt = len(l.members) + keptTasks
}

// lineageAlive is [Family.Alive]. A member may fork and exit as we look, so it looks until none is new.
func (f *Family) lineageAlive() bool {
	exited := map[int]bool{}
	for {
		f.catchUp()
		known := len(exited)
		for pid, member := range f.lineage.members {
			if member.until == forever && !exited[pid] && processRuns(pid) {
				return true
			}
			exited[pid] = true
		}
		if len(exited) == known {
			return false
		}
	}
}

// processRuns reports whether any thread of a process has yet to exit.
func processRuns(pid int) bool {
	tids, _ := Threads(pid) // one that has gone has none
	return slices.ContainsFunc(tids, Running)
}
