package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/sorting"
)

const (
	// Threads are swept each time that their number has doubled, from leastSweep on.
	leastSweep = 4096
	// longestLag is how long a thread must have been silent for /proc, which is ahead of us, to speak for it.
	longestLag = uint64(5 * time.Second)
)

// A tracker joins observations, which come in time order, into changes of state.
type tracker struct {
	sink      model.Sink
	reasons   kernelReasons
	quotas    *quotas
	snapshots *snapshots
	// seesWakeups says that the tracepoints are open, and byHandovers that the threads' switches come from them.
	seesWakeups, byHandovers bool

	// threads are the followed ones. byHostTid has those that have been switched out, and so can be woken.
	threads, byHostTid map[int32]*thread
	sweepAt            int
	cpus               map[int32]*cpu
	rivals             rivals
	doubt              doubt

	record model.Record
	change model.StateChange
	delays []model.Delay
}

// state is what a thread was last seen to do.
type state uint8

const (
	unseen state = iota
	running
	blocked
	runnable
)

type thread struct {
	pid, tid, hostTid int32
	state             state
	// since is when it was switched out.
	since uint64
	// untold says that this switch has yet to be passed on, as its sample may still come.
	untold bool
	// queues are the CPUs that it has been assigned to since then, starting with the one that it left.
	queues []assignment
	// wake is passed on when the thread runs, as its two halves come in either order.
	wake wake
	// charged is what its waits have been given of the latest throttling.
	charged charges
}

type wake struct {
	// time is 0 if there has been none.
	time  uint64
	waker model.Task
	// early says that it came before the thread was off its CPU. It may have been for a wait that never began.
	early bool
	// snapshot is of the thread snapshotTid.
	snapshot    *snapshot
	snapshotTid int32
}

func newTracker(events *eventSet, reasons kernelReasons, quotas *quotas, snapshots *snapshots) *tracker {
	return &tracker{
		reasons: reasons, quotas: quotas, snapshots: snapshots,
		seesWakeups: events.tracepoints != nil, byHandovers: events.byHandovers,
		threads: map[int32]*thread{}, byHostTid: map[int32]*thread{}, cpus: map[int32]*cpu{}, sweepAt: leastSweep,
		rivals: rivals{byHostTid: map[int32]occupant{}, sameIDs: procs.InInitialNamespace()},
	}
}

// announce names the threads that are followed from the start, as one may run for long before its first switch.
func (t *tracker) announce(tids []int, now uint64) error {
	for _, tid := range tids {
		if t.threads[int32(tid)] == nil {
			t.threads[int32(tid)] = &thread{tid: int32(tid)}
		}
		if err := t.emit(model.StateChange{Kind: model.Watched, Time: now, Tid: tid}, nil); err != nil {
			return err
		}
	}
	return nil
}

// emit passes a change on, and is done with its snapshot, which may be nil.
func (t *tracker) emit(change model.StateChange, snapshot *snapshot) error {
	defer t.snapshots.put(snapshot)
	t.change = change
	t.record = model.Record{Time: change.Time, Change: &t.change}
	if snapshot != nil && len(snapshot.sample.Registers) > 0 {
		t.record.Sample = &snapshot.sample
	}
	return t.sink.Record(&t.record)
}

func (th *thread) change(kind model.ChangeKind, time uint64) model.StateChange {
	return model.StateChange{Kind: kind, Time: time, Pid: int(th.pid), Tid: int(th.tid)}
}

func (t *tracker) take(seen *observation) error {
	switch seen.kind {
	case lost:
		return t.lose(seen.time, seen.until)
	case foreignClock:
		t.doubt.raise(seen.time)
	case handover:
		c := t.cpu(seen.cpu)
		c.handOver(seen)
		t.rivals.learn(c.left)
		if t.byHandovers {
			return t.switchBetween(seen)
		}
	case migration:
		if th := t.byHostTid[seen.subject]; th != nil {
			th.assign(seen.time, seen.destination)
		}
	case waking, wakerSample:
		t.noteWake(seen)
	case stopSample:
		if t.byHandovers { // the thread must be known before its handover
			return t.takeOwn(seen)
		}
		t.keepStop(seen)
	case cpuSample:
		if t.threads[seen.tid] != nil {
			return t.takeOwn(seen)
		}
		t.snapshots.put(seen.snapshot)
	default:
		return t.takeOwn(seen)
	}
	return nil
}

