// Package testenv is the agreement between the tests and the VM harness: the
// environment variables they pass, and the cache they share.
package testenv

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// The environment of a test binary.
const (
	Kernel   = "UPROBE_TEST_KERNEL"   // the guest's name; unset on a host
	Arch     = "UPROBE_TEST_ARCH"     // what to build fixtures for
	Prepare  = "UPROBE_TEST_PREPARE"  // build every fixture, list them in this file and exit
	Manifest = "UPROBE_TEST_MANIFEST" // that list, for a guest
	Binary   = "UPROBE_TEST_BINARY"   // an uprobe that is already built
	Strict   = "UPROBE_TEST_STRICT"   // a missing tool is a failure
	Slow     = "UPROBE_TEST_SLOW"     // a guest also runs the slow tests that are left to other guests
	Unshared = "UPROBE_TEST_UNSHARED" // already in a private mount namespace
	Cache    = "UPROBE_TEST_CACHE"    // replaces the cache folder
)

// ExpectedSkip starts the message of a skip that the harness accepts.
const ExpectedSkip = "expected: "

// CacheDir returns a path in the folder that keeps kernels and fixtures between runs.
func CacheDir(elem ...string) string {
	root := os.Getenv(Cache)
	if root == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			base = filepath.Join(os.TempDir(), fmt.Sprintf("cache-%d", os.Geteuid()))
		}
		root = filepath.Join(base, "uprobe-test")
	}
	return filepath.Join(append([]string{root}, elem...)...)
}

// Lock waits until no other process works on dir, whose parent it creates.
func Lock(dir string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(dir+".lock", os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return nil, err
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Flock(int(f.Fd()), unix.LOCK_EX)
	}
	if err != nil {
		f.Close()
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	return func() { f.Close() }, nil
}

// Once calls fill on an empty dir, unless some process has already done so with success.
func Once(dir string, fill func() error) error {
	unlock, err := Lock(dir)
	if err != nil {
		return err
	}
	defer unlock()
	done := dir + ".done"
	if exists(done) && exists(dir) {
		return nil
	}
	if err := errors.Join(os.RemoveAll(done), os.RemoveAll(dir), os.Mkdir(dir, 0o755)); err != nil {
		return err
	}
	if err := fill(); err != nil {
		return err
	}
	return os.WriteFile(done, nil, 0o644)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// ModuleRoot returns the folder of the go.mod above the current one.
func ModuleRoot() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for !exists(filepath.Join(dir, "go.mod")) {
		if dir == filepath.Dir(dir) {
			return "", errors.New("no go.mod above the current folder; run this in the checkout")
		}
		dir = filepath.Dir(dir)
	}
	return dir, nil
}

// BuildUprobe builds the command for arch as a release does.
func BuildUprobe(arch, out string) error {
	root, err := ModuleRoot()
	if err != nil {
		return err
	}
	build := exec.Command(filepath.Join(root, "packaging/build"), out)
	build.Dir = root
	build.Env = append(os.Environ(), "GOARCH="+arch)
	return Run(build)
}

// Run runs a command quietly, and puts its output in the error if it fails.
func Run(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}
