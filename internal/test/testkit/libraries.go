package testkit

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// linkedLibraries are the system's libraries that fixtures and copied programs link.
var linkedLibraries = []string{
	"ld-linux*.so.?", "libc.so.6", "libm.so.6", "libgcc_s.so.1", "libstdc++.so.6", "libtinfo.so.6",
}

// shadowLibraries mounts a private copy over each of those libraries, in the tests' own mount namespace.
// A traced function that ends in a jump into a library has that library probed too,
// and no test may put a probe on a file that the rest of the machine uses.
func shadowLibraries() (err error) {
	dir, err := os.MkdirTemp("", "uprobe-test-")
	if err != nil {
		return err
	}
	defer os.Remove(dir)
	// The copies live in memory, and vanish with the namespace.
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, ""); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, unix.Unmount(dir, unix.MNT_DETACH)) }()
	for _, pattern := range linkedLibraries {
		multiarch, _ := filepath.Glob("/lib/*-linux-gnu/" + pattern) // the patterns are well formed
		lib64, _ := filepath.Glob("/lib64/" + pattern)
		for _, path := range append(multiarch, lib64...) {
			if err := shadow(path, dir); err != nil {
				return err
			}
		}
	}
	return nil
}

func shadow(path, dir string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	own, err := os.MkdirTemp(dir, "")
	if err != nil {
		return err
	}
	private := filepath.Join(own, filepath.Base(path))
	if err := os.WriteFile(private, content, 0o755); err != nil {
		return err
	}
	return unix.Mount(private, path, "", unix.MS_BIND, "")
}
