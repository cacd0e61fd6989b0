package host

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/model/diag"
)

// Routes tells what decides how a run can be limited to its processes.
type Routes interface {
	// CheckProcess makes sure that pid names a process, and that /proc shows that very one.
	CheckProcess(pid int) error
	// InInitialPIDNamespace reports whether our process ids are the ones that tracefs uses.
	InInitialPIDNamespace() bool
	// PerfUsable is [perfevent.Usable].
	PerfUsable() error
	// OtherUsers returns the processes besides this one that run a file, as their program if isProgram is set.
	OtherUsers(file *os.File, isProgram bool) []int
	// IsOurAncestor reports whether this process descends from that one.
	IsOurAncestor(pid int) bool
	// IDs returns a process's users and groups.
	IDs(pid int) (procs.IDs, error)
	// Arguments returns a process's command line. It has at least one word, which may be empty.
	Arguments(pid int) []string
}

func (local) InInitialPIDNamespace() bool    { return procs.InInitialNamespace() }
func (local) PerfUsable() error              { return perfevent.Usable() }
func (local) IsOurAncestor(pid int) bool     { return procs.IsAncestor(pid) }
func (local) IDs(pid int) (procs.IDs, error) { return procs.IDsOf(pid) }

func (l local) CheckProcess(pid int) error {
	if own, _ := os.Readlink("/proc/self"); own != strconv.Itoa(os.Getpid()) {
		return diag.Hintf(errors.New("-p needs a /proc that belongs to this PID namespace"), "mount one")
	}
	leader, err := l.ProcessOf(pid)
	if err != nil {
		return fmt.Errorf("there is no process %d", pid)
	}
	if leader != pid {
		return diag.Hintf(fmt.Errorf("%d is a thread", pid), "give its process, -p %d, or use --tid", leader)
	}
	return nil
}

func (local) OtherUsers(file *os.File, isProgram bool) []int {
	identity := procs.Identify(file)
	uses := func(pid int) bool {
		if isProgram {
			return identity.IsProgramOf(pid) // far cheaper than reading its mappings
		}
		runs, _ := identity.RunBy(pid) // one that cannot be examined is not known to
		return runs
	}
	pids, _ := procs.All() // without /proc, none is known
	return slices.DeleteFunc(pids, func(pid int) bool { return pid == os.Getpid() || !uses(pid) })
}

func (local) Arguments(pid int) []string {
	commandLine, _ := os.ReadFile(procFile(pid, "cmdline")) // one that has ended has none
	return strings.Split(string(commandLine), "\x00")
}
