// Package owner tells the runs that are alive from those that died, and cleans up after the dead.
//
// A run owns an instance and an event group of the same name. It is alive while
// it holds an flock on the instance's folder, which the kernel drops when the
// process dies, and which is seen across PID and mount namespaces. The instance
// is created before the group. To remove it first, a run locks its group's folder too.
package owner

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/tracefs"
)

// Prefix starts the name of every run.
const Prefix = "uprobe_run_"

const idBytes = 6

// NewName returns a name for a run. crypto/rand would block on a machine that has just booted.
func NewName() string {
	id := binary.LittleEndian.AppendUint64(nil, rand.Uint64())
	return Prefix + hex.EncodeToString(id[:idBytes])
}

// IsRun reports whether an instance or group has a run's name.
func IsRun(name string) bool {
	id, ok := strings.CutPrefix(name, Prefix)
	decoded, err := hex.DecodeString(id)
	return ok && err == nil && len(decoded) == idBytes
}

// Take runs create, which makes the instance, and marks it as alive until the returned file is closed.
func Take(tfs *tracefs.FS, name string, create func() error) (held *os.File, err error) {
	err = Exclusively(tfs, func() error {
		if err := create(); err != nil {
			return err
		}
		held, err = lock(tfs.Instance(name).Path(""), unix.LOCK_NB)
		return err
	})
	return held, err
}

// TakeGroup keeps a run alive without its instance, until the returned file is closed.
func TakeGroup(tfs *tracefs.FS, name string) (*os.File, error) {
	return lock(groupDir(tfs, name), unix.LOCK_NB)
}

func groupDir(tfs *tracefs.FS, name string) string { return tfs.Instance("").Path("events/" + name) }

// Exclusively runs do while no other copy of this program is creating an instance,
// looking for dead runs, or managing probes.
func Exclusively(tfs *tracefs.FS, do func() error) error { return exclusively(tfs, 0, do) }

// TryExclusively is [Exclusively], but fails rather than wait.
func TryExclusively(tfs *tracefs.FS, do func() error) error {
	return exclusively(tfs, unix.LOCK_NB, do)
}

func exclusively(tfs *tracefs.FS, lockFlags int, do func() error) error {
	held, err := lock(tfs.Instance("").Path("instances"), lockFlags)
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w; run as root", err)
	}
	if err != nil {
		return err
	}
	defer held.Close()
	return do()
}

func lock(dir string, flags int) (*os.File, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	for {
		if err = unix.Flock(int(f.Fd()), unix.LOCK_EX|flags); !errors.Is(err, unix.EINTR) {
			break
		}
	}
	if err != nil {
		f.Close()
		return nil, &fs.PathError{Op: "lock", Path: dir, Err: err}
	}
	return f, nil
}
