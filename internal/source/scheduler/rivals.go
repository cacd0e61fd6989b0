package scheduler

import (
	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/model"
)

// maxRivals is where the ids that are known are forgotten, to be learnt again.
const maxRivals = 1 << 15

// rivals finds the ids that a turn lacks. A turn gets them from the switch that ends it. But a waiting thread may move
// to another CPU before that, and the last switch of a thread that has exited has none.
type rivals struct {
	byHostTid map[int32]occupant
	// sameIDs says that the host's ids are also ours.
	sameIDs bool
}

func (r *rivals) learn(o occupant) {
	if o.tid <= 0 {
		return
	}
	if len(r.byHostTid) == maxRivals {
		clear(r.byHostTid)
	}
	r.byHostTid[o.hostTid] = o
}

func (r *rivals) task(o occupant) model.Task {
	if o.tid > 0 || o.hostTid == 0 {
		return o.task()
	}
	if known, found := r.byHostTid[o.hostTid]; found && known.comm == o.comm { // else the id may have been used again
		return known.task()
	}
	if r.sameIDs {
		pid, _ := procs.ProcessOf(int(o.hostTid)) // if it is gone, its own id still tells
		o.pid, o.tid = int32(pid), o.hostTid
		r.learn(o)
	}
	return o.task()
}
