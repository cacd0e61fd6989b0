package mounts

import (
	"slices"
	"testing"
)

func TestParse(t *testing.T) {
	const table = `30 24 0:26 / /sys/fs/cgroup/cpu rw shared:4 - cgroup cgroup rw,cpu
31 24 0:27 /a\040-\040b /mnt/x\134y rw shared:5 master:1 - cgroup2 none rw
32 24 0:28 / /tmp rw - tmpfs cgroup2 rw
`
	if got, want := parse(table, "cgroup2"), []Mount{{"/a - b", `/mnt/x\y`}}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
