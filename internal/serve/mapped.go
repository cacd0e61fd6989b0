package serve

import (
	"errors"
	"io/fs"
	"slices"
	"syscall"

	"github.com/uprobe/uprobe/internal/procs"
)

// mayBeMapped is false only if every process could be examined, and none runs code from the file.
// Devices are not compared, as overlayfs and btrfs show other ones in /proc.
func (v *version) mayBeMapped() bool {
	stat, ok := v.file.Sys().(*syscall.Stat_t)
	pids, err := procs.All()
	if !ok || err != nil {
		return true
	}
	return slices.ContainsFunc(pids, func(pid int) bool {
		mappings, err := procs.Maps(pid)
		return errors.Is(err, fs.ErrPermission) ||
			slices.ContainsFunc(mappings, func(m procs.Mapping) bool { return m.Executable && m.Inode == stat.Ino })
	})
}
