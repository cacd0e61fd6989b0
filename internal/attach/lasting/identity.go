package lasting

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/attach/shell"
	"github.com/uprobe/uprobe/internal/model/diag"
)

// identity tells a probed file from a later one at its path. It is zero for other people's probes.
type identity struct {
	// stamp is zero for the probes of a script, which was made on some other machine.
	stamp stamp
	// digest is that of the contents. Labels from before it was kept have none.
	digest string
}

// stamp is what the filesystem says of a file. While it stays the same, so do the contents.
type stamp struct {
	inode string
	// version is the size and the modification time, which anyone can set. Only the kernel sets changeTime.
	version, changeTime string
}

func stampOf(file *os.File) (stamp, error) {
	info, err := file.Stat()
	if err != nil {
		return stamp{}, err
	}
	s := stamp{version: fmt.Sprintf("%x.%x", info.Size(), info.ModTime().UnixNano())}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		s.inode = fmt.Sprintf("%x.%x", stat.Dev, stat.Ino)
		s.changeTime = fmt.Sprintf("%x", stat.Ctim.Nano())
	}
	// When an overlay copies a file up, it keeps the numbers, and only the time of birth tells.
	var extended unix.Statx_t
	err = unix.Statx(int(file.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &extended)
	if err == nil && extended.Mask&unix.STATX_BTIME != 0 {
		s.inode += fmt.Sprintf(".%x.%x", extended.Btime.Sec, extended.Btime.Nsec)
	}
	return s, nil
}

// identified spares reading a file again for each of its probes.
var identified = struct {
	sync.Mutex
	digests map[stamp]string
}{digests: map[stamp]string{}}

func identify(file *os.File) (identity, error) {
	now, err := stampOf(file)
	if err != nil {
		return identity{}, err
	}
	identified.Lock()
	defer identified.Unlock()
	digest, known := identified.digests[now]
	if !known {
		digest, err = shell.Digest(file)
		if err != nil {
			return identity{}, err
		}
		identified.digests[now] = digest
	}
	return identity{now, digest}, nil
}

// sameContents reports whether the file is as it was when id was taken.
func (id identity) sameContents(now identity) bool {
	if id.digest == "" {
		return id.stamp.version == now.stamp.version
	}
	return id.digest == now.digest
}

// Staleness says what has become of a probed file. It is "" while the file is as it was.
type Staleness string

const (
	// Deleted and Replaced mean that the probe is on a file that is no longer at its path.
	Deleted  Staleness = "deleted"
	Replaced Staleness = "replaced"
	// Overwritten means that the probe's offset now lies in other code, perhaps inside an instruction.
	Overwritten Staleness = "overwritten"
	// Changed means replaced or overwritten. A script's probes know only the contents of their file.
	Changed Staleness = "changed"
)

// Stale says what has become of the probed file.
func (s *ListedProbe) Stale() Staleness {
	if s.identity == (identity{}) {
		return ""
	}
	file, err := os.OpenFile(s.Path, unix.O_PATH, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return Deleted
	}
	if err != nil {
		return ""
	}
	defer file.Close()
	now, err := stampOf(file)
	fromScript := s.identity.stamp.inode == ""
	switch {
	case err != nil || now == s.identity.stamp:
		return ""
	case !fromScript && now.inode != s.identity.stamp.inode:
		return Replaced
	case s.hasSameContents():
		return ""
	case fromScript:
		return Changed
	}
	return Overwritten
}

// hasSameContents reads the file at the probe's path. One that cannot be read is taken to differ.
func (s *ListedProbe) hasSameContents() bool {
	file, err := openProbed(s.Path)
	if err != nil {
		return false
	}
	defer file.Close()
	now, err := identify(file)
	return err == nil && s.identity.sameContents(now)
}

// openProbed does not wait, whatever has taken the file's place.
func openProbed(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
}

// checkIntact fails if the event's breakpoints would land in code that was never checked.
func (e *ListedEvent) checkIntact() error {
	for i := range e.Probes {
		if how := e.Probes[i].Stale(); how == Overwritten || how == Changed {
			return diag.Failf("%s was %s after %s was added, so that probe could corrupt the new code",
				e.Probes[i].Path, how, e.Event).
				Hintf("run `uprobe rm %s` and add it again", e.Event)
		}
	}
	return nil
}