// takeOwn takes what a followed thread does itself.
func (t *tracker) takeOwn(seen *observation) error {
	if seen.tid <= 0 { // idle, reaped, or outside our PID namespace
		return nil
	}
	th := t.threads[seen.tid]
	if th == nil {
		if len(t.threads) >= t.sweepAt {
			if err := t.sweep(seen.time); err != nil {
				return err
			}
		}
		th = &thread{tid: seen.tid}
		t.threads[seen.tid] = th
	}
	th.pid = seen.pid
	switch seen.kind {
	case switchedIn:
		return t.switchIn(th, seen.time)
	case switchedOut:
		return t.switchOut(th, seen)
	case stopSample:
		if th.untold {
			return t.passStop(th, seen.snapshot)
		}
		t.keepStop(seen)
		return nil
	case born:
		return t.emit(th.change(model.Watched, seen.time), nil)
	case exited:
		return t.end(th, seen.time)
	default:
		return t.emit(th.change(model.Sampled, seen.time), seen.snapshot)
	}
}

// noteWake takes either half of a wake-up.
func (t *tracker) noteWake(seen *observation) {
	th := t.byHostTid[seen.subject]
	// Some kernels also sample a waker that we do not follow, for the sake of the thread that it wakes.
	if th == nil || seen.kind == wakerSample && t.threads[seen.tid] == nil {
		t.snapshots.put(seen.snapshot)
		return
	}
	if seen.kind == wakerSample {
		t.snapshots.put(th.wake.snapshot)
		th.wake.snapshot, th.wake.snapshotTid = seen.snapshot, seen.tid
		return
	}
	th.wake.time, th.wake.early, th.wake.waker = seen.time, th.state == running, model.Interrupt
	if !seen.inInterrupt {
		th.wake.waker = t.cpu(seen.cpu).running(seen)
	}
}

// passWake makes a blocked thread runnable, if its wake-up was seen.
func (t *tracker) passWake(th *thread) error {
	wake := th.wake
	if th.state != blocked || wake.time == 0 {
		t.dropWake(th)
		return nil
	}
	th.state, th.since = runnable, max(th.since, wake.time)
	change := th.change(model.Woken, th.since)
	change.Waker = wake.waker
	if wake.waker.Tid != int(wake.snapshotTid) {
		t.dropWake(th)
		return t.emit(change, nil)
	}
	th.wake.snapshot = nil
	t.dropWake(th)
	return t.emit(change, wake.snapshot)
}

func (t *tracker) dropWake(th *thread) {
	t.snapshots.put(th.wake.snapshot)
	th.wake = wake{}
}

// flush passes on the stops and wake-ups of the threads that have yet to run when tracing ends.
func (t *tracker) flush() error {
	threads := slices.Collect(maps.Values(t.threads))
	sorting.Sort(threads, func(a, b *thread) int { return cmp.Compare(a.tid, b.tid) })
	for _, th := range threads {
		if err := t.passStop(th, nil); err != nil {
			return err
		}
		if th.wake.early {
			continue
		}
		if err := t.passWake(th); err != nil {
			return err
		}
	}
	return nil
}

func (t *tracker) lose(from, until uint64) error {
	t.doubt.excusedUntil = max(t.doubt.excusedUntil, until)
	for _, th := range t.threads {
		if err := t.passStop(th, nil); err != nil {
			return err
		}
		th.state = unseen
		t.dropWake(th)
	}
	for _, c := range t.cpus {
		t.snapshots.put(c.stop.snapshot) // its switch may be lost, and it must not pass for that of a later one
		c.stop = observation{}
		c.forget(until)
	}
	return t.emit(model.StateChange{Kind: model.ChangesLost, Time: from, Until: until}, nil)
}

// sweep drops the threads that ended unnoticed: in a loss, or by being switched out once more after their exit.
func (t *tracker) sweep(now uint64) error {
	for _, tid := range slices.Sorted(maps.Keys(t.threads)) {
		th := t.threads[tid]
		if th.state == running || now < th.since+longestLag || procs.Running(int(tid)) {
			continue
		}
		if err := t.end(th, now); err != nil {
			return err
		}
	}
	t.sweepAt = max(leastSweep, 2*len(t.threads))
	return nil
}

func (t *tracker) end(th *thread, now uint64) error {
	if err := t.passStop(th, nil); err != nil {
		return err
	}
	t.dropWake(th)
	delete(t.threads, th.tid)
	delete(t.byHostTid, th.hostTid)
	return t.emit(th.change(model.Gone, now), nil)
}
