package outfile

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"

	"golang.org/x/sys/unix"
)

var errHardLink = errors.New("it is a hard link to another user's file; remove it, or name another file")

// An attempt opens an output with one set of rights.
type attempt struct {
	options Options
	// owner is the caller.
	owner identity
	actAs func(func() error) error
	// onlyOwnFiles leaves the regular files of other users to root, who can change their owner.
	onlyOwnFiles bool
	// onlyRootsLinks is for root's rights, when root is not the caller.
	onlyRootsLinks bool
}

func (a attempt) open(path string) (*File, error) {
	found, err := a.walk(path)
	if err != nil {
		return nil, err
	}
	f := &File{path: path, place: found, actAs: a.actAs, owner: a.owner, whole: a.options.Whole}
	switch {
	case found.old == nil && a.options.Whole:
		err = f.create(temporaryName())
	case found.old == nil:
		err = f.create(found.name)
	case found.old.Mode&unix.S_IFMT == unix.S_IFREG:
		err = a.openRegular(f)
	default:
		err = a.openStream(f)
	}
	if err != nil {
		found.close()
		return nil, err
	}
	return f, nil
}

// temporaryName does without crypto/rand, which blocks on a machine that has just booted.
func temporaryName() string { return fmt.Sprintf(".uprobe-%016x", rand.Uint64()) }

func (f *File) create(name string) error {
	fd, err := unix.Openat(f.place.dirFD(), name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, privateMode)
	if err != nil {
		return err
	}
	f.file, f.created = os.NewFile(uintptr(fd), f.path), name
	return nil
}

func (a attempt) openStream(f *File) (err error) {
	old := f.place.old
	isFolder := old.Mode&unix.S_IFMT == unix.S_IFDIR
	switch {
	case isFolder:
		return unix.EISDIR
	case a.onlyRootsLinks && old.Nlink > 1:
		return errHardLink
	case a.isStrangersTrap(f.place, old):
		return unix.EACCES
	}
	f.stream = true
	f.file, err = f.place.openOld()
	return err
}

func (a attempt) openRegular(f *File) error {
	found := f.place
	foreign := int(found.old.Uid) != a.owner.uid
	switch {
	case a.options.Exclusive:
		return fs.ErrExist
	case foreign && a.onlyOwnFiles:
		return unix.EACCES
	case foreign && found.old.Nlink > 1:
		return errHardLink
	case foreign && found.usersLink != "":
		return fmt.Errorf("the link %s leads to another user's file; name that file itself", found.usersLink)
	case foreign && found.endsInLink:
		// One of the system's own links: the file is written, but not given away.
		f.owner = identity{int(found.old.Uid), int(found.old.Gid)}
	}
	// Opening it refuses a file that is read-only, which a rename would replace.
	old, err := found.openOld()
	if err != nil {
		return err
	}
	// Where users can make hard links, the count of links proves nothing, as one can vanish after the lookup.
	// A new file in its place leaves the old one untouched, whatever other names it has.
	if a.options.Whole || foreign && !found.onlyRootWrites() {
		old.Close()
		return f.create(temporaryName())
	}
	f.file = old
	return nil
}

// isStrangersTrap is the kernel's rule for links and FIFOs in folders such as /tmp (fs.protected_symlinks and
// fs.protected_fifos), which a walk by hand would otherwise escape.
func (a attempt) isStrangersTrap(in *place, entry *unix.Stat_t) bool {
	const sharedFolder = unix.S_ISVTX | unix.S_IWOTH
	known := entry.Uid == 0 || entry.Uid == in.dirInfo.Uid || int(entry.Uid) == a.owner.uid
	return in.dirInfo.Mode&sharedFolder == sharedFolder && !known
}
