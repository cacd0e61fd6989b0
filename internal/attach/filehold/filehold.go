// Package filehold keeps a probed file from being overwritten while its probes are in place.
//
// Probes belong to an inode, so after `cp new old` they would sit at the old offsets in the new code, and corrupt it.
package filehold

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math"
	"os"
	"os/signal"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/procs"
)

const (
	// lookInterval is how often Await looks at the files that have no lease to signal for them.
	lookInterval = 200 * time.Millisecond

	// A broken lease is judged once steadyLooks looks in a row, settlePause apart, have agreed.
	steadyLooks = 20
	settlePause = 10 * time.Millisecond

	// MaxNeglect is how long a hold may go unwatched, as when its process is stopped, and still outlive a
	// broken lease. After that, another process that shares the lease may have acted on it.
	MaxNeglect = 4 * time.Second
)

// ErrBeingWritten says that a file is open for writing, so that its code may be about to change.
var ErrBeingWritten = errors.New("it is open for writing")

// Watching says how a hold learns that a writer has come.
type Watching uint8

const (
	// BySignal has the kernel send SIGIO, which [Await] handles, so a writer hardly waits.
	BySignal Watching = iota
	// ByPolling leaves signals alone, as a library must. A writer waits a fraction of a second longer.
	ByPolling
)

// Hold is a read lease on a file, which makes a writer wait.
// It is for one goroutine at a time.
type Hold struct {
	file     *os.File
	watching Watching
	// Info describes the file as it was when the hold began.
	Info fs.FileInfo
	// Unleased is why there is no lease, or nil. A write then shows only after it has begun.
	Unleased error

	// intactAt is when the lease was last seen unbroken.
	intactAt time.Time
	// writerKeptOut says that the writer whom Overwritten reported was waiting for the lease.
	writerKeptOut bool
	// Where a write may get past the lease, checksum tells it from a mere change of the time,
	// and checked is the file at the last test. Elsewhere checked is nil.
	checksum uint32
	checked  fs.FileInfo
	ended    sync.Once
}

// Take holds the file at path.
func Take(path string) (*Hold, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	return take(file, BySignal)
}

// TakeOpen holds a file that is open for reading, whatever has become of its path. The caller still closes it.
func TakeOpen(file *os.File, path string) (*Hold, error) { return BySignal.TakeOpen(file, path) }

// TakeOpen is like the function [TakeOpen], for a hold that is watched in this way.
func (watching Watching) TakeOpen(file *os.File, path string) (*Hold, error) {
	own, err := Reopen(file, path)
	if err != nil {
		return nil, err
	}
	defer own.Close()
	return watching.TakeReopened(own, path)
}

// Reopen opens a file anew, for a lease. Taking one sets O_ASYNC on the open file for good, and on overlayfs
// Linux 5.10 then logs a warning at every read from it. So the lease needs an open file that nobody reads.
func Reopen(file *os.File, path string) (*os.File, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	for _, name := range []string{fmt.Sprintf("/proc/self/fd/%d", file.Fd()), path} { // a small host may have no /proc
		if named, err := os.Stat(name); err == nil && os.SameFile(info, named) {
			return os.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
		}
	}
	return nil, fmt.Errorf("cannot hold %s: it was replaced, and without /proc the old file is out of reach", path)
}

// TakeReopened holds a file that came from [Reopen]. The caller still closes it, and may use it for later holds.
func (watching Watching) TakeReopened(file *os.File, path string) (*Hold, error) {
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot hold %s: %w", path, err)
	}
	return take(os.NewFile(uintptr(fd), path), watching)
}

func take(file *os.File, watching Watching) (_ *Hold, err error) {
	h := &Hold{file: file, watching: watching, intactAt: time.Now()}
	defer func() {
		if err != nil {
			h.Release()
		}
	}()
	h.Unleased = h.setLease(unix.F_RDLCK)
	if errors.Is(h.Unleased, unix.EAGAIN) && !isRemote(file) {
		return nil, fmt.Errorf("cannot probe %s: %w", file.Name(), ErrBeingWritten)
	}
	if h.Info, err = file.Stat(); err != nil {
		return nil, err
	}
	if h.Unleased == nil && !isOverlay(file) {
		return h, nil
	}
	h.checksum, err = h.readChecksum()
	switch {
	case err == nil:
		h.checked = h.Info
	case h.Unleased != nil: // otherwise the lease still sees every write but those through a layer
		return nil, err
	}
	return h, nil
}

func (h *Hold) setLease(kind int) error {
	_, err := unix.FcntlInt(h.file.Fd(), unix.F_SETLEASE, kind)
	if err == nil && h.watching == ByPolling {
		// Each setting makes this process the one to signal. A file without an owner signals no one.
		_, err = unix.FcntlInt(h.file.Fd(), unix.F_SETOWN, 0)
	}
	return err
}

// isRemote reports a filesystem that also answers EAGAIN when its server has granted no lease.
func isRemote(file *os.File) bool {
	var stat unix.Statfs_t
	remote := []uint32{unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC}
	return unix.Fstatfs(int(file.Fd()), &stat) == nil && slices.Contains(remote, uint32(stat.Type))
}

