// Package testkit is what the tests share: a safe place to trace, programs to
// trace, and the built uprobe binary.
//
// Tests named TestLive* call [NeedTracing] and run on the host as root and in
// every guest. Tests named TestGuest* call [NeedGuest] and run only in guests.
package testkit

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/mounts"
	"github.com/uprobe/uprobe/internal/test/testkit/testenv"
)

// Tracefs is where tracefs is mounted for live and guest tests.
const Tracefs = "/sys/kernel/tracing"

var (
	mainRan bool
	// noTracing is why live tests cannot run here.
	noTracing error
)

// Main is the TestMain of a package with live or guest tests. As root on a host
// it restarts the tests in a private mount namespace with tracefs mounted.
func Main(m *testing.M) {
	if manifest := os.Getenv(testenv.Prepare); manifest != "" {
		if err := writeManifest(manifest); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		os.Exit(0)
	}
	mainRan = true
	noTracing = setUpTracing()
	unignoreSignalsForChildren()
	os.Exit(m.Run())
}

// unignoreSignalsForChildren undoes nohup and a shell's &: a child inherits an ignored signal, but not a caught one.
func unignoreSignalsForChildren() {
	for _, s := range []os.Signal{unix.SIGHUP, unix.SIGINT} {
		if signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
}

func setUpTracing() error {
	if os.Geteuid() != 0 {
		return fmt.Errorf("needs root, not uid %d", os.Geteuid())
	}
	if !InGuest() && os.Getenv(testenv.Unshared) == "" {
		return fmt.Errorf("needs a private mount namespace: %w", restartUnshared())
	}
	if !InGuest() {
		if err := shadowLibraries(); err != nil {
			return fmt.Errorf("needs private copies of the system's libraries: %w", err)
		}
	}
	var fs unix.Statfs_t
	if err := unix.Statfs(Tracefs, &fs); err != nil || fs.Type != unix.TRACEFS_MAGIC {
		if err := mounts.MountTracefs(Tracefs); err != nil {
			return fmt.Errorf("needs tracefs, which cannot be mounted: %w", err)
		}
	}
	if err := unix.Access(Tracefs+"/uprobe_events", unix.W_OK); err != nil {
		return fmt.Errorf("needs a writable uprobe_events: %w", err)
	}
	return nil
}

// restartUnshared returns only on failure. A mount namespace belongs to one
// thread, and exec makes that thread the whole process.
func restartUnshared() error {
	failed := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked, so a failure discards the thread
		self, err := os.Executable()
		if err == nil {
			err = unix.Unshare(unix.CLONE_NEWNS)
		}
		if err == nil {
			err = unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "")
		}
		if err == nil {
			err = unix.Exec(self, os.Args, append(os.Environ(), testenv.Unshared+"=1"))
		}
		failed <- err
	}()
	return <-failed
}

// Kernel names the guest that the test runs in: "5.10", "6.1", "6.12", "6.18", "nobtf"
// or "arm64". It is empty on a host.
func Kernel() string { return os.Getenv(testenv.Kernel) }

// InGuest reports whether the test runs in a throwaway guest.
func InGuest() bool { return Kernel() != "" }

// Arch is the architecture that fixtures are built for, as GOARCH spells it.
func Arch() string {
	if arch := os.Getenv(testenv.Arch); arch != "" {
		return arch
	}
	return runtime.GOARCH
}

// TempDir is like t.TempDir, but every user may enter it and its path is short.
func TempDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "uprobe-test-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := os.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
	if err := os.Chmod(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	return dir
}

func hasAnyPrefix(s string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(s, prefix) {
			return true
		}
	}
	return false
}
