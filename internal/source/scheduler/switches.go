package scheduler

import "github.com/uprobe/uprobe/internal/model"

// A thread's switches are known in one of two ways. Its own events can give a record as it leaves a CPU and as it
// comes back, but for each the kernel walks all the thread's events, those for other CPUs too. So where sched_switch is
// open anyway, that is used instead. The sample of a stop comes just before its record. With sched_switch it may also
// come just after, as the kernel does not promise the order of two events on one tracepoint.

// switchBetween takes a handover as a switch of each of its two threads that is followed.
func (t *tracker) switchBetween(seen *observation) error {
	if left := t.threads[seen.tid]; left != nil {
		left.pid = seen.pid
		if err := t.switchOut(left, seen); err != nil {
			return err
		}
	}
	// A thread is unknown here until it has left a CPU. It has no call before it runs, and a hit shows that it does.
	if next := t.byHostTid[seen.subject]; next != nil {
		return t.switchIn(next, seen.time)
	}
	return nil
}

func (t *tracker) switchOut(th *thread, seen *observation) error {
	if th.justLeft(seen.time) {
		return nil
	}
	if err := t.passStop(th, nil); err != nil {
		return err
	}
	if th.isOffCPU() || seen.preempted {
		t.dropWake(th)
	}
	c := t.cpu(seen.cpu)
	if c.left.tid == th.tid {
		th.hostTid, t.byHostTid[c.left.hostTid] = c.left.hostTid, th
	}
	th.state, th.untold = blocked, true
	if seen.preempted {
		th.state = runnable
	}
	th.since, th.queues = seen.time, append(th.queues[:0], assignment{seen.time, seen.cpu})
	switch {
	case c.stop.tid == th.tid:
		stop := t.stackOf(th, &c.stop)
		c.stop = observation{}
		return t.passStop(th, stop)
	case t.byHandovers:
		return nil
	default:
		return t.passStop(th, nil)
	}
}

// justLeft reports news of a switch that is known. A thread that was born as we attached can have its events twice.
func (th *thread) justLeft(now uint64) bool {
	return th.isOffCPU() && now-th.since < commitMargin
}

func (th *thread) isOffCPU() bool { return th.state == blocked || th.state == runnable }

// keepStop keeps a sample for the record of its switch.
func (t *tracker) keepStop(seen *observation) {
	c, th := t.cpu(seen.cpu), t.threads[seen.tid]
	isOffCPU := th != nil && th.isOffCPU() && !th.justLeft(seen.time)
	lastHadNoSwitch := c.stop.tid == seen.tid && seen.time-c.stop.time > commitMargin
	if !t.seesWakeups && (isOffCPU || lastHadNoSwitch) {
		t.doubt.raise(seen.time)
	}
	t.snapshots.put(c.stop.snapshot)
	c.stop = *seen
}

// passStop passes on that a thread has left its CPU, if that is still to do. The snapshot is nil if it was lost.
func (t *tracker) passStop(th *thread, stop *snapshot) error {
	if !th.untold {
		return nil
	}
	th.untold = false
	var reason model.WaitReason
	if stop != nil {
		reason = t.reasons.of(stop.callchain)
	}
	// A kernel whose sched_switch has no state for a frozen thread shows it as running.
	if th.state == runnable && (!t.byHandovers || reason != model.OnStop) {
		return t.emit(th.change(model.Preempted, th.since), stop)
	}
	th.state = blocked
	change := th.change(model.Blocked, th.since)
	change.Reason = reason
	return t.emit(change, stop)
}

func (t *tracker) switchIn(th *thread, now uint64) error {
	if th.state == running {
		return t.emit(th.change(model.Ran, now), nil)
	}
	if err := t.passStop(th, nil); err != nil {
		return err
	}
	if err := t.passWake(th); err != nil {
		return err
	}
	change := th.change(model.Ran, now)
	if th.state == runnable {
		change.Delays = t.divideWait(th, t.quotas.of(int(th.pid), now), now)
	}
	th.state = running
	return t.emit(change, nil)
}
