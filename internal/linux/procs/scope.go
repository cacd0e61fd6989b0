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
	// Pids are processes, with all their threads and descendants, present and future. None means every process.
	Pids []int
	// Tids, if there are any, are the only threads of those processes that count.
	Tids []int
	// NoChildren leaves out the descendants.
	NoChildren bool
	// OnExec says that the one process is a launcher whose main thread is about to exec. Only what follows that counts.
	OnExec bool
}

// IsEverything reports whether the scope is every process.
func (s Scope) IsEverything() bool { return len(s.Pids) == 0 }

// Processes lists those now in a scope that has Pids, those first.
// Our own process and its descendants are left out, as tracing them would feed on itself.
func (s Scope) Processes() []int {
	family := slices.Clone(s.Pids)
	if s.NoChildren || s.OnExec {
		return family
	}
	pids, _ := All() // without /proc no descendant is known
	children := map[int][]int{}
	for _, pid := range pids {
		if stat, ok := readStat(pid); ok && pid != os.Getpid() && !slices.Contains(s.Pids, pid) {
			children[stat.parent] = append(children[stat.parent], pid)
		}
	}
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i]]...)
	}
	return family
}

// Threads lists those now in a scope that has Pids.
func (s Scope) Threads() []int {
	switch {
	case s.OnExec:
		return slices.Clone(s.Pids)
	case len(s.Tids) > 0:
		return slices.Clone(s.Tids)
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
		return attach(s.Pids[0])
	}
	return perfevent.EachThread(s.Threads, attach)
}

// InheritBits returns the flags with which a perf event passes to the scope's new threads and children.
func (s Scope) InheritBits() uint64 {
	switch {
	case len(s.Tids) > 0:
		return 0
	case s.NoChildren:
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
