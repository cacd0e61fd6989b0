package scheduler

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/linux/priority"
)

const (
	// commitMargin allows for records that are stamped but not yet readable.
	commitMargin = uint64(time.Millisecond)
	// maxQueued bounds the observations that wait for a slow output. Beyond it the kernel's buffers overflow.
	maxQueued = 1 << 18
	// restInterval is the longest that the buffers go unread.
	restInterval = 20 * time.Millisecond
	// hotplugDelay is about the longest that a new CPU goes unnoticed.
	hotplugDelay = uint64(100 * time.Millisecond)
)

// A lane is a buffer, and how far it has been read.
type lane struct {
	*perfevent.Buffer
	// hasStates says that an overflow matters.
	hasStates bool
	// last is the time of the latest record. lossReported says that the kernel's own notice of a loss is no news.
	last         uint64
	lossReported bool
	// emptied is when the latest reading began. What it left became readable after that.
	emptied uint64
	marks   marks
}

// A queue holds observations until the run's hits have come as far. Copies of stacks fill the kernel's buffers in
// milliseconds, so a goroutine of its own empties them.
type queue struct {
	events    *eventSet
	clock     perfevent.Clock
	quotas    *quotas
	snapshots *snapshots
	ownPid    int32

	// mu guards the lanes, what has been read from them, the pace and the first failure.
	mu    sync.Mutex
	lanes []lane
	pace  pace
	read  []observation
	err   error
	// lookedForProgram is when sched_switch was last asked for its BPF programs.
	lookedForProgram uint64

	// The consumer's side. taken has every observation up to complete, and order has been consumed up to head.
	taken, spare []observation
	order        []place
	head         int
	complete     uint64

	// Closing the write end of this pipe stops the goroutine, which then closes stopped.
	stopRead, stopWrite *os.File
	stopped             chan struct{}
}

// A place is that of an observation, which is too large to sort quickly itself.
type place struct {
	time  uint64
	index int
}

func startQueue(events *eventSet, clock perfevent.Clock, quotas *quotas) (q *queue, err error) {
	q = &queue{
		events: events, clock: clock, quotas: quotas, snapshots: newSnapshots(events.sampling),
		ownPid: int32(os.Getpid()), stopped: make(chan struct{}),
		pace: pace{start: clock.Now()}, lookedForProgram: clock.Now(),
	}
	if q.stopRead, q.stopWrite, err = os.Pipe(); err != nil {
		return nil, err
	}
	// Of two records with one time, a sample comes first, as a stop's does.
	for _, buffer := range events.stacks {
		q.lanes = append(q.lanes, lane{Buffer: buffer})
	}
	for _, buffer := range events.states {
		q.lanes = append(q.lanes, lane{Buffer: buffer, hasStates: true, last: clock.Now()})
	}
	polled := []unix.PollFd{{Fd: int32(q.stopRead.Fd()), Events: unix.POLLIN}}
	for i := range q.lanes {
		polled = append(polled, unix.PollFd{Fd: int32(q.lanes[i].FD()), Events: unix.POLLIN})
	}
	go q.keepEmptying(polled)
	return q, nil
}

func (q *queue) keepEmptying(polled []unix.PollFd) {
	defer close(q.stopped)
	priority.Take()
	for rest := restInterval; polled[0].Revents == 0; {
		rest = cmp.Or(q.quotas.poll(q.clock.Now()-uint64(rest/2)), restInterval)
		_, _ = unix.Poll(polled, int(rest.Milliseconds())) // a signal only makes it look sooner
		q.mu.Lock()
		if len(q.read) < maxQueued {
			q.empty()
		}
		q.mu.Unlock()
	}
}

func (q *queue) stop() error {
	err := q.stopWrite.Close()
	<-q.stopped
	return errors.Join(err, q.stopRead.Close())
}

