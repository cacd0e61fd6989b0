package perfevent

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// ErrUnavailable is matched by errors that are about perf here, not about
// the probes or the process: an instance may still work.
var ErrUnavailable = errors.New("cannot confine the probes to one process")

// SampleAttr describes an event that follows a thread and all that it starts, and samples each hit.
//
// Nothing uses the value of PERF_SAMPLE_READ. Asking for it stops related tasks
// from swapping their events at a context switch; after such a swap, one task's
// exit would take the breakpoints away from the other. A kernel that refuses it
// together with inherit cannot follow a process reliably.
func SampleAttr(kind uint32, config uint64) unix.PerfEventAttr {
	return unix.PerfEventAttr{
		Type: kind, Config: config, Sample: 1,
		Sample_type: unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_ID | unix.PERF_SAMPLE_READ | unix.PERF_SAMPLE_RAW,
		Read_format: unix.PERF_FORMAT_LOST,
		Bits:        unix.PerfBitInherit | unix.PerfBitSampleIDAll,
	}
}

// PerCPUAttr describes an event that samples each hit on one CPU, whatever the thread. Any kernel has such events.
func PerCPUAttr(kind uint32, config uint64) unix.PerfEventAttr {
	return unix.PerfEventAttr{
		Type: kind, Config: config, Sample: 1, Bits: unix.PerfBitSampleIDAll,
		Sample_type: unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_ID | unix.PERF_SAMPLE_RAW,
	}
}

// Usable returns nil if this kernel can follow one process for us, and
// otherwise an [ErrUnavailable] that says why not. It needs no event.
func Usable() error {
	attr := SampleAttr(unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_DUMMY)
	attr.Bits |= unix.PerfBitDisabled
	fd, err := Open(attr, 0, -1)
	switch {
	case err == nil:
		return unix.Close(fd)
	case errors.Is(err, unix.EINVAL), errors.Is(err, unix.E2BIG):
		return fmt.Errorf("%w: this kernel's perf, unlike Linux 6.12's, cannot follow its threads reliably", ErrUnavailable)
	case errors.Is(err, unix.ENOSYS):
		return fmt.Errorf("%w: this kernel has no perf_event_open", ErrUnavailable)
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}
