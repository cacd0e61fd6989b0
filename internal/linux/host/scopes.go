package host

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/internal/linux/cgroups"
	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/linux/procs"
)

// Scopes tells what threads, names and cgroups stand for.
type Scopes interface {
	// ProcessOf returns the process to which a thread belongs.
	ProcessOf(tid int) (int, error)
	// WithThreadNamed returns the processes, besides this one, that have a thread whose name passes a test.
	WithThreadNamed(matches func(name []byte) bool) []int
	// Cgroup is [cgroups.Find].
	Cgroup(path string) (cgroups.Group, error)
	// InCgroup returns the processes in a cgroup or below it, and none if it does not exist.
	InCgroup(path string) []int
	// CgroupUsable is [perfevent.CgroupUsable].
	CgroupUsable(group cgroups.Group) error
}

func (local) ProcessOf(tid int) (int, error) {
	status, _ := os.ReadFile(procFile(tid, "status")) // one that has ended has none
	_, afterLabel, _ := strings.Cut(string(status), "\nTgid:\t")
	leader, _, _ := strings.Cut(afterLabel, "\n")
	pid, err := strconv.Atoi(leader)
	if err != nil {
		return 0, fmt.Errorf("there is no thread %d", tid)
	}
	return pid, nil
}

func (local) WithThreadNamed(matches func(name []byte) bool) []int {
	isNamed := func(tid int) bool {
		name, err := os.ReadFile(procFile(tid, "comm"))
		return err == nil && len(name) > 0 && matches(name[:len(name)-1]) // it ends with a newline
	}
	pids, _ := procs.All() // without /proc, none is known
	return slices.DeleteFunc(pids, func(pid int) bool {
		tids, _ := procs.Threads(pid) // one that has ended has none
		return pid == os.Getpid() || !slices.ContainsFunc(tids, isNamed)
	})
}

func (local) Cgroup(path string) (cgroups.Group, error) { return cgroups.Find(path) }
func (local) CgroupUsable(group cgroups.Group) error    { return perfevent.CgroupUsable(group.Dir) }

func (local) InCgroup(path string) []int {
	group, err := cgroups.Find(path)
	if err != nil {
		return nil
	}
	return group.Processes()
}
