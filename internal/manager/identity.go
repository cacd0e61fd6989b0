package manager

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// identity tells a probed file from a later one at its path. It is zero for other people's probes.
type identity struct {
	inode string
	// version changes when the same inode is written to, as by cp.
	version string
}

func identify(file *os.File) identity {
	info, err := file.Stat()
	if err != nil {
		return identity{}
	}
	id := identity{version: fmt.Sprintf("%x.%x", info.Size(), info.ModTime().UnixNano())}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		id.inode = fmt.Sprintf("%x.%x", stat.Dev, stat.Ino)
	}
	// When an overlay copies a file up, it keeps the numbers, and only the time of birth tells.
	var x unix.Statx_t
	if unix.Statx(int(file.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &x) == nil && x.Mask&unix.STATX_BTIME != 0 {
		id.inode += fmt.Sprintf(".%x.%x", x.Btime.Sec, x.Btime.Nsec)
	}
	return id
}

// overwritten means that the probe's offset now lies in other code, perhaps inside an instruction.
const overwritten = "overwritten"

// Stale says what has become of the probed file: deleted, replaced, overwritten, or "" for nothing.
func (s *Site) Stale() string {
	if s.identity == (identity{}) {
		return ""
	}
	file, err := os.OpenFile(s.Path, unix.O_PATH, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return "deleted"
	}
	if err != nil {
		return ""
	}
	defer file.Close()
	switch now := identify(file); {
	case now == identity{} || now == s.identity:
		return ""
	case now.inode != s.identity.inode:
		return "replaced"
	}
	return overwritten
}

// checkIntact fails if the event's breakpoints would land in code that was never checked.
func (e *Event) checkIntact() error {
	for i := range e.Sites {
		if e.Sites[i].Stale() == overwritten {
			return fmt.Errorf("%s was overwritten after %s was added, so that probe could corrupt the new code; run `uprobe rm %[2]s` and add it again", e.Sites[i].Path, e.Event)
		}
	}
	return nil
}
