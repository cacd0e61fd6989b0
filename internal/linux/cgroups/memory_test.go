package cgroups

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/uprobe/uprobe/internal/linux/mounts"
)

func TestMemoryRooms(t *testing.T) {
	v2, v1 := memoryInterfaces[0], memoryInterfaces[1]
	for name, c := range map[string]struct {
		version           memoryInterface
		memberships, root string
		files             map[string]string
		want              []MemoryRoom
	}{
		"an ancestor's limit, less what cannot be dropped": {v2, "0::/a/b\n", "/", map[string]string{
			"a/b/memory.max": "max", "a/memory.max": "1000", "a/memory.current": "700",
			"a/memory.stat": "anon 400\nactive_file 100\ninactive_file 200\n",
		}, []MemoryRoom{{"/a", 600}}},
		"the lower of max and high, at a namespace's root": {v2, "0::/\n", "/", map[string]string{
			"memory.max": "1000", "memory.high": "500", "memory.current": "100",
		}, []MemoryRoom{{"/", 400}}},
		"over the limit": {v2, "0::/\n", "/", map[string]string{"memory.high": "5", "memory.current": "9"}, []MemoryRoom{{"/", 0}}},
		"version 1, mounted from a container's own cgroup": {v1, "5:cpu:/x\n4:memory:/docker/c\n0::/\n", "/docker/c", map[string]string{
			"memory.limit_in_bytes": "1000", "memory.usage_in_bytes": "300", "memory.stat": "inactive_file 7\ntotal_inactive_file 50\n",
		}, []MemoryRoom{{"/docker/c", 750}}},
		"a mount of another cgroup": {v1, "4:memory:/docker/cc\n", "/docker/c", map[string]string{"memory.limit_in_bytes": "1"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for file, content := range c.files {
				if err := os.MkdirAll(filepath.Dir(filepath.Join(dir, file)), 0o700); err != nil {
					t.Fatal(err)
				}
				if err := os.WriteFile(filepath.Join(dir, file), []byte(content+"\n"), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			got := c.version.rooms(c.memberships, []mounts.Mount{{Root: c.root, Dir: dir}})
			if !slices.Equal(got, c.want) {
				t.Errorf("got %v, want %v", got, c.want)
			}
		})
	}
}
