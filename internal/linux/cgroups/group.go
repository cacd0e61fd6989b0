package cgroups

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Group is one cgroup, with all those below it.
type Group struct {
	// Name is its path as /proc/PID/cgroup shows it, and Dir its folder.
	Name, Dir string
	id        uint64
}

// Find returns the cgroup that a path stands for. That is its name, with or without the first slash, or its folder.
func Find(typed string) (Group, error) {
	tree, err := Open()
	if err != nil {
		return Group{}, fmt.Errorf("cannot find the cgroup %s, as no cgroup v2 hierarchy is mounted", typed)
	}
	name := path.Join("/", typed)
	if inside, isFolder := strings.CutPrefix(name+"/", tree.mount.Dir+"/"); isFolder {
		name = path.Join(tree.mount.Root, inside)
	}
	group := Group{Name: name, Dir: tree.dir(name), id: tree.ID(name)}
	if info, err := os.Stat(group.Dir); err != nil || !info.IsDir() || group.id == 0 {
		return Group{}, fmt.Errorf("there is no cgroup %s in %s; the last line of /proc/PID/cgroup has that of a process",
			name, tree.mount.Dir)
	}
	return group, nil
}

// Exists is false once the cgroup has been removed, even if another has taken its name.
func (g Group) Exists() bool {
	var stat unix.Stat_t
	return unix.Stat(g.Dir, &stat) == nil && stat.Ino == g.id
}

// Processes lists those that are in the cgroup or below it now, and that our PID namespace can see.
func (g Group) Processes() (pids []int) {
	_ = filepath.WalkDir(g.Dir, func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return nil //nolint:nilerr // cgroups vanish during the walk
		}
		listing, _ := os.ReadFile(filepath.Join(dir, "cgroup.procs")) // a threaded cgroup leaves this to its parent
		for field := range strings.FieldsSeq(string(listing)) {
			if pid, err := strconv.Atoi(field); err == nil && pid > 0 && pid != os.Getpid() {
				pids = append(pids, pid)
			}
		}
		return nil
	})
	return pids
}