// empty reads every buffer. The caller holds mu.
func (q *queue) empty() {
	arrived, err := q.events.coverNewCPUs()
	q.err = cmp.Or(q.err, err)
	if len(arrived) > 0 {
		now := q.clock.Now()
		q.read = append(q.read, observation{kind: lost, time: now - hotplugDelay, until: now})
	}
	q.watchForDiscards()
	for i := range q.lanes {
		if q.err == nil {
			q.err = q.emptyLane(&q.lanes[i])
		}
	}
	for _, cpu := range append(arrived, q.pace.changes(q.clock.Now())...) {
		q.err = cmp.Or(q.err, q.events.setPace(cpu, q.pace.of(cpu).sparse))
	}
}

// watchForDiscards distrusts the time between the last look for a BPF program and the start of the marks.
func (q *queue) watchForDiscards() {
	now := q.clock.Now()
	begun, err := q.events.markIfNeeded()
	q.err = cmp.Or(q.err, err)
	if begun {
		q.read = append(q.read, observation{kind: lost, time: q.lookedForProgram, until: q.clock.Now()})
	}
	q.lookedForProgram = now
}

// emptyLane stops at the present, as records may come as fast as they are read.
func (q *queue) emptyLane(l *lane) error {
	began := q.clock.Now()
	// missingFrom is 0 unless records are missing, from then to some time before the present.
	var missingFrom uint64
	for latest := uint64(0); latest <= began; {
		record, misc, body, err := l.Next()
		if err != nil {
			return err
		}
		if body == nil {
			break
		}
		seen := observation{cpu: int32(l.CPU)}
		if err := q.parse(l, &seen, record, misc, body); err != nil {
			return err
		}
		if l.marks.showLoss(seen.kind) && missingFrom == 0 {
			missingFrom = max(l.last, l.emptied)
		}
		if seen.kind == stopSample && q.events.tracepoints == nil && isImpossible(seen.time, l.emptied, q.clock.Now()) {
			q.snapshots.put(seen.snapshot)
			seen = observation{kind: foreignClock, time: began}
		}
		latest = seen.time
		switch {
		case seen.kind == ignored, seen.kind == switchMark:
			continue
		case seen.kind != lost:
			q.read = append(q.read, seen)
		case l.hasStates && !l.lossReported:
			q.addLoss(l, seen.time)
		}
		if seen.kind == stopSample {
			q.pace.of(l.CPU).switches++
		}
		if seen.pid > 0 && (seen.kind == stopSample || seen.kind == switchedIn || seen.kind == born) {
			q.quotas.of(int(seen.pid), seen.time) // the tracker may come too late to see a first throttling end
		}
		l.last, l.lossReported = max(l.last, seen.time), false
	}
	l.emptied = began
	if missingFrom != 0 {
		q.read = append(q.read, observation{kind: lost, time: missingFrom, until: q.clock.Now()})
	}
	// The kernel tells of a loss only with the next record that fits, which may be long after.
	if l.WasFull() && l.hasStates {
		now := q.clock.Now()
		q.addLoss(l, now)
		l.last, l.lossReported = now, true
	}
	return nil
}

func (q *queue) addLoss(l *lane, until uint64) {
	q.read = append(q.read, observation{kind: lost, time: l.last, until: until})
}

// next returns the oldest observation, unless that is after the time. It is valid until the next call.
func (q *queue) next(time uint64) (*observation, error) {
	if time > q.complete {
		if err := q.refill(time); err != nil {
			return nil, err
		}
	}
	if q.head == len(q.order) || q.order[q.head].time > time {
		return nil, nil
	}
	q.head++
	return &q.taken[q.order[q.head-1].index], nil
}

// refill takes in all that has happened up to a time, which is in the past.
func (q *queue) refill(time uint64) error {
	q.complete = max(time, q.clock.Now()-commitMargin)
	left := q.spare[:0]
	for _, at := range q.order[q.head:] {
		left = append(left, q.taken[at.index])
	}
	q.mu.Lock()
	q.empty()
	q.taken, q.spare, q.read = append(left, q.read...), q.taken, q.read[:0]
	err := q.err
	q.mu.Unlock()
	q.quotas.poll(q.complete)

	q.order, q.head = q.order[:0], 0
	for i := range q.taken {
		q.order = append(q.order, place{q.taken[i].time, i})
	}
	slices.SortFunc(q.order, func(a, b place) int { return cmp.Or(cmp.Compare(a.time, b.time), a.index-b.index) })
	return err
}
