package outfile

import (
	"errors"
	"io/fs"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/attach/launch"
)

type identity struct{ uid, gid int }

// openForCaller tries the caller's own rights first, with which no link can do harm. Only where those
// do not reach does it use root's, and then it follows no link that another user could have made.
func openForCaller(path string, options Options) (*File, error) {
	caller, err := launch.ChooseUser("")
	if err != nil {
		return nil, err
	}
	asOurselves := func(change func() error) error { return change() }
	if caller == nil {
		return attempt{options: options, owner: identity{os.Geteuid(), os.Getegid()}, actAs: asOurselves}.open(path)
	}
	owner := identity{caller.UID, caller.GID}
	asCaller := func(change func() error) error { return withRightsOf(caller, change) }

	var file *File
	err = asCaller(func() (err error) {
		file, err = attempt{options: options, owner: owner, actAs: asCaller, onlyOwnFiles: true}.open(path)
		return err
	})
	if !errors.Is(err, fs.ErrPermission) {
		return file, err
	}
	return attempt{options: options, owner: owner, actAs: asOurselves, onlyRootsLinks: true}.open(path)
}

// withRightsOf has the kernel check what work does to files as if user did it. Only this thread changes.
func withRightsOf(user *launch.User, work func() error) (err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	groups, err := unix.Getgroups()
	if err != nil {
		return err
	}
	if err := unix.Setgroups(user.Groups); err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, setFileIdentity(identity{os.Geteuid(), os.Getegid()}), unix.Setgroups(groups))
	}()
	if err := setFileIdentity(identity{user.UID, user.GID}); err != nil {
		return err
	}
	return work()
}

// setFileIdentity makes each call twice, as setfsuid(2) reports no failure: it only returns the previous id.
func setFileIdentity(id identity) error {
	_ = unix.Setfsgid(id.gid)
	_ = unix.Setfsuid(id.uid)
	gid, _ := unix.SetfsgidRetGid(id.gid)
	uid, _ := unix.SetfsuidRetUid(id.uid)
	if (identity{uid, gid}) != id {
		return unix.EPERM
	}
	return nil
}
