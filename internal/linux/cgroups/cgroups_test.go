package cgroups

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/linux/mounts"
)

func writeStat(t *testing.T, tree *Tree, name string, periods, usec int) {
	t.Helper()
	stat := fmt.Sprintf("usage_usec 5\nnr_throttled %d\nthrottled_usec %d\n", periods, usec)
	if err := os.MkdirAll(tree.dir(name), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(tree.dir(name), "cpu.stat"), []byte(stat), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestPathsUnderAPartialMount(t *testing.T) {
	tree := &Tree{mount: mounts.Mount{Root: "/docker/abc", Dir: t.TempDir()}}
	writeStat(t, tree, "/docker/abc/one", 0, 0)
	if got := tree.Path(tree.ID("/docker/abc/one")); got != "/docker/abc/one" {
		t.Error(got)
	}
	writeStat(t, tree, "/docker/abc/two", 0, 0)
	id := tree.ID("/docker/abc/two")
	if got := tree.Path(id); got != Unnamed(id) {
		t.Errorf("scanned again too soon, and found %s", got)
	}
	if tree.Expire(); tree.Path(id) != "/docker/abc/two" {
		t.Error(tree.Path(id))
	}
}

func TestMeterCountsFromItsStartAndLooksUpwards(t *testing.T) {
	tree := &Tree{mount: mounts.Mount{Root: "/", Dir: t.TempDir()}}
	writeStat(t, tree, "/pod", 10, 1000)
	writeStat(t, tree, "/pod/app", 90, 9000)
	meter := tree.NewMeter()
	writeStat(t, tree, "/pod", 13, 1300)
	writeStat(t, tree, "/pod/app", 91, 9100)
	writeStat(t, tree, "/pod/new", 5, 500)
	for name, want := range map[string]Throttling{
		"/pod/app": {"/pod", 3, 300 * time.Microsecond}, "/pod/new": {"/pod/new", 5, 500 * time.Microsecond}, "/": {}, "/gone": {},
	} {
		if got := meter.Read(name); got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}
