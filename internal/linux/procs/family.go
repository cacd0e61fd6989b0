package procs

import (
	"cmp"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/perfevent"
)

// HappeningKind is something that a [Family] reports.
type HappeningKind uint8

const (
	// Execed means that a process began a new program.
	Execed HappeningKind = iota
	// Escaped means that the kernel took all perf events off a process, which runs on. It does so at any exec
	// that leaves the process undumpable. Pass the process to [Family.Readmit].
	Escaped
	// Overflowed means that some of the others may have gone unreported.
	Overflowed
	// Forked means that a process is new, and ThreadExited that one of its threads has ended. See [Family.ReportLives].
	Forked
	ThreadExited
)

// Happening is something that happened to a process at a CLOCK_MONOTONIC time.
type Happening struct {
	Kind HappeningKind
	Time uint64
	Pid  int
	// Tid is set for [ThreadExited].
	Tid int
}

// A Family follows the processes of a scope through their execs, and knows whether any is left, even one whose
// parent has gone. It only watches: it is no subreaper or tracer, so they behave as they would without it.
// It is safe for concurrent use, and keeps up with the kernel however seldom it is asked.
type Family struct {
	scope Scope
	clock perfevent.Clock
	// stop is an eventfd that ends the goroutine which empties the buffers.
	stop     int
	emptying sync.WaitGroup

	mu       sync.Mutex
	sideBand *sideBand
	// pending holds the changes that were read too early to be in order.
	pending []change
	// unmapped holds the processes that have begun an exec and mapped no code since.
	unmapped map[int]bool
	events   []Happening
	// escapees holds the processes that Readmit has yet to be called for.
	escapees     []int
	readmissions int
	reportsLives bool
	// lineage is nil unless the family came from [WatchLineage].
	lineage *lineage
}

// maxFamilyEvents bounds the events that wait while nobody takes them.
const maxFamilyEvents = 1 << 16

// WatchFamily starts following a scope.
func WatchFamily(scope Scope) (*Family, error) {
	const wakePercent = 10
	bits := uint64(unix.PerfBitComm | unix.PerfBitCommExec)
	if len(scope.Pids) > 0 { // only events on a task can be taken off it, and mappings tell of that
		bits |= unix.PerfBitMmap | unix.PerfBitMmap2 | scope.InheritBits()
	}
	sideBand, err := openSideBand(scope, bits, wakePercent)
	if err != nil {
		return nil, err
	}
	stop, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return nil, errors.Join(os.NewSyscallError("eventfd", err), sideBand.close())
	}
	f := &Family{scope: scope, clock: perfevent.NewClock(), stop: stop, sideBand: sideBand, unmapped: map[int]bool{}}
	f.emptying.Go(f.emptyBuffers)
	return f, nil
}

func (f *Family) emptyBuffers() {
	fds := []unix.PollFd{{Fd: int32(f.stop), Events: unix.POLLIN}}
	for _, buffer := range f.sideBand.buffers {
		fds = append(fds, unix.PollFd{Fd: int32(buffer.FD()), Events: unix.POLLIN})
	}
	for fds[0].Revents == 0 {
		if _, err := unix.Poll(fds, -1); err != nil && !errors.Is(err, unix.EINTR) {
			return // Take still empties them, and reports an overflow
		}
		f.mu.Lock()
		f.catchUp()
		f.mu.Unlock()
	}
}

// catchUp returns the time up to which events is complete.
func (f *Family) catchUp() (complete uint64) {
	// Whatever led to a change made by now is in its buffer by now. For later changes that is not so.
	now := f.clock.Now()
	var overflowed bool
	f.pending, overflowed = f.sideBand.read(f.pending)
	if overflowed {
		clear(f.unmapped)
	}
	slices.SortStableFunc(f.pending, func(a, b change) int { return cmp.Compare(a.time, b.time) })
	applied := 0
	for ; applied < len(f.pending) && f.pending[applied].time <= now; applied++ {
		f.apply(&f.pending[applied])
	}
	f.pending = slices.Delete(f.pending, 0, applied)
	if len(f.events) > maxFamilyEvents {
		f.events, f.escapees, overflowed = nil, nil, true
	}
	if overflowed && f.lineage != nil {
		f.lineage.addRunning()
	}
	if overflowed {
		f.events = append(f.events, Happening{Kind: Overflowed, Time: now})
	}
	return now
}

// apply knows an escape by its records: the kernel reports the exec, and then an exit before any code is mapped.
func (f *Family) apply(c *change) {
	if f.lineage != nil {
		f.lineage.apply(c)
	}
	switch {
	case c.pid <= 0: // outside our PID namespace
	case f.lineage != nil && !f.lineage.has(c.pid, c.time):
	case c.kind == execed:
		f.events = append(f.events, Happening{Kind: Execed, Time: c.time, Pid: c.pid})
		if len(f.scope.Pids) > 0 {
			f.unmapped[c.pid] = true
		}
	case c.kind == mapped:
		delete(f.unmapped, c.pid)
	case c.kind == exited && c.tid == c.pid && f.unmapped[c.pid]:
		delete(f.unmapped, c.pid)
		f.events = append(f.events, Happening{Kind: Escaped, Time: c.time, Pid: c.pid})
		f.escapees = append(f.escapees, c.pid)
	case !f.reportsLives:
	case c.kind == forked && c.tid == c.pid:
		f.events = append(f.events, Happening{Kind: Forked, Time: c.time, Pid: c.pid})
	case c.kind == exited:
		f.events = append(f.events, Happening{Kind: ThreadExited, Time: c.time, Pid: c.pid, Tid: c.tid})
	}
}

// ReportLives adds forks and exits to the events from now on. They are many, and few runs need them.
func (f *Family) ReportLives() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.reportsLives = true
}

// Take returns the events since the last call, in order, and the time up to which there are no others.
func (f *Family) Take() (events []Happening, complete uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	complete = f.catchUp()
	events, f.events = f.events, nil
	return events, complete
}

// maxReadmissions bounds the descriptors that escapes cost, as they are held until the end.
const maxReadmissions = 64

// Readmit follows a process again after its escape, with what it has started since.
// It returns their scope, or false if they are gone or cannot be followed.
func (f *Family) Readmit(pid int) (Scope, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.escapees = slices.DeleteFunc(f.escapees, func(escapee int) bool { return escapee == pid })
	scope := Scope{Pids: []int{pid}, NoChildren: f.scope.NoChildren}
	if len(f.scope.Tids) > 0 {
		scope.Tids = scope.Pids // the thread that execs takes its process's id
	}
	if f.readmissions == maxReadmissions || !Running(pid) || scope.EachThread(f.sideBand.attach) != nil {
		return Scope{}, false
	}
	f.readmissions++
	return scope, true
}

// Alive reports whether any thread of a scope that has Pids has yet to exit.
func (f *Family) Alive() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.lineage != nil {
		return f.lineageAlive()
	}
	if f.sideBand.hasTasks() {
		return true
	}
	f.catchUp()
	return slices.ContainsFunc(f.escapees, Running)
}

// Close stops following.
func (f *Family) Close() error {
	if _, err := unix.Write(f.stop, binary.NativeEndian.AppendUint64(nil, 1)); err != nil {
		return os.NewSyscallError("write", err)
	}
	f.emptying.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	return errors.Join(f.sideBand.close(), unix.Close(f.stop))
}
