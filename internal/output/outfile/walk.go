package outfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const maxLinks = 40 // as in the kernel

var errChanged = errors.New("it was replaced while it was being opened")

// A place is a name in an open folder, so that changes to the path can no longer lead elsewhere.
type place struct {
	dir     *os.File
	dirInfo unix.Stat_t
	name    string
	// old is what has the name now, or nil. It is a link only in /proc, where that stands for an open file.
	old *unix.Stat_t
	// usersLink is the last link on the way that someone other than root could have made, or "".
	usersLink string
	// endsInLink says that the path named a link to this place.
	endsInLink bool
}

// walk follows path one name at a time, so that each link is judged as it is followed.
func (a attempt) walk(path string) (_ *place, err error) {
	p := &place{}
	defer func() {
		if err != nil {
			p.close()
		}
	}()
	if !filepath.IsAbs(path) {
		if err := p.enter(unix.AT_FDCWD, ".", ".", 0); err != nil {
			return nil, err
		}
	}
	for links := 0; links <= maxLinks; {
		if filepath.IsAbs(path) {
			if err := p.enter(unix.AT_FDCWD, "/", "/", 0); err != nil {
				return nil, err
			}
		}
		var more bool
		p.name, path, more = strings.Cut(strings.TrimLeft(path, "/"), "/")
		path = strings.TrimLeft(path, "/")
		if p.name == "" {
			return nil, unix.EISDIR
		}
		var entry unix.Stat_t
		err := unix.Fstatat(p.dirFD(), p.name, &entry, unix.AT_SYMLINK_NOFOLLOW)
		if errors.Is(err, unix.ENOENT) && !more {
			return p, nil
		}
		if err != nil {
			return nil, err
		}

		enterFlags := unix.O_NOFOLLOW
		if isLink(&entry) {
			links++
			target, err := a.readLink(p)
			if err != nil {
				return nil, err
			}
			if !p.inProc() {
				if more {
					target += "/" + path
				}
				path = target
				p.endsInLink = p.endsInLink || !more
				continue
			}
			enterFlags = 0 // only the kernel can follow /proc/PID/root and its like
		}
		if !more {
			p.old = &entry
			return p, nil
		}
		if err := p.enter(p.dirFD(), p.name, p.path(), enterFlags); err != nil {
			return nil, err
		}
	}
	return nil, unix.ELOOP
}

// readLink returns the target of the link at p, if it may be followed. Its owner and target come from one inode.
func (a attempt) readLink(p *place) (string, error) {
	fd, err := unix.Openat(p.dirFD(), p.name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", err
	}
	defer unix.Close(fd)
	var link unix.Stat_t
	if err := unix.Fstat(fd, &link); err != nil {
		return "", err
	}
	if link.Uid != 0 || !p.onlyRootWrites() {
		p.usersLink = p.path()
	}
	switch {
	case !isLink(&link):
		return "", errChanged
	case p.usersLink != "" && a.onlyRootsLinks:
		return "", fmt.Errorf("the link %s leads to what only root may change; name the real path", p.usersLink)
	case a.isStrangersTrap(p, &link):
		return "", unix.EACCES
	}
	target := make([]byte, unix.PathMax)
	size, err := unix.Readlinkat(fd, "", target)
	if err != nil {
		return "", err
	}
	return string(target[:size]), nil
}

func isLink(info *unix.Stat_t) bool { return info.Mode&unix.S_IFMT == unix.S_IFLNK }

// enter moves to the folder name in parent, which messages call shown.
func (p *place) enter(parent int, name, shown string, flags int) error {
	fd, err := unix.Openat(parent, name, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC|flags, 0)
	if err != nil {
		return err
	}
	p.close()
	p.dir = os.NewFile(uintptr(fd), shown)
	return unix.Fstat(fd, &p.dirInfo)
}

func (p *place) dirFD() int   { return int(p.dir.Fd()) }
func (p *place) path() string { return filepath.Join(p.dir.Name(), p.name) }
func (p *place) close()       { _ = p.dir.Close() } // it was only a handle, and may be nil

// onlyRootWrites reports whether every name in the folder is root's doing. An ACL shows in the group's bits.
func (p *place) onlyRootWrites() bool {
	return p.dirInfo.Uid == 0 && p.dirInfo.Mode&(unix.S_IWGRP|unix.S_IWOTH) == 0
}

func (p *place) inProc() bool {
	var fs unix.Statfs_t
	return unix.Fstatfs(p.dirFD(), &fs) == nil && fs.Type == unix.PROC_SUPER_MAGIC
}

// openOld opens the very file that the walk saw.
func (p *place) openOld() (*os.File, error) {
	flags := unix.O_NOFOLLOW
	if isLink(p.old) {
		flags = unix.O_APPEND // whoever opened the descriptor has chosen whether to empty its file
	}
	var fd int
	var err error = unix.EINTR
	for errors.Is(err, unix.EINTR) { // a FIFO waits for its reader
		fd, err = unix.Openat(p.dirFD(), p.name, unix.O_WRONLY|unix.O_NOCTTY|unix.O_CLOEXEC|flags, 0)
	}
	if err != nil {
		return nil, err
	}
	var opened unix.Stat_t
	err = unix.Fstat(fd, &opened)
	same := opened.Dev == p.old.Dev && opened.Ino == p.old.Ino && opened.Uid == p.old.Uid
	if err == nil && !same && !isLink(p.old) {
		err = errChanged
	}
	if err != nil {
		unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), p.path()), nil
}
