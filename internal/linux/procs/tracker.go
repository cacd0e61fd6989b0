// Package procs knows which process a thread belongs to and what code lay at an
// address, even after the process has exited or run another program.
//
// It learns of forks, execs and mappings from perf's side-band records, and of
// what came before from /proc. Without perf it has only /proc, and so cannot
// answer for a process that was gone before it looked.
//
// All ids are those of our own PID namespace. Outside the initial one, they are
// not the ids in an instance's records.
package procs

import (
	"cmp"
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/perfevent"
)

// Options say what to watch.
type Options struct {
	// Pids are processes, watched with their threads and descendants, present and
	// future. None means every process.
	Pids []int
	// OnExec says that the one process is a launcher whose main thread is about to exec.
	OnExec bool
	// Everywhere takes the news of every process even so, as the kernel takes events off a task at some execs.
	Everywhere bool
	// Maps follows mappings too, for [Tracker.Symbol] and [Tracker.CodeOf].
	Maps bool
	// User is the id of the user whom a process is taken to have run as, if it is gone before that can be seen.
	User int
	// DebugDirs are more folders in which to look for debug files.
	DebugDirs []string
}

func (o Options) scope() Scope { return Scope{Pids: o.Pids, OnExec: o.OnExec} }

// A Tracker answers questions about tasks. It is not safe for concurrent use.
type Tracker struct {
	options  Options
	clock    perfevent.Clock
	sideBand *sideBand // nil without perf
	degraded error
	survey   *survey // nil unless all processes' mappings are being read
	tasks    taskTable
	objects  objectCache
	// pending holds changes not yet applied; all up to updated have been.
	pending []change
	updated uint64
	// blind holds the spans of time from which changes may have been lost.
	blind [][2]uint64
}

// Watch starts tracking. Call it before the probes are armed. It fails only if
// the process does not exist; see [Tracker.Degraded].
func Watch(options Options) (*Tracker, error) {
	const neverWake = 100 // Update reads the buffers
	var bits uint64
	if options.Maps {
		bits |= unix.PerfBitComm | unix.PerfBitCommExec | unix.PerfBitMmap | unix.PerfBitMmap2
	}
	var watched Scope
	if len(options.Pids) > 0 && !options.Everywhere {
		watched = options.scope()
		bits |= perfevent.BitsInheritAll
	}
	sideBand, err := openSideBand(watched, bits, neverWake)
	if errors.Is(err, unix.ESRCH) {
		return nil, err
	}
	return newTracker(options, sideBand, err), nil
}

func newTracker(options Options, sideBand *sideBand, degraded error) *Tracker {
	t := &Tracker{options: options, clock: perfevent.NewClock(), sideBand: sideBand, degraded: degraded}
	t.tasks.byTID = map[int]*task{}
	t.objects = objectCache{clock: t.clock, debugDirs: options.DebugDirs, open: map[objectKey]*object{}}
	switch {
	case len(options.Pids) == 0 && options.Maps && sideBand != nil:
		t.survey = startSurvey(t.clock)
	case options.OnExec:
		t.tasks.ensure(options.Pids[0], options.Pids[0]).process.traced = true
	case len(options.Pids) > 0:
		for _, pid := range options.scope().Processes() {
			t.tasks.ensure(pid, pid).process.traced = true
			tids, _ := Threads(pid) // if it has just exited, it has none
			for _, tid := range tids {
				t.tasks.ensure(pid, tid)
			}
			t.snapshot(pid)
		}
	}
	t.Update()
	return t
}

// Degraded returns why the tracker has only /proc to go by, or nil.
func (t *Tracker) Degraded() error { return t.degraded }

// Update catches up with the kernel. Questions do that when they need to; call
// it also about every 50 ms, so that the kernel's buffers do not overflow.
func (t *Tracker) Update() {
	if t.sideBand == nil {
		for _, pid := range t.options.Pids {
			t.snapshot(pid)
		}
	}
	t.catchUp()
}

func (t *Tracker) catchUp() {
	// Whatever caused a change made by now is in its buffer by now. Later ones
	// wait, as their causes may be in a buffer that has been read already.
	now := t.clock.Now()
	if t.sideBand != nil {
		var overflowed bool
		t.pending, overflowed = t.sideBand.read(t.pending)
		if overflowed {
			t.missedSince(t.updated)
		}
	}
	if t.survey != nil {
		t.pending = t.survey.collect(t.pending)
	}
	slices.SortStableFunc(t.pending, func(a, b change) int { return cmp.Compare(a.time, b.time) })
	applied := 0
	for ; applied < len(t.pending) && t.pending[applied].time <= now; applied++ {
		t.apply(&t.pending[applied])
	}
	t.pending, t.updated = slices.Delete(t.pending, 0, applied), now
	t.tasks.sweep()
}

// Process returns the process that a thread belongs or last belonged to.
func (t *Tracker) Process(tid int) (pid int, ok bool) {
	if task := t.find(tid); task != nil {
		return task.process.pid, true
	}
	return 0, false
}

func (t *Tracker) find(tid int) *task {
	// An id that has been given up may have been taken again. No record is
	// delivered within a millisecond of being made.
	const fresh = 1e6
	task := t.tasks.byTID[tid]
	if task != nil && task.gone && t.clock.Now()-t.updated > fresh {
		t.catchUp()
		task = t.tasks.byTID[tid]
	}
	if task == nil && tid > 0 {
		// Ask /proc first: a thread that is gone from there has left a record.
		pid, alive := ProcessOf(tid)
		t.catchUp()
		task = t.tasks.byTID[tid]
		if task == nil && alive {
			task = t.tasks.ensure(pid, tid)
		} else if task == nil {
			task = t.tasks.addUnknown(tid)
		}
	}
	if task == nil || task.process == nil {
		return nil
	}
	return task
}

// Symbol names the code at an address in a thread, as of a CLOCK_MONOTONIC time:
// "name", else "file+0x1a" with an offset in the file, else "". For a return
// address pass one less, as it may lie past the end of the calling function.
func (t *Tracker) Symbol(tid int, time, address uint64) string {
	code := t.CodeOf(tid, time)
	if code.process == nil {
		return ""
	}
	m := t.mappingAt(code.process, time, address)
	if m == nil || m.path == "" {
		return ""
	}
	offset := address - m.start + m.offset
	if object := t.objects.of(m, code.process, tid); object != nil {
		if name := object.functionAt(offset); name != "" {
			return name
		}
	}
	return m.describe(offset)
}

// Close releases perf events and files.
func (t *Tracker) Close() error {
	if t.survey != nil {
		t.survey.stop()
	}
	var err error
	if t.sideBand != nil {
		err = t.sideBand.close()
	}
	t.survey, t.sideBand = nil, nil
	return errors.Join(err, t.objects.close())
}
