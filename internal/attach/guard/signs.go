package guard

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/attach/lasting"
	"github.com/uprobe/uprobe/tracefs"
)

// sign is something that a guard says of its file, by locking one byte of tracefs's top folder.
// The lock needs no disk, is seen across PID and mount namespaces, names its owner, and ends when that dies.
type sign string

const (
	signPresent sign = "present"
	// signUnleased says that the file has no lease, so that a write shows only after it has begun.
	signUnleased sign = "unleased"
	// signSuspending says that the guard has disabled probes, and may yet enable them again.
	signSuspending sign = "suspending"
)

// signVouching says that the file has these contents, and that the guard will notice the next writer.
func signVouching(digest string) sign { return sign("vouching " + digest) }

// lock returns the lock that shows the sign for a file.
func (s sign) lock(key lasting.FileKey, kind int16) *unix.Flock_t {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%s", s, key))
	const spareBits = 2 // an offset is signed, and the byte's end must fit too
	return &unix.Flock_t{Type: kind, Start: int64(binary.BigEndian.Uint64(sum[:]) >> spareBits), Len: 1}
}

// Board is where guards show their signs.
type Board struct {
	folder *os.File
}

// OpenBoard opens the board of a tracefs. A guard opens it once: closing any copy would drop all its locks.
func OpenBoard(tfs *tracefs.FS) (*Board, error) {
	folder, err := os.Open(tfs.Dir())
	if err != nil {
		return nil, err
	}
	return &Board{folder}, nil
}

// Close takes down the signs of this process.
func (b *Board) Close() { b.folder.Close() }

// show puts a sign up for each key, or takes it down.
func (b *Board) show(s sign, keys []lasting.FileKey, shown bool) error {
	kind := int16(unix.F_UNLCK)
	if shown {
		kind = unix.F_RDLCK
	}
	for _, key := range keys {
		if err := unix.FcntlFlock(b.folder.Fd(), unix.F_SETLK, s.lock(key, kind)); err != nil {
			return fmt.Errorf("cannot lock %s: %w", b.folder.Name(), err)
		}
	}
	return nil
}

// owner returns the process that shows a sign, which is 0 if it is outside this PID namespace.
func (b *Board) owner(s sign, key lasting.FileKey) (pid int, shown bool) {
	lock := s.lock(key, unix.F_WRLCK)
	// Unlike F_GETLK, this also finds the locks of this very process.
	err := unix.FcntlFlock(b.folder.Fd(), unix.F_OFD_GETLK, lock)
	return int(lock.Pid), err == nil && lock.Type != unix.F_UNLCK
}

func (b *Board) shows(s sign, key lasting.FileKey) bool {
	_, shown := b.owner(s, key)
	return shown
}

// Info describes a running guard.
type Info struct {
	// Pid is 0 if the guard is outside this PID namespace.
	Pid int `json:"pid"`
	// Lease says that a writer waits for the guard. Without one, the guard acts only after a write has begun.
	Lease bool `json:"lease"`
}

// Find returns the guard of a file, or nil.
func (b *Board) Find(key lasting.FileKey) *Info {
	pid, present := b.owner(signPresent, key)
	if !present {
		return nil
	}
	return &Info{Pid: pid, Lease: !b.shows(signUnleased, key)}
}

// nudge has a file's guard look at once, rather than at its next turn.
func (b *Board) nudge(key lasting.FileKey) {
	if guard := b.Find(key); guard != nil && guard.Pid > 0 {
		_ = unix.Kill(guard.Pid, nudgeSignal) // another user's guard takes its turn
	}
}
