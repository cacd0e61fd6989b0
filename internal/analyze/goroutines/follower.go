// Package goroutines works out what the goroutines with open calls are doing, as [model.StateChange]s.
//
// A goroutine that is off its thread is parked or in a run queue, as the probes in Go's scheduler tell. One that is on
// a thread, in a system call too, does whatever that thread does.
package goroutines

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/sorting"
)

// Run is what a [Follower] needs of the run around it.
type Run interface {
	// InCall reports whether a goroutine has a call open.
	InCall(pid int, goroutine uint64) bool
	// Unwind returns the stack in a sample, or nil.
	Unwind(tid int, time uint64, sample *model.Sample) *model.Stack
	// Change takes a goroutine's, which is valid only during the call.
	Change(*model.StateChange) error
}

// A Follower takes hits and the changes of threads, in time order.
type Follower struct {
	run Run
	// followed has each goroutine from the entry of a call, until it is seen to have none open.
	followed map[id]*goroutine
	// onThread has those of them that are on one, and wakers the latest waker on each thread. Both are by its id.
	onThread map[int]*goroutine
	wakers   map[int]*waker
	change   model.StateChange
}

type id struct {
	pid     int
	address uint64
}

type goroutine struct {
	id
	// tid is 0 while it is off its thread.
	tid int
	// queuedAt is when it joined a run queue, or 0 if it is in none.
	queuedAt uint64
	// inCoroutine says that it has handed its thread to a coroutine, which will hand one straight back.
	inCoroutine bool
}

// A waker is kept with its raw stack until the next hit on its thread tells whom it wakes, which is rarely of interest.
type waker struct {
	pending bool
	// goroutine is 0 for the scheduler itself.
	goroutine, time uint64
	sample          model.Sample
}

// NewFollower returns one that knows of no goroutine yet.
func NewFollower(run Run) *Follower {
	return &Follower{run: run, followed: map[id]*goroutine{}, onThread: map[int]*goroutine{}, wakers: map[int]*waker{}}
}

func (f *Follower) emit(g *goroutine, change model.StateChange) error {
	f.change = change
	f.change.Pid, f.change.Tid, f.change.Goroutine = g.pid, g.tid, g.address
	return f.run.Change(&f.change)
}

// moveTo puts a goroutine on a thread, or with 0 on none.
func (f *Follower) moveTo(g *goroutine, tid int) {
	delete(f.onThread, g.tid)
	g.tid, g.queuedAt, g.inCoroutine = tid, 0, false
	if tid != 0 {
		f.onThread[tid] = g
	}
}

// ifInCall returns a goroutine, which may be nil, if it is still worth following. Otherwise it forgets that one.
func (f *Follower) ifInCall(g *goroutine) *goroutine {
	if g == nil || f.run.InCall(g.pid, g.address) {
		return g
	}
	f.moveTo(g, 0)
	delete(f.followed, g.id)
	return nil
}

// Enter takes the entry of a call in a goroutine, before the call is open.
func (f *Follower) Enter(hit *model.Hit) error {
	key := id{hit.Pid, hit.Goroutine}
	g := f.followed[key]
	switch {
	case g == nil:
		g = &goroutine{id: key}
		f.followed[key] = g
	case g.tid == hit.Tid:
		return nil
	default:
		if err := f.miss(g, hit.Time); err != nil {
			return err
		}
	}
	if err := f.vacate(hit.Tid, hit.Time); err != nil {
		return err
	}
	return f.start(g, hit)
}

// miss gives up on what a goroutine was thought to be doing.
func (f *Follower) miss(g *goroutine, now uint64) error {
	f.moveTo(g, 0)
	return f.emit(g, model.StateChange{Kind: model.Missed, Time: now})
}

// vacate is for a thread that has another goroutine now. One that is still there has exited, or left unseen.
func (f *Follower) vacate(tid int, now uint64) error {
	if g := f.ifInCall(f.onThread[tid]); g != nil {
		return f.miss(g, now)
	}
	return nil
}

func (f *Follower) start(g *goroutine, hit *model.Hit) error {
	if g.inCoroutine {
		if err := f.emit(g, model.StateChange{Kind: model.Woken, Time: hit.Time}); err != nil {
			return err
		}
	}
	change := model.StateChange{Kind: model.Ran, Time: hit.Time}
	if g.queuedAt != 0 && hit.Time > g.queuedAt {
		change.Delays = []model.Delay{{Duration: time.Duration(hit.Time - g.queuedAt), Rival: model.GoScheduler}}
	}
	f.moveTo(g, hit.Tid)
	return f.emit(g, change)
}

// word returns one of the reads of a probe in the scheduler.
func word(hit *model.Hit, read int) uint64 {
	return hit.Slots.Order.Uint64(hit.Slots.Data[hit.Slots.At[read]:])
}

