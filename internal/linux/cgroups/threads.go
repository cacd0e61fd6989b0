package cgroups

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	// keptAnswers bounds what a [Finder] remembers of each kind.
	keptAnswers = 1 << 16
	// Threads are mostly moved as they start, so /proc is asked again after an eighth of a thread's age, within these.
	leastPause, mostPause = uint64(5 * time.Millisecond), uint64(time.Second)
)

// A Finder names the cgroups of threads, in the version 2 hierarchy. The zero value is ready.
type Finder struct {
	// tree is nil until an id is asked about, and if there is no hierarchy.
	tree    *Tree
	byID    map[uint64]string
	threads map[int]sighting
}

// sighting is what /proc said of a thread, and the times at which it was first and last asked.
type sighting struct {
	path        string
	first, last uint64
}

// OfID returns the path of a cgroup, or "" if it has been removed or is out of sight.
func (f *Finder) OfID(id uint64) string {
	if path, known := f.byID[id]; known {
		return path
	}
	if f.byID == nil || len(f.byID) == keptAnswers {
		f.byID = map[uint64]string{}
		f.tree, _ = Open() // without it, no id has a path
	}
	var path string
	if f.tree != nil {
		f.tree.Expire()
		path = f.tree.Path(id)
	}
	if path == Unnamed(id) {
		path = ""
	}
	f.byID[id] = path
	return path
}

// OfThread returns the path that /proc has lately shown for a thread, or "" if it was gone before it was asked.
// now is in nanoseconds, on any clock that does not go back.
func (f *Finder) OfThread(tid int, now uint64) string {
	seen, known := f.threads[tid]
	if known && now < seen.last+min(max((seen.last-seen.first)/8, leastPause), mostPause) {
		return seen.path
	}
	if !known {
		seen.first = now
	}
	seen.last = now
	// A thread that has exited since stays where it was last seen.
	if memberships, err := os.ReadFile("/proc/" + strconv.Itoa(tid) + "/cgroup"); err == nil {
		path, _ := membership(string(memberships), "")
		seen.path = strings.TrimSuffix(path, " (deleted)")
	}
	if f.threads == nil || len(f.threads) == keptAnswers {
		f.threads = map[int]sighting{}
	}
	f.threads[tid] = seen
	return seen.path
}

// SeenByPerf reports whether the cgroups that perf notes are those of the version 2 hierarchy.
func SeenByPerf() bool {
	memberships, _ := os.ReadFile("/proc/self/cgroup")
	_, onV1 := membership(string(memberships), "perf_event")
	tree, err := Open()
	if onV1 || err != nil {
		return false
	}
	// Perf has every thread in the root until some controller has been enabled there, or bound to version 1.
	enabled, _ := os.ReadFile(filepath.Join(tree.mount.Dir, "cgroup.subtree_control"))
	hasV1 := strings.Count(string(memberships), "\n") > 1
	return !tree.Whole() || hasV1 || strings.TrimSpace(string(enabled)) != ""
}
