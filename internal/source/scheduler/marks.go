package scheduler

import "golang.org/x/sys/unix"

// Another tool's BPF program on sched_switch can discard its records, and a thread that waits would then seem to run.
// So each CPU also marks its switches by an event that no such program reaches. A mark follows its switch's record.

// markAttr asks for nothing that differs from tool to tool, such as an id or a time, as the kernel may share the sample.
// The instruction pointer, which is no event's id, takes the place of one.
var markAttr = unix.PerfEventAttr{
	Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_CONTEXT_SWITCHES, Sample: 1, Sample_type: unix.PERF_SAMPLE_IP,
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
