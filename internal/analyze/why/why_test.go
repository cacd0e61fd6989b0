package why

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/test/modeltest"
)

const thread = 7

// A rig plays the pipeline's part for one thread.
type rig struct {
	*Analysis
	t      *testing.T
	lastID uint64
}

func newRig(t *testing.T, options Options) *rig {
	table := modeltest.Pairs("handle")
	table.States = model.Wakeups
	r := &rig{Analysis: New(table, options), t: t}
	r.Change(&model.StateChange{Kind: model.Watched, Tid: thread})
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) start(now uint64) *calls.Call {
	r.lastID++
	call := &calls.Call{ID: r.lastID, Entry: model.Hit{Probe: &r.table.Probes[0], Time: now, Tid: thread}}
	r.must(r.Start(call))
	return call
}

func (r *rig) finish(call *calls.Call, now uint64) {
	call.Exit, call.Duration = &model.Hit{Time: now, Tid: thread}, time.Duration(now-call.Entry.Time)
	r.must(r.End(call, now))
}

func (r *rig) abandon(call *calls.Call, now uint64) {
	call.Outcome = calls.Running
	r.must(r.End(call, now))
}

func (r *rig) play(changes ...model.StateChange) {
	for _, change := range changes {
		change.Tid = thread
		r.Change(&change)
	}
}

// stackOf takes names, each perhaps with "file:" before it.
func stackOf(names string) *model.Stack {
	var frames []model.Frame
	for name := range strings.FieldsSeq(names) {
		file, function, hasFile := strings.Cut(name, ":")
		if !hasFile {
			file, function = "app", name
		}
		frames = append(frames, model.Frame{Func: function, Path: "/lib/" + file})
	}
	return model.NewStack(frames, model.StackWhole)
}

