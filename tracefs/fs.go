// Package tracefs defines, enables and removes uprobes through the kernel's tracing file system.
//
// Reading is done by methods that return data. Writing is done in two steps: a
// method such as [FS.Define] or [Instance.Enable] returns a [Change], which
// can be applied or printed as a shell command.
//
// The kernel accepts a probe at any offset, and one inside an instruction
// corrupts every process that runs it. This package does not look at code.
package tracefs

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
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
	table, err := os.Open("/proc/self/mountinfo")
	if err != nil {
		if found, err := Open(DefaultDir); err == nil { // no /proc
			return found, nil
		}
		return nil, fmt.Errorf("%w, as far as can be told: %w", ErrNotMounted, err)
	}
	defer table.Close()
	dirs, err := mountCandidates(table)
	if err != nil {
		return nil, err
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

// mountCandidates lists the places in a mountinfo table where a whole tracefs may be, best first.
func mountCandidates(mountinfo io.Reader) ([]string, error) {
	var direct, underDebugfs []string
	lines := bufio.NewScanner(mountinfo)
	lines.Buffer(nil, 1<<20) // overlay options can be long
	for lines.Scan() {
		mount, source, _ := strings.Cut(lines.Text(), " - ")
		kind, _, _ := strings.Cut(source, " ")
		fields := strings.Fields(mount)
		if len(fields) < 5 || fields[3] != "/" { // a bind mount of a part is no use
			continue
		}
		switch dir := fields[4]; {
		case kind == "tracefs" && dir == DefaultDir:
			direct = slices.Insert(direct, 0, dir)
		case kind == "tracefs":
			direct = append(direct, unescapeMountPath(dir))
		case kind == "debugfs":
			underDebugfs = append(underDebugfs, filepath.Join(unescapeMountPath(dir), "tracing"))
		}
	}
	return append(direct, underDebugfs...), lines.Err()
}

func unescapeMountPath(path string) string {
	if !strings.Contains(path, `\`) {
		return path
	}
	return regexp.MustCompile(`\\[0-3][0-7]{2}`).ReplaceAllStringFunc(path, func(escape string) string {
		b, _ := strconv.ParseUint(escape[1:], 8, 8)
		return string([]byte{byte(b)})
	})
}

// Dir returns the mount point.
func (f *FS) Dir() string { return f.dir }

// Mount returns the change that mounts tracefs at f's folder.
func (f *FS) Mount() Change { return Change{op: opMount, root: f.dir} }
