package testkit

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit/testenv"
)

// Nobody is the user and group id that [AsUser] takes when the tests run as root.
const Nobody = 65534

var buildBinary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv(testenv.Binary); path != "" {
		return path, nil
	}
	root, err := testenv.ModuleRoot()
	if err != nil {
		return "", err
	}
	// A fixed path for each checkout lets go build skip the link when nothing changed.
	dir := testenv.CacheDir("bin", fmt.Sprintf("%.8x", sha256.Sum256([]byte(root))))
	unlock, err := testenv.Lock(dir)
	if err != nil {
		return "", err
	}
	defer unlock()
	path := filepath.Join(dir, "uprobe")
	return path, testenv.BuildUprobe(Arch(), path)
})

// Binary returns the static uprobe command, built once from the checkout.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := buildBinary()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Uprobe runs the command to its end.
func Uprobe(t testing.TB, args ...string) Result {
	t.Helper()
	return Start(t, args...).Wait()
}

// Start starts the command. It is stopped when the test ends.
func Start(t testing.TB, args ...string) *Process {
	t.Helper()
	return StartCommand(t, exec.Command(Binary(t), args...))
}

// UprobeAsUser is [Uprobe] without root. Files it names must be readable by all, as copies are.
func UprobeAsUser(t testing.TB, args ...string) Result {
	t.Helper()
	binary := Binary(t)
	if !InGuest() { // there any user can reach it, and the emulator would translate a copy anew
		binary = CopyFile(t, binary)
	}
	return Run(t, AsUser(exec.Command(binary, args...)))
}

// AsUser makes cmd run without root: as [Nobody], or as the user running the tests.
func AsUser(cmd *exec.Cmd) *exec.Cmd {
	if os.Geteuid() != 0 {
		return cmd
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: Nobody, Gid: Nobody}
	if cmd.Dir == "" {
		cmd.Dir = "/" // the checkout may be in root's home
	}
	return cmd
}

// CopyFile returns a private copy of a program, such as /bin/bash, that may be probed and run by any user.
func CopyFile(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	private := filepath.Join(TempDir(t), filepath.Base(path))
	withoutForks(t, func() error { return os.WriteFile(private, content, 0o755) })
	return private
}

// withoutForks writes a program. A child forked meanwhile by a parallel test
// would hold it open for writing, and running it would fail with ETXTBSY.
func withoutForks(t testing.TB, write func() error) {
	t.Helper()
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := write(); err != nil {
		t.Fatal(err)
	}
}

var namesGiven atomic.Int64

// PrivateName returns a name for an instance or group that no other running test has.
func PrivateName() string { return fmt.Sprintf("test_%d_%d", os.Getpid(), namesGiven.Add(1)) }

// JSONLines decodes output that holds one JSON value a line.
func JSONLines[T any](t testing.TB, text string) []T {
	t.Helper()
	var rows []T
	for line := range strings.Lines(text) {
		var row T
		if err := json.Unmarshal([]byte(line), &row); err != nil {
			t.Fatalf("line %d is not JSON: %v\n%s", len(rows)+1, err, line)
		}
		rows = append(rows, row)
	}
	return rows
}
