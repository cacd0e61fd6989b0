// Package tracefs defines, enables and removes uprobes through the kernel's tracing file system.
//
// Reading is done by methods that return data. Writing is done in two steps: a
// method such as [FS.Define] or [Instance.Enable] returns a [Change], which
// can be applied or printed as a shell command.
//
// The kernel accepts a probe at any offset, and one inside an instruction
// corrupts every process that runs it. This package does not look at code.
// Nor does it know that a return probe crashes a Go program. To trace, use
// [github.com/uprobe/uprobe/tracefs/trace], which knows both and cleans up.
package tracefs

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/mounts"
)

// DefaultDir is where tracefs is normally mounted.
const DefaultDir = "/sys/kernel/tracing"

// ErrNotMounted reports that neither tracefs nor debugfs is mounted.
var ErrNotMounted = errors.New("tracefs is not mounted")

// FS is a tracefs mount.
type FS struct{ dir string }

// At returns the tracefs at dir without looking at it, to describe changes for another time or machine.
func At(dir string) *FS { return &FS{dir} }

// Open returns the tracefs at dir, after checking that it is one.
func Open(dir string) (*FS, error) {
	abs, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	var stat unix.Statfs_t
	// The trailing dot makes debugfs mount its tracing folder.
	if err := unix.Statfs(abs+"/.", &stat); err != nil {
		return nil, &fs.PathError{Op: "open tracefs at", Path: dir, Err: err}
	}
	if stat.Type != unix.TRACEFS_MAGIC {
		return nil, fmt.Errorf("%s is not a tracefs mount", dir)
	}
	return &FS{abs}, nil
}

// Find looks for tracefs in the mount table, then under debugfs. It mounts nothing.
func Find() (*FS, error) {
	direct, tracefsErr := mounts.OfType("tracefs")
	debugfs, debugfsErr := mounts.OfType("debugfs")
	dirs := mountCandidates(direct, debugfs)
	if tracefsErr != nil || debugfsErr != nil { // no /proc
		dirs = []string{DefaultDir}
	}
	failure := ErrNotMounted
	for _, dir := range dirs {
		found, err := Open(dir)
		if err == nil {
			return found, nil
		}
		if errors.Is(err, fs.ErrPermission) {
			failure = err
		}
	}
	return nil, failure
}

// mountCandidates lists the places where a whole tracefs may be, best first. A bind mount of a part is no use.
func mountCandidates(direct, debugfs []mounts.Mount) (dirs []string) {
	for _, m := range direct {
		if m.Root == "/" && m.Dir == DefaultDir {
			dirs = slices.Insert(dirs, 0, m.Dir)
		} else if m.Root == "/" {
			dirs = append(dirs, m.Dir)
		}
	}
	for _, m := range debugfs {
		if m.Root == "/" {
			dirs = append(dirs, filepath.Join(m.Dir, "tracing"))
		}
	}
	return dirs
}

// Dir returns the mount point.
func (f *FS) Dir() string { return f.dir }

// Mount returns the change that mounts tracefs at f's folder.
func (f *FS) Mount() Change { return Change{op: opMount, root: f.dir} }