// Step takes a hit in the scheduler, and its sample, which may be nil.
func (f *Follower) Step(hit *model.Hit, sample *model.Sample) error {
	if len(f.followed) == 0 {
		f.takeWaker(hit.Tid)
		return nil
	}
	role := hit.Probe.Role
	if role == model.RoleWake {
		f.noteWaker(hit, sample)
		return nil
	}
	by := f.takeWaker(hit.Tid)
	if role == model.RoleRun {
		if err := f.vacate(hit.Tid, hit.Time); err != nil {
			return err
		}
	}
	g := f.ifInCall(f.followed[id{hit.Pid, word(hit, 0)}])
	if g == nil {
		return nil
	}
	if role == model.RoleRun {
		return f.start(g, hit)
	}
	f.moveTo(g, 0)
	change := model.StateChange{Time: hit.Time}
	switch role {
	case model.RolePark:
		change.Kind, change.Stack = model.Blocked, f.unwind(hit.Tid, hit.Time, sample)
		change.Reason = reasonOf(change.Stack)
		g.inCoroutine = change.Reason == model.OnCoroutine
	case model.RoleSuspend:
		change.Kind, change.Reason = model.Blocked, model.OnGC
	case model.RoleYield:
		change.Kind, g.queuedAt = model.Preempted, hit.Time
	default:
		change.Kind, g.queuedAt = model.Woken, hit.Time
		change.Waker, change.WakerStack = f.describe(by, hit)
	}
	return f.emit(g, change)
}

func (f *Follower) unwind(tid int, time uint64, sample *model.Sample) *model.Stack {
	if sample == nil || len(sample.Registers) == 0 {
		return nil
	}
	return f.run.Unwind(tid, time, sample)
}

func (f *Follower) noteWaker(hit *model.Hit, sample *model.Sample) {
	w := f.wakers[hit.Tid]
	if w == nil {
		w = new(waker)
		f.wakers[hit.Tid] = w
	}
	w.pending, w.goroutine, w.time = true, word(hit, 0), hit.Time
	if w.goroutine == word(hit, 1) {
		w.goroutine = 0
	}
	registers, stack := w.sample.Registers[:0], w.sample.Stack[:0]
	if sample != nil {
		registers, stack, w.sample.End = append(registers, sample.Registers...), append(stack, sample.Stack...), sample.End
	}
	w.sample.Registers, w.sample.Stack = registers, stack
}

// takeWaker returns the one that a thread's last hit noted, or nil.
func (f *Follower) takeWaker(tid int) *waker {
	w := f.wakers[tid]
	if w == nil || !w.pending {
		return nil
	}
	w.pending = false
	return w
}

// describe names a waker. Without one, the runtime has found the wait to be over, as when it polls the network.
func (f *Follower) describe(w *waker, ready *model.Hit) (model.Task, *model.Stack) {
	if w == nil {
		return model.GoRuntime, nil
	}
	stack := f.unwind(ready.Tid, w.time, &w.sample)
	switch {
	case runsTimer(stack):
		return model.GoTimer, nil
	case w.goroutine == 0:
		return model.GoRuntime, nil
	}
	return model.Task{Pid: ready.Pid, Comm: model.GoroutineComm, Goroutine: w.goroutine}, stack
}

// Carries reports whether a thread has a goroutine with an open call.
func (f *Follower) Carries(tid int) bool { return f.ifInCall(f.onThread[tid]) != nil }

// ThreadChange passes a thread's change on as that of its goroutine.
func (f *Follower) ThreadChange(change *model.StateChange) error {
	if change.Kind == model.Gone {
		return f.endThread(change)
	}
	if g := f.ifInCall(f.onThread[change.Tid]); g != nil {
		return f.emit(g, *change)
	}
	return nil
}

// endThread ends all of a process's goroutines with its first thread, which Go keeps to the last.
func (f *Follower) endThread(gone *model.StateChange) error {
	delete(f.wakers, gone.Tid)
	if gone.Tid != gone.Pid && f.onThread[gone.Tid] == nil {
		return nil
	}
	ends := func(g *goroutine) bool { return g.tid == gone.Tid || g.pid == gone.Tid }
	return f.drop(ends, model.Gone, gone.Time)
}

// Lost takes news of a gap in the hits, in which any goroutine may have moved.
func (f *Follower) Lost(now uint64) error {
	clear(f.wakers)
	return f.drop(func(*goroutine) bool { return true }, model.Missed, now)
}

// drop forgets some goroutines, with a last change for each.
func (f *Follower) drop(chosen func(*goroutine) bool, last model.ChangeKind, now uint64) error {
	dropped := slices.DeleteFunc(slices.Collect(maps.Values(f.followed)), func(g *goroutine) bool { return !chosen(g) })
	sorting.Sort(dropped, func(a, b *goroutine) int { return cmp.Or(a.pid-b.pid, cmp.Compare(a.address, b.address)) })
	for _, g := range dropped {
		f.moveTo(g, 0)
		delete(f.followed, g.id)
		if err := f.emit(g, model.StateChange{Kind: last, Time: now}); err != nil {
			return err
		}
	}
	return nil
}
