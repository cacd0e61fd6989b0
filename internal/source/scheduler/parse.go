package scheduler

import (
	"encoding/binary"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/model"
)

// kind says what an observation is.
type kind uint8

const (
	ignored kind = iota

	// These are of the followed threads, and are never lost unnoticed.
	switchedIn
	switchedOut
	born
	exited
	// lost says that the buffer of these and the tracepoints overflowed.
	lost

	// foreignClock stands for the sample of a stop that was on another tool's clock.
	foreignClock

	// switchMark says only that a CPU has switched threads, and has no time. See marks.go.
	switchMark

	// These are of any thread: sched_waking, sched_switch and sched_migrate_task.
	waking
	handover
	migration

	// These have a snapshot of a followed thread: just before it is switched out, as it runs, and as it wakes another.
	stopSample
	clockSample
	wakerSample
	// cpuSample is a clockSample of whichever thread had the CPU.
	cpuSample
)

// An observation is one record of the kernel's.
type observation struct {
	time uint64
	// until ends a loss.
	until uint64
	// snapshot is nil if there is none, or there was no room for it.
	snapshot *snapshot
	// sp is a sample's stack pointer, which it has even without a snapshot.
	sp  uint64
	cpu int32
	// pid and tid are of the thread that was running, and 0 outside our PID namespace. A tracepoint also has hostTid.
	pid, tid, hostTid int32
	// subject is the host's id of the thread that is woken, switched to, or moved to the CPU destination.
	subject, destination int32
	// comm and nextComm name the two threads of a handover.
	comm, nextComm         comm
	kind                   kind
	preempted, inInterrupt bool
}

// A snapshot is a thread's registers and stack, and where it was in the kernel.
type snapshot struct {
	sample model.Sample
	// callchain has eight bytes for each of the kernel's frames, the innermost first.
	callchain []byte
}

// snapshots lends them out, up to a bound that lasts while a large library's symbols are read.
type snapshots struct {
	mu   sync.Mutex
	free []*snapshot
	// unmade is how many more there may be.
	unmade int
}

func newSnapshots(sampling model.Sampling) *snapshots {
	const mostBytes, leastBytesEach = 96 << 20, 4 << 10
	return &snapshots{unmade: mostBytes / max(sampling.StackBytes, leastBytesEach)}
}

// get returns nil if all are in use.
func (s *snapshots) get() *snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := len(s.free) - 1; last >= 0 {
		reused := s.free[last]
		s.free = s.free[:last]
		return reused
	}
	if s.unmade == 0 {
		return nil
	}
	s.unmade--
	return new(snapshot)
}

// put takes nil too.
func (s *snapshots) put(used *snapshot) {
	if used == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free = append(s.free, used)
}

// parse leaves the kind of a record that is of no use as it is.
func (q *queue) parse(l *lane, seen *observation, record uint32, misc uint16, body []byte) error {
	fields := perfevent.Fields{Rest: body}
	switch record {
	case unix.PERF_RECORD_SAMPLE:
		return q.parseSample(l, seen, &fields)
	case unix.PERF_RECORD_SWITCH, unix.PERF_RECORD_SWITCH_CPU_WIDE:
		seen.kind = switchedIn
		if misc&unix.PERF_RECORD_MISC_SWITCH_OUT != 0 {
			seen.kind, seen.preempted = switchedOut, misc&unix.PERF_RECORD_MISC_SWITCH_OUT_PREEMPT != 0
		}
	case unix.PERF_RECORD_FORK:
		return q.parseFork(seen, &fields)
	case unix.PERF_RECORD_EXIT:
		seen.kind = exited
	case unix.PERF_RECORD_LOST:
		// One that comes before a mark has no time either. The buffer's own signs of being full cover it.
		const sizeBeforeMark = 16
		if len(body) == sizeBeforeMark {
			return nil
		}
		seen.kind = lost
	default:
		return nil
	}
	const identitySize = 24 // pid, tid, time and id
	fields.Skip(len(body) - identitySize)
	seen.pid, seen.tid, seen.time = int32(fields.Uint32()), int32(fields.Uint32()), fields.Uint64()
	if fields.Short {
		return errBadRecord
	}
	return nil
}

// parseFork gives the ids of the new thread, if that is followed.
func (q *queue) parseFork(seen *observation, fields *perfevent.Fields) error {
	pid, _, tid, _ := fields.Uint32(), fields.Uint32(), fields.Uint32(), fields.Uint32()
	seen.pid, seen.tid, seen.time = int32(pid), int32(tid), fields.Uint64()
	if fields.Short {
		return errBadRecord
	}
	if q.events.takesNewThreads && !q.events.leavesOut(seen.pid) {
		seen.kind = born
	}
	return nil
}

func (q *queue) parseSample(l *lane, seen *observation, fields *perfevent.Fields) error {
	const wordSize = 8
	seen.kind = q.events.kinds[fields.Uint64()]
	switch {
	case seen.kind != ignored:
	case !l.hasStates:
		seen.kind = stopSample // with another tool's id; see shared.go
	case q.events.byHandovers:
		seen.kind = switchMark
		return nil
	}
	seen.pid, seen.tid, seen.time = int32(fields.Uint32()), int32(fields.Uint32()), fields.Uint64()
	var callchain []byte
	switch seen.kind {
	case stopSample:
		callchain = fields.Bytes(wordSize * int(fields.Uint64()))
	case waking, handover, migration, wakerSample:
		if err := q.events.tracepoints.read(seen, fields.Bytes(int(fields.Uint32()))); err != nil {
			return err
		}
	default:
	}
	if seen.kind < stopSample {
		return nil
	}
	if seen.tid <= 0 || seen.pid == q.ownPid || seen.inInterrupt || q.events.leavesOut(seen.pid) {
		seen.kind = ignored
		return nil
	}
	sample := parseUserState(fields, q.events.registers)
	if fields.Short {
		return errBadRecord
	}
	if len(sample.Registers) > 0 {
		seen.sp = binary.NativeEndian.Uint64(sample.Registers[wordSize*q.events.sampling.StackPointer:])
	}
	seen.snapshot = q.snapshots.get()
	if kept := seen.snapshot; kept != nil {
		sample.Registers = append(kept.sample.Registers[:0], sample.Registers...)
		sample.Stack = append(kept.sample.Stack[:0], sample.Stack...)
		kept.sample, kept.callchain = sample, append(kept.callchain[:0], callchain...)
	}
	return nil
}

// parseUserState returns a sample in the buffer's own memory. That of a kernel thread has no registers.
func parseUserState(fields *perfevent.Fields, registers int) (sample model.Sample) {
	const wordSize = 8
	if registers == 0 {
		return sample
	}
	abi := fields.Uint64()
	if abi == unix.PERF_SAMPLE_REGS_ABI_NONE {
		return sample
	}
	sample.Registers, sample.Is32Bit = fields.Bytes(wordSize*registers), abi == unix.PERF_SAMPLE_REGS_ABI_32
	room := fields.Bytes(int(fields.Uint64()))
	if len(room) > 0 {
		sample.Stack = room[:min(fields.Uint64(), uint64(len(room)))]
	}
	if len(sample.Stack) < len(room) {
		sample.End = model.AtMissingPage
	}
	return sample
}
