package serve

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/procs"
)

var errBeingWritten = errors.New("it is open for writing")

// hold is a read lease on a probed file. Probes belong to an inode, so after `cp new old` they would sit at
// the old offsets in the new code, and crash it. The lease makes the writer wait, and sends us SIGIO.
type hold struct {
	file *os.File
	info fs.FileInfo
	// unleased is why there is no lease, or nil. A write then shows only after it has begun.
	unleased error
}

func takeHold(path string) (*hold, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	h := &hold{file: file}
	_, h.unleased = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	if errors.Is(h.unleased, unix.EAGAIN) && !isRemote(file) {
		err = fmt.Errorf("cannot probe %s: %w", path, errBeingWritten)
	} else {
		h.info, err = file.Stat()
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return h, nil
}

// isRemote reports a filesystem that also answers EAGAIN when its server has granted no lease.
func isRemote(file *os.File) bool {
	var stat unix.Statfs_t
	remote := []uint32{unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC}
	return unix.Fstatfs(int(file.Fd()), &stat) == nil && slices.Contains(remote, uint32(stat.Type))
}

// overwritten reports whether the contents have changed, or a writer is waiting to change them.
func (h *hold) overwritten() bool {
	if h.unleased == nil {
		lease, err := unix.FcntlInt(h.file.Fd(), unix.F_GETLEASE, 0)
		if err != nil || lease != unix.F_RDLCK {
			return true
		}
	}
	now, err := h.file.Stat()
	return err != nil || !sameContents(h.info, now)
}

func sameContents(a, b fs.FileInfo) bool {
	return a != nil && b != nil && os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// mayBeMapped is false only if every process could be examined, and none runs code from the file.
// Devices are not compared, as overlayfs and btrfs show other ones in /proc.
func (h *hold) mayBeMapped() bool {
	stat, ok := h.info.Sys().(*syscall.Stat_t)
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

// release lets a waiting writer go on.
func (h *hold) release() {
	// Closing is not enough while a child that has not yet called exec shares the descriptor.
	_, _ = unix.FcntlInt(h.file.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
	h.file.Close()
}