// isOverlay reports a filesystem whose files can also be written in a layer's own folder, which breaks no lease.
func isOverlay(file *os.File) bool {
	var stat unix.Statfs_t
	return unix.Fstatfs(int(file.Fd()), &stat) == nil && stat.Type == unix.OVERLAYFS_SUPER_MAGIC
}

func (h *Hold) readChecksum() (uint32, error) {
	file := h.file
	if h.Unleased == nil { // see Reopen for why a leased file is not read
		own, err := Reopen(h.file, h.file.Name())
		if err != nil {
			return 0, err
		}
		defer own.Close()
		file = own
	}
	sum := crc32.NewIEEE()
	_, err := io.Copy(sum, io.NewSectionReader(file, 0, math.MaxInt64))
	return sum.Sum32(), err
}

// File returns the descriptor that has the lease. A process that inherits it keeps writers waiting after we die.
func (h *Hold) File() *os.File { return h.file }

// Broken reports whether someone has tried to open for writing the file whose lease this descriptor had.
func Broken(leased *os.File) bool {
	lease, err := unix.FcntlInt(leased.Fd(), unix.F_GETLEASE, 0)
	return err != nil || lease != unix.F_RDLCK
}

// Overwritten reports whether the contents have changed, or a writer is waiting to change them.
// A new modification time alone, as from touch, is neither. Telling the two apart takes a fifth of a second.
func (h *Hold) Overwritten() bool {
	now, err := h.file.Stat()
	switch {
	case err != nil || now.Size() != h.Info.Size():
		return true
	case h.checked != nil && h.differs(now):
		return true
	case h.Unleased != nil || !Broken(h.file):
	case time.Since(h.intactAt) > MaxNeglect:
		h.writerKeptOut = h.contention().writerWaits
		return true
	case h.writerWaits():
		h.writerKeptOut = true
		return true
	case !h.renew():
		return true
	}
	h.intactAt = time.Now()
	return false
}

// KeptWriterOut reports whether the writer that [Hold.Overwritten] found was waiting, with nothing written yet.
func (h *Hold) KeptWriterOut() bool { return h.writerKeptOut }

// differs reads the file again if its time has changed.
func (h *Hold) differs(now fs.FileInfo) bool {
	if SameContents(h.checked, now) {
		return false
	}
	if sum, err := h.readChecksum(); err != nil || sum != h.checksum {
		return true
	}
	h.checked = now
	return false
}

// writerWaits tells a writer that waits in open from one that would not wait and has gone, as touch does.
//
// The kernel counts either as a writer for as long as it is in open, and meanwhile refuses to set the lease again.
// Setting it does not mend it, so writers are kept waiting throughout.
func (h *Hold) writerWaits() bool {
	present := true
	for agreed := 0; agreed < steadyLooks; agreed++ {
		time.Sleep(settlePause)
		now := h.setLease(unix.F_RDLCK) != nil && !h.refusedForPeer(1)
		if now != present {
			present, agreed = now, 0
		}
	}
	return present
}

// refusedForPeer reports the kernel's other reason to refuse a lease: another holder has yet to renew a broken one,
// which keeps writers out meanwhile. Own is how many of the broken leases are ours.
func (h *Hold) refusedForPeer(own int) bool {
	c := h.contention()
	return c.broken > own && !c.writerWaits
}

// renew replaces a broken lease, which would expire. It returns false if a writer got in between the two.
func (h *Hold) renew() bool {
	before, err := h.file.Stat()
	if err != nil || h.setLease(unix.F_UNLCK) != nil {
		return false
	}
	deadline := time.Now().Add(MaxNeglect)
	for h.setLease(unix.F_RDLCK) != nil && h.refusedForPeer(0) && time.Now().Before(deadline) {
		time.Sleep(settlePause)
	}
	if h.setLease(unix.F_RDLCK) != nil {
		return false
	}
	after, err := h.file.Stat()
	return err == nil && SameContents(before, after)
}

// Await returns the first of the holds to be overwritten, or nil once ctx has ended.
func Await(ctx context.Context, holds []*Hold) *Hold {
	leaseBroken := make(chan os.Signal, 1)
	if slices.ContainsFunc(holds, func(h *Hold) bool { return h.watching == BySignal }) {
		signal.Notify(leaseBroken, unix.SIGIO)
		defer signal.Stop(leaseBroken)
	}
	look := time.NewTicker(lookInterval)
	defer look.Stop()
	for {
		if i := slices.IndexFunc(holds, (*Hold).Overwritten); i >= 0 {
			return holds[i]
		}
		select {
		case <-ctx.Done():
			return nil
		case <-leaseBroken:
		case <-look.C:
		}
	}
}

// SameContents reports whether two descriptions are of one file, unchanged.
func SameContents(a, b fs.FileInfo) bool {
	return a != nil && b != nil && procs.VersionOf(a) == procs.VersionOf(b)
}

// Release lets a waiting writer go on. Any goroutine may call it, and more than once.
func (h *Hold) Release() {
	h.ended.Do(func() {
		// Closing is not enough while another descriptor or process shares the lease.
		_ = h.setLease(unix.F_UNLCK)
		h.file.Close()
	})
}

// HandOver lets go of the file, and leaves the lease to the processes that inherited [Hold.File].
func (h *Hold) HandOver() { h.ended.Do(func() { h.file.Close() }) }
