package perfevent

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// OpenInCgroup is [Open] for an event that counts on a CPU while that runs a task of a cgroup, or of one below it.
// The cgroup is given by its open folder.
func OpenInCgroup(attr unix.PerfEventAttr, cgroup *os.File, cpu int) (int, error) {
	return open(attr, int(cgroup.Fd()), cpu, unix.PERF_FLAG_PID_CGROUP)
}

// CgroupUsable returns nil if events can be limited to the cgroup in a folder, and otherwise says why not.
func CgroupUsable(dir string) error {
	cgroup, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer cgroup.Close()
	var ours unix.CPUSet // these are online
	if err := unix.SchedGetaffinity(0, &ours); err != nil {
		return os.NewSyscallError("sched_getaffinity", err)
	}
	cpu := 0
	for ours.Count() > 0 && !ours.IsSet(cpu) {
		cpu++
	}
	attr := unix.PerfEventAttr{Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_DUMMY, Bits: unix.PerfBitDisabled}
	fd, err := OpenInCgroup(attr, cgroup, cpu)
	switch {
	case err == nil:
		return unix.Close(fd)
	case errors.Is(err, unix.EINVAL):
		return errors.New("this kernel was built without CONFIG_CGROUP_PERF")
	case errors.Is(err, unix.ENOENT):
		return errors.New("the cgroup has no perf_event controller, as that is mounted as cgroup v1 " +
			"or no controller has been enabled in the root's cgroup.subtree_control")
	}
	return fmt.Errorf("perf cannot be used (%w)", err)
}
