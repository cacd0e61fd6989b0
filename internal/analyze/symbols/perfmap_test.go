package symbols

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newRoot returns a root folder, and the path in it of the map of process 7.
func newRoot(t *testing.T) (root, path string) {
	root = t.TempDir()
	must(t, os.Mkdir(root+"/tmp", 0o755))
	return root, root + "/tmp/perf-7.map"
}

func TestPerfMapFollowsItsFile(t *testing.T) {
	root, path := newRoot(t)
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	must(t, err)
	defer file.Close()
	m, err := OpenPerfMap(root, 7, os.Getuid())
	must(t, err)
	defer m.Close()
	must(t, os.Remove(path))

	long := strings.Repeat("x", maxJITName)
	for i, step := range []struct {
		written string
		want    map[uint64]string
	}{
		{"1000 10 JS:*f a.js:1\nnonsense\n0x2000 0x8 g\n3000 10 ha", map[uint64]string{
			0xfff: "", 0x1000: "JS:*f a.js:1", 0x100f: "JS:*f a.js:1", 0x1010: "", 0x2007: "g", 0x3000: "",
		}},
		{"lf\n1008 20 reused\n", map[uint64]string{0x3000: "half", 0x100f: "reused"}},
		{"ffffffffffffff00 2000 wraps\n4000 1 " + long + "more\n", map[uint64]string{0x10: "", 0x4000: long}},
		{strings.Repeat("y", 2*maxMapLine), nil},
		{"5000 1 end of a long line\n6000 1 next\n", map[uint64]string{0x5000: "", 0x6000: "next"}},
		{strings.Repeat("z", maxMapRead) + "\n7000 1 last\n", map[uint64]string{0x6000: "", 0x7000: "last"}},
	} {
		_, err := file.WriteString(step.written)
		must(t, err)
		must(t, m.Refresh())
		for address, want := range step.want {
			if got := m.Name(address); got != want {
				t.Errorf("step %d, %#x: got %q, want %q", i, address, got, want)
			}
		}
	}
}

func TestPerfMapIsBounded(t *testing.T) {
	var m PerfMap
	line := "1000 1 " + strings.Repeat("x", maxJITName)
	for range 2 * keptMapBytes / maxJITName {
		m.add(line)
	}
	if len(m.entries)*maxJITName > keptMapBytes {
		t.Errorf("%d entries are kept", len(m.entries))
	}
}

func TestPerfMapMustBeAFileInsideTheRoot(t *testing.T) {
	outsideRoot, outside := newRoot(t)
	must(t, os.WriteFile(outside, []byte("1000 10 secret\n"), 0o644))
	linkFolder := func(to string) func(string) error {
		return func(path string) error {
			must(t, os.Remove(filepath.Dir(path)))
			return os.Symlink(to, filepath.Dir(path))
		}
	}
	for name, create := range map[string]func(path string) error{
		"FIFO":                   func(path string) error { return unix.Mkfifo(path, 0o644) },
		"folder":                 func(path string) error { return os.Mkdir(path, 0o755) },
		"link":                   func(path string) error { return os.Symlink(outside, path) },
		"absolute link for /tmp": linkFolder(outsideRoot + "/tmp"),
		"relative link for /tmp": linkFolder("../" + filepath.Base(outsideRoot) + "/tmp"),
	} {
		root, path := newRoot(t)
		must(t, create(path))
		if _, err := OpenPerfMap(root, 7, os.Getuid()); err == nil {
			t.Errorf("%s was opened", name)
		}
	}
}

func TestPerfMapOfAnotherUserIsRefused(t *testing.T) {
	root, path := newRoot(t)
	must(t, os.WriteFile(path, nil, 0o644))
	owner := os.Getuid()
	if owner == 0 {
		owner = 1000
		must(t, os.Chown(path, owner, owner))
	}
	if _, err := OpenPerfMap(root, 7, owner+1); err == nil {
		t.Error("it was opened for another user's process")
	}
	m, err := OpenPerfMap(root, 7, owner)
	must(t, err)
	must(t, m.Close())
}