func spell(causes []Share) string {
	var lines []string
	for _, c := range causes {
		words := []string{fmt.Sprint(int64(c.Time)), c.State.String(), string(c.Reason), c.Quota, c.Other.Comm}
		if c.IncludesRunnable {
			words = append(words, "+runnable")
		}
		for _, frame := range slices.Concat(c.Stack.Frames(), c.OtherStack.Frames()) {
			words = append(words, "<"+frame.Func)
		}
		lines = append(lines, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
	}
	return strings.Join(lines, "; ")
}

func TestACallsTimeGoesToItsCauses(t *testing.T) {
	type change = model.StateChange
	locked := stackOf("libc.so.6:futex_wait libc.so.6:pthread_mutex_lock get handle main")
	hog := model.Task{Pid: 9, Tid: 9, Comm: "hog"}
	for _, c := range []struct {
		name    string
		changes []change
		want    string
	}{
		{"no switch and no sample", nil, "1000 cpu"},
		{"samples share the time on CPU", []change{
			{Kind: model.Sampled, Time: 1100, Stack: stackOf("a handle main")},
			{Kind: model.Sampled, Time: 1200, Stack: stackOf("b handle main")},
			{Kind: model.Sampled, Time: 1300, Stack: stackOf("a handle other")},
			{Kind: model.Sampled, Time: 1400},
		}, "666 cpu <a <handle; 334 cpu <b <handle"},
		{"samples weigh as much as their period, the first too", []change{
			{Kind: model.Sampled, Time: 1010, Stack: stackOf("a handle")},
			{Kind: model.Sampled, Time: 1110, Stack: stackOf("b handle")},
			{Kind: model.Sampled, Time: 1910, Stack: stackOf("c handle")},
		}, "800 cpu <c <handle; 100 cpu <a <handle; 100 cpu <b <handle"},
		{"a lock, its waker and a rival", []change{
			{Kind: model.Blocked, Time: 1100, Stack: locked, Reason: model.OnLock},
			{Kind: model.Woken, Time: 1600, Waker: model.Task{Tid: 8, Comm: "gc"}, WakerStack: stackOf("compact")},
			{Kind: model.Ran, Time: 1950, Delays: []model.Delay{{Duration: 300, Rival: hog}}},
		}, "500 blocked lock gc <pthread_mutex_lock <get <handle <compact; 300 runnable hog; 150 cpu; 50 runnable"},
		{"a futex that is no lock, without its wake-up", []change{
			{Kind: model.Blocked, Time: 1100, Stack: stackOf("libc.so.6:pthread_cond_wait handle"), Reason: model.OnLock},
			{Kind: model.Ran, Time: 1900},
		}, "800 blocked condition +runnable <pthread_cond_wait <handle; 200 cpu"},
		{"a join in C++, above a stripped libc", []change{
			{Kind: model.Blocked, Time: 1100, Stack: stackOf("libstdc++.so.6:std::thread::join() handle"), Reason: model.OnLock},
			{Kind: model.Ran, Time: 1900},
		}, "800 blocked thread +runnable <std::thread::join() <handle; 200 cpu"},
		{"a futex in a function of libc that has no name", []change{
			{Kind: model.Blocked, Time: 1100, Stack: stackOf("libc.so.6:libc.so.6+0x10 handle"), Reason: model.OnLock},
			{Kind: model.Ran, Time: 1900},
		}, "800 blocked +runnable <libc.so.6+0x10 <handle; 200 cpu"},
		{"the futex by which Go's collector stops the world", []change{
			{Kind: model.Blocked, Time: 1100, Stack: stackOf("runtime.futex runtime.gcStart.func2"), Reason: model.OnLock},
			{Kind: model.Ran, Time: 1900},
		}, "800 blocked GC +runnable <runtime.futex <runtime.gcStart.func2; 200 cpu"},
		{"a quota, with delays that are too long", []change{
			{Kind: model.Preempted, Time: 1100, Stack: locked},
			{Kind: model.Ran, Time: 1900, Delays: []model.Delay{{Duration: 500, Quota: "/pod"}, {Duration: 900, Rival: hog}}},
		}, "500 runnable /pod; 300 runnable hog; 200 cpu"},
		{"a loss, up to the first change after it", []change{
			{Kind: model.Blocked, Time: 1100, Reason: model.OnPipe},
			{Kind: model.ChangesLost, Time: 1150, Until: 1500},
			{Kind: model.Ran, Time: 1300},
			{Kind: model.Ran, Time: 1800},
		}, "650 unknown; 300 cpu; 50 blocked pipe"},
		{"a loss that outlasts the call", []change{{Kind: model.ChangesLost, Time: 1100, Until: 3000}}, "900 unknown; 100 cpu"},
		{"a return from a thread that was never seen to run again", []change{{Kind: model.Blocked, Time: 1100}},
			"900 unknown; 100 cpu"},
		{"a thread that perf has let go of", []change{{Kind: model.Gone, Time: 1100}}, "100 cpu"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, Options{})
			call := r.start(1000)
			r.play(c.changes...)
			if len(c.changes) > 0 && c.changes[0].Kind == model.Gone {
				r.abandon(call, 2000)
			} else {
				r.finish(call, 2000)
			}
			if got := spell(r.Findings()[0].Calls[0].Causes); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestAThreadThatIsNotWatchedIsNotTakenToRun(t *testing.T) {
	r := newRig(t, Options{})
	r.play(model.StateChange{Kind: model.Gone, Time: 10})
	r.finish(r.start(1000), 2000)
	if got := spell(r.Findings()[0].Causes); got != "1000 unknown" {
		t.Error(got)
	}
}

func TestGoroutinesAreFollowedApartFromTheirThreads(t *testing.T) {
	r := newRig(t, Options{})
	r.Change(&model.StateChange{Kind: model.Watched, Pid: 5, Goroutine: 0xc000})
	call := &calls.Call{ID: 1, Entry: model.Hit{Probe: &r.table.Probes[0], Time: 1000, Pid: 5, Tid: thread, Goroutine: 0xc000}}
	r.must(r.Start(call))
	r.play(model.StateChange{Kind: model.Preempted, Time: 1050})
	r.Change(&model.StateChange{Kind: model.Blocked, Time: 1100, Pid: 5, Tid: thread, Goroutine: 0xc000, Reason: "channel"})
	r.abandon(call, 2000)
	if got := spell(r.Findings()[0].Causes); got != "900 blocked channel; 100 cpu" {
		t.Error(got)
	}
}

func TestWhichCallsAreSlow(t *testing.T) {
	for _, c := range []struct {
		calls int
		min   time.Duration
		// hang is the age of a call that is open at the end.
		hang, slow, kept uint64
	}{
		{calls: 3, slow: 3, kept: 3},
		{calls: 100, slow: 5, kept: 5},
		{calls: 100, hang: 50, slow: 5, kept: 5},
		{calls: 100, hang: 500, slow: 6, kept: 6},
		{calls: 1201, slow: 13, kept: 13},
		{calls: 150_000, slow: MaxKept, kept: MaxKept},
		{calls: 100, min: 91, hang: 91, slow: 11, kept: 11},
		{calls: 3000, min: 1001, slow: 2000, kept: MaxKept},
	} {
		r := newRig(t, Options{Min: c.min})
		now := uint64(1)
		for _, n := range rand.New(rand.NewPCG(1, 2)).Perm(c.calls) { // they take 1, 2, 3... nanoseconds
			call := r.start(now)
			now += uint64(n + 1)
			r.finish(call, now)
		}
		if c.hang > 0 {
			r.abandon(r.start(now), now+c.hang)
		}
		found := r.Findings()[0]
		others := uint64(c.calls) - (found.Slow - found.Unfinished)
		if found.Slow != c.slow || uint64(len(found.Calls)) != c.kept || found.Others != others ||
			uint64(found.OthersSplit.Sum()) != others*(others+1)/2 || !slices.IsSortedFunc(found.Calls, slowestFirst) {
			t.Errorf("%+v: %d slow, %d kept, %d others of %v", c, found.Slow, len(found.Calls), found.Others, found.OthersSplit)
		}
	}
}

// Nested calls of every length, over a thread that switches at random, against sums that are kept by hand.
func TestTheTimeAddsUpInBoundedMemory(t *testing.T) {
	type expected struct {
		call   *calls.Call
		before Split
	}
	want := map[uint64]Split{}
	r := newRig(t, Options{Min: 1, Found: func(call *Call) error {
		var causes Split
		for _, cause := range call.Causes {
			causes[cause.State] += cause.Time
		}
		if call.Split != want[call.ID] || causes != call.Split || call.Duration != time.Duration(call.Exit.Time-call.Entry.Time) {
			t.Fatalf("call %d of %v is split as %v, with causes %v; want %v", call.ID, call.Duration, call.Split, causes, want[call.ID])
		}
		if len(call.Intervals) > MaxIntervals || len(call.Causes) > states*(maxCallCauses+2) {
			t.Fatalf("call %d keeps %d intervals and %d causes", call.ID, len(call.Intervals), len(call.Causes))
		}
		return nil
	}})
	random := rand.New(rand.NewPCG(3, 4))
	var stacks []*model.Stack
	for i := range 2 * maxCallCauses {
		stacks = append(stacks, stackOf(fmt.Sprint("f", i, " handle")))
	}
	now, spent := uint64(1), Split{}
	after := func(state State) uint64 {
		length := 1 + random.Uint64N(1000)
		now, spent[state] = now+length, spent[state]+time.Duration(length)
		return now
	}
	open := []expected{{r.start(now), spent}}
	finish := func() {
		last := open[len(open)-1]
		after(OnCPU)
		open, want[last.call.ID] = open[:len(open)-1], spent.minus(last.before)
		r.finish(last.call, now)
	}
	for range 20_000 {
		stack := stacks[random.IntN(len(stacks))]
		switch step := random.IntN(5); {
		case step == 0 && len(open) < 6:
			call := r.start(after(OnCPU))
			open = append(open, expected{call, spent})
		case step == 1 && len(open) > 1:
			finish()
		case step == 2:
			r.play(model.StateChange{Kind: model.Blocked, Time: after(OnCPU), Stack: stack},
				model.StateChange{Kind: model.Woken, Time: after(Blocked)}, model.StateChange{Kind: model.Ran, Time: after(Runnable)})
		default:
			r.play(model.StateChange{Kind: model.Sampled, Time: after(OnCPU), Stack: stack})
		}
		if r.held > longLog+len(open)*MaxIntervals {
			t.Fatalf("%d open calls hold %d intervals", len(open), r.held)
		}
	}
	for len(open) > 0 {
		finish()
	}
	if r.held != 0 || len(r.open) != 0 || r.keptBytes > maxKeptBytes {
		t.Errorf("left with %d intervals, %d open calls and %d bytes", r.held, len(r.open), r.keptBytes)
	}
}
