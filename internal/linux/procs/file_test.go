package procs

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

func openFile(t *testing.T, path string) *os.File {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file
}

// The files a and b are each the first of a filesystem, and so have one inode number.
func TestLiveFileIsKnownThroughOverlays(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.AnyArch(t)
	for _, xino := range []string{"off", "on"} {
		t.Run("xino="+xino, func(t *testing.T) {
			first, second := testkit.Mount(t, "tmpfs", ""), testkit.Mount(t, "tmpfs", "")
			for path, content := range map[string]string{first + "/a": "one", second + "/b": "another"} {
				if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
					t.Fatal(err)
				}
			}
			image := fmt.Sprintf("xino=%s,lowerdir=%s:%s", xino, first, second)
			ours, theirs := testkit.Mount(t, "overlay", image), testkit.Mount(t, "overlay", image)
			code, err := unix.Mmap(int(openFile(t, filepath.Join(ours, "b")).Fd()), 0, 1, unix.PROT_READ|unix.PROT_EXEC, unix.MAP_PRIVATE)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = unix.Munmap(code) })
			for path, want := range map[string]bool{
				ours + "/b": true, theirs + "/b": true, second + "/b": true, ours + "/a": false, first + "/a": false,
			} {
				if got, err := Identify(openFile(t, path)).RunBy(os.Getpid()); got != want {
					t.Errorf("%s is mapped: %v (%v), want %v", path, got, err, want)
				}
			}
		})
	}
}
