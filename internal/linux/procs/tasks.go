package procs

import (
	"errors"

	"golang.org/x/sys/unix"
)

// keptTasks is how many tasks are remembered after their exit: seconds' worth on
// a host that does nothing but fork.
const keptTasks = 16 << 10

type task struct {
	tid     int
	process *process // nil if it was gone before anything was known
	born    uint64   // 0 if not seen
	gone    bool
	// previous had the same id before.
	previous *task
}

// A taskTable holds the live tasks that have been heard of, and the latest to exit.
type taskTable struct {
	byTID   map[int]*task
	retired []*task // a ring, once full
	oldest  int
	// sweepAt is the size at which to look for exits that went unreported.
	sweepAt int
}

func (t *taskTable) add(tid int, p *process, born uint64) *task {
	added := &task{tid: tid, process: p, born: born, previous: t.byTID[tid]}
	if added.previous != nil {
		added.previous.previous = nil
	}
	t.byTID[tid] = added
	return added
}

// addUnknown saves asking again about a thread that nobody knows.
func (t *taskTable) addUnknown(tid int) *task {
	unknown := t.add(tid, nil, 0)
	t.retire(unknown)
	return unknown
}

// ensure returns a thread of a process, adding either if its birth was not seen.
func (t *taskTable) ensure(pid, tid int) *task {
	if known := t.byTID[tid]; known != nil && known.process != nil && known.process.pid == pid {
		return known
	}
	if tid == pid {
		return t.add(tid, &process{pid: pid}, 0)
	}
	return t.add(tid, t.ensure(pid, pid).process, 0)
}

func (t *taskTable) retire(gone *task) {
	if gone.gone {
		return
	}
	gone.gone = true
	if len(t.retired) < keptTasks {
		t.retired = append(t.retired, gone)
		return
	}
	if old := t.retired[t.oldest]; old.gone && t.byTID[old.tid] == old {
		delete(t.byTID, old.tid)
	}
	t.retired[t.oldest], t.oldest = gone, (t.oldest+1)%keptTasks
}

// sweep retires the tasks that no longer exist, each time the live ones double.
func (t *taskTable) sweep() {
	const least = 1024
	if len(t.byTID)-len(t.retired) < max(t.sweepAt, least) {
		return
	}
	for tid, task := range t.byTID {
		if task.gone {
			continue
		}
		// Unlike kill, this takes any thread's id and cannot affect it.
		if _, err := unix.Getpgid(tid); errors.Is(err, unix.ESRCH) {
			t.retire(task)
		}
	}
	t.sweepAt = 2 * (len(t.byTID) - len(t.retired))
}

// distrust forgets what live processes have mapped from a time on, since any of
// them may have run another program unseen.
func (t *taskTable) distrust(time uint64) {
	for _, task := range t.byTID {
		if !task.gone && task.process.current().since != time {
			task.process.addImage(&image{since: time, base: &base{}})
		}
	}
}
