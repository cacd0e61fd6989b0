package perfevent

import "golang.org/x/sys/unix"

// SamplesCgroups reports whether a sample can have the id of its thread's cgroup, as from Linux 5.7 on.
func SamplesCgroups() bool {
	fd, err := Open(unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_DUMMY, Sample_type: unix.PERF_SAMPLE_CGROUP,
		Bits: unix.PerfBitDisabled,
	}, 0, -1)
	return err == nil && unix.Close(fd) == nil
}
