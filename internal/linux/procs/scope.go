package procs

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/internal/linux/perfevent"
)

// A Scope is the processes that a run is about.
type Scope struct {
	// Pid is a process, with all its threads and descendants, present and future. 0 means every process.
	Pid int
	// NoChildren leaves out the descendants.
	NoChildren bool
	// OnExec says that Pid is a launcher whose main thread is about to exec. Only what follows that counts.
	OnExec bool
}

// Processes lists those now in a scope that has a Pid, that one first.
// Our own process and its descendants are left out, as tracing them would feed on itself.
func (s Scope) Processes() []int {
	if s.NoChildren || s.OnExec {
		return []int{s.Pid}
	}
	pids, _ := All() // without /proc no descendant is known
	children := map[int][]int{}
	for _, pid := range pids {
		if stat, ok := readStat(pid); ok && pid != os.Getpid() && pid != s.Pid {
			children[stat.parent] = append(children[stat.parent], pid)
		}
	}
	family := []int{s.Pid}
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i]]...)
	}
	return family
}

// Threads lists those now in a scope that has a Pid.
func (s Scope) Threads() []int {
	if s.OnExec {
		return []int{s.Pid}
	}
	var tids []int
	for _, pid := range s.Processes() {
		threads, _ := Threads(pid) // one that has just exited has none
		tids = append(tids, threads...)
	}
	return tids
}

// EachThread is [perfevent.EachThread] for the threads in the scope.
func (s Scope) EachThread(attach func(tid int) error) error {
	if s.OnExec {
		return attach(s.Pid)
	}
	return perfevent.EachThread(s.Threads, attach)
}

// InheritBits returns the flags with which a perf event passes to the scope's new threads and children.
func (s Scope) InheritBits() uint64 {
	if s.NoChildren {
		return perfevent.BitsInheritThreads
	}
	return perfevent.BitsInheritAll
}

// IsAncestor reports whether our own process descends from pid.
func IsAncestor(pid int) bool {
	var seen []int // ids can be reused during the walk
	for ancestor := os.Getppid(); ancestor != 0 && !slices.Contains(seen, ancestor); {
		if ancestor == pid {
			return true
		}
		seen = append(seen, ancestor)
		stat, _ := readStat(ancestor)
		ancestor = stat.parent
	}
	return false
}

// Running reports whether a thread exists and has not exited. A zombie has.
func Running(tid int) bool {
	stat, ok := readStat(tid)
	return ok && stat.state != "Z" && stat.state != "X"
}

// taskStat is the start of /proc/ID/stat.
type taskStat struct {
	state  string
	parent int
}

func readStat(id int) (taskStat, bool) {
	line, err := os.ReadFile(procPath(id, "stat"))
	if err != nil {
		return taskStat{}, false
	}
	// The name before these fields may itself hold blanks and brackets.
	fields := strings.Fields(string(line[bytes.LastIndexByte(line, ')')+1:]))
	if len(fields) < 2 {
		return taskStat{}, false
	}
	parent, err := strconv.Atoi(fields[1])
	return taskStat{state: fields[0], parent: parent}, err == nil
}
