package manager

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// identity tells a probed file from a later one at its path. It is zero for other people's probes.
type identity struct {
	inode string
	// version changes when the same inode is written to, as by cp.
	version string
}

func identify(info fs.FileInfo, err error) identity {
	if err != nil {
		return identity{}
	}
	id := identity{version: fmt.Sprintf("%x.%x", info.Size(), info.ModTime().UnixNano())}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		id.inode = fmt.Sprintf("%x.%x", stat.Dev, stat.Ino)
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
	info, err := os.Stat(s.Path)
	switch now := identify(info, err); {
	case errors.Is(err, fs.ErrNotExist):
		return "deleted"
	case err != nil || now == s.identity:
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
