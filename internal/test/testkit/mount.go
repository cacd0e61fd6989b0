package testkit

import (
	"fmt"
	"testing"

	"golang.org/x/sys/unix"
)

// Mount mounts a filesystem on a new folder until the test ends. Call [NeedTracing] first,
// which makes sure of a private mount namespace.
func Mount(t testing.TB, fsType, options string) (dir string) {
	t.Helper()
	dir = TempDir(t)
	if err := unix.Mount(fsType, dir, fsType, 0, options); err != nil {
		Skip(t, fmt.Sprintf("cannot mount %s: %v", fsType, err))
	}
	t.Cleanup(func() { _ = unix.Unmount(dir, unix.MNT_DETACH) })
	return dir
}
