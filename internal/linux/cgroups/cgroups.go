// Package cgroups names the cgroups of the version 2 hierarchy by their ids, and reads their CPU throttling
// and the memory limits that we are under.
package cgroups

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/mounts"
)

// Tree is the mounted hierarchy. A cgroup's id is the inode number of its folder, and is never reused.
type Tree struct {
	mount mounts.Mount
	// paths is the latest scan. The one before it still names cgroups that have just been removed.
	paths, earlier map[uint64]string
	fresh          bool
}

// Open finds the hierarchy.
func Open() (*Tree, error) {
	table, err := mounts.OfType("cgroup2")
	if err != nil {
		return nil, err
	}
	table = slices.DeleteFunc(table, func(m mounts.Mount) bool {
		var stat unix.Statfs_t
		return unix.Statfs(m.Dir, &stat) != nil || stat.Type != unix.CGROUP2_SUPER_MAGIC // covered by another mount
	})
	if len(table) == 0 {
		return nil, errors.New("no cgroup v2 hierarchy is mounted, and cgroup v1 has no ids that BPF can see")
	}
	widest := slices.MinFunc(table, func(a, b mounts.Mount) int { return len(a.Root) - len(b.Root) })
	if strings.HasPrefix(widest.Root, "/..") { // mounted from outside our cgroup namespace
		widest.Root = "/"
	}
	return &Tree{mount: widest}, nil
}

// CPUOnV1 reports whether CPU time is shared out by a version 1 hierarchy.
func CPUOnV1() bool {
	memberships, _ := os.ReadFile("/proc/self/cgroup")
	_, onV1 := membership(string(memberships), "cpu")
	return onV1
}

// Expire lets the next unknown id cause a scan. Until then, unknown ids cost nothing.
func (t *Tree) Expire() { t.fresh = false }

// Path returns a cgroup's path as /proc/PID/cgroup shows it, or [Unnamed] for one that was removed or is out of sight.
func (t *Tree) Path(id uint64) string {
	if t.paths[id] == "" && t.earlier[id] == "" && !t.fresh {
		t.scan()
	}
	if name := cmp.Or(t.paths[id], t.earlier[id]); name != "" {
		return name
	}
	return Unnamed(id)
}

// Unnamed stands in for the path of a cgroup that cannot be found.
func Unnamed(id uint64) string { return "(cgroup " + strconv.FormatUint(id, 10) + ")" }

// Whole reports whether every cgroup of the machine is in sight.
func (t *Tree) Whole() bool {
	const rootID = 1
	return t.ID(t.mount.Root) == rootID
}

// ID returns the id of the cgroup now at a path, or 0.
func (t *Tree) ID(name string) uint64 {
	var stat unix.Stat_t
	if !strings.HasPrefix(name, t.mount.Root) || unix.Stat(t.dir(name), &stat) != nil {
		return 0
	}
	return stat.Ino
}

func (t *Tree) dir(name string) string {
	return filepath.Join(t.mount.Dir, strings.TrimPrefix(name, t.mount.Root))
}

func (t *Tree) scan() {
	t.earlier, t.paths, t.fresh = t.paths, map[uint64]string{}, true
	_ = filepath.WalkDir(t.mount.Dir, func(dir string, entry fs.DirEntry, err error) error {
		var stat unix.Stat_t
		if err != nil || !entry.IsDir() || unix.Stat(dir, &stat) != nil {
			return nil //nolint:nilerr // cgroups vanish during the walk
		}
		t.paths[stat.Ino] = path.Join(t.mount.Root, strings.TrimPrefix(dir, t.mount.Dir))
		if stat.Nlink == 2 { // no children, so spare reading its many files' names
			return fs.SkipDir
		}
		return nil
	})
}
