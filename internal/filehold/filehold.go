// Package filehold keeps a probed file from being overwritten while its probes are in place.
//
// Probes belong to an inode, so after `cp new old` they would sit at the old offsets in the new code, and corrupt it.
package filehold

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// ErrBeingWritten says that a file is open for writing, so that its code may be about to change.
var ErrBeingWritten = errors.New("it is open for writing")

// Hold is a read lease on a file. It makes a writer wait, and has the kernel send us SIGIO.
type Hold struct {
	file *os.File
	// Info describes the file as it was when the hold began.
	Info fs.FileInfo
	// Unleased is why there is no lease, or nil. A write then shows only after it has begun.
	Unleased error
}

// Take holds the file at path.
func Take(path string) (*Hold, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	h := &Hold{file: file}
	_, h.Unleased = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	if errors.Is(h.Unleased, unix.EAGAIN) && !isRemote(file) {
		err = fmt.Errorf("cannot probe %s: %w", path, ErrBeingWritten)
	} else {
		h.Info, err = file.Stat()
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

// Overwritten reports whether the contents have changed, or a writer is waiting to change them.
func (h *Hold) Overwritten() bool {
	if h.Unleased == nil {
		lease, err := unix.FcntlInt(h.file.Fd(), unix.F_GETLEASE, 0)
		if err != nil || lease != unix.F_RDLCK {
			return true
		}
	}
	now, err := h.file.Stat()
	return err != nil || !SameContents(h.Info, now)
}

// SameContents reports whether two descriptions are of one file, unchanged.
func SameContents(a, b fs.FileInfo) bool {
	return a != nil && b != nil && os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// Release lets a waiting writer go on.
func (h *Hold) Release() {
	// Closing is not enough while a child that has not yet called exec shares the descriptor.
	_, _ = unix.FcntlInt(h.file.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
	h.file.Close()
}
