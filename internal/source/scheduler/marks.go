package scheduler

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// Another tool's BPF program on sched_switch can discard its records, and a thread that waits would then seem to run.
// So once there is a program, each CPU also marks its switches by an event that the program does not reach.
// A mark follows its switch's record.

// markAttr asks for nothing that differs from tool to tool, such as an id or a time, as the kernel may share the sample.
// The instruction pointer, which is no event's id, takes the place of one.
var markAttr = unix.PerfEventAttr{
	Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_CONTEXT_SWITCHES, Sample: 1, Sample_type: unix.PERF_SAMPLE_IP,
}

// markIfNeeded reports whether the marks have just begun. Until then, records may have been discarded unnoticed.
func (s *eventSet) markIfNeeded() (begun bool, err error) {
	if !s.byHandovers || s.marking || !mayHaveProgram(s.switchFD) {
		return false, nil
	}
	s.marking = true
	return true, s.open(event{switchMark, markAttr, s.states}, everyTask)
}

// mayHaveProgram asks whether any BPF program is on the tracepoint of an event.
func mayHaveProgram(fd int) bool {
	var query struct{ room, count uint32 } // struct perf_event_query_bpf, with no room for ids
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.PERF_EVENT_IOC_QUERY_BPF, uintptr(unsafe.Pointer(&query)))
	if errno == unix.EOPNOTSUPP { // this kernel runs none there
		return false
	}
	return errno != 0 || query.count > 0
}

// marks follows the records of one CPU.
type marks struct {
	// awaited says that the latest switch has had its record, and not yet its mark.
	awaited bool
}

// showLoss takes the kind of each record in turn, and reports a mark whose switch had no record.
func (m *marks) showLoss(record kind) bool {
	missing := record == switchMark && !m.awaited
	if record == handover || record == switchMark {
		m.awaited = record == handover
	}
	return missing
}
