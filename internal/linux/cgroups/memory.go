package cgroups

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/internal/linux/mounts"
)

// MemoryRoom is how much more memory a cgroup may take.
type MemoryRoom struct {
	Cgroup string
	Bytes  int64
}

// A memoryInterface names the memory controller's files in one version of cgroups.
type memoryInterface struct {
	fsType string
	// controller picks the line of /proc/PID/cgroup. Version 2 names none.
	controller string
	limits     []string
	usage      string
	// cache holds the keys in memory.stat of what the kernel can drop to make room.
	cache []string
}

var memoryInterfaces = []memoryInterface{
	{"cgroup2", "", []string{"memory.max", "memory.high"}, "memory.current", []string{"active_file", "inactive_file"}},
	{
		"cgroup", "memory", []string{"memory.limit_in_bytes"}, "memory.usage_in_bytes",
		[]string{"total_active_file", "total_inactive_file"},
	},
}

// MemoryRooms returns the room under each memory limit of our cgroup and of the ancestors that are in sight.
func MemoryRooms() []MemoryRoom {
	memberships, _ := os.ReadFile("/proc/self/cgroup") // absent where the kernel has no cgroups
	var rooms []MemoryRoom
	for _, version := range memoryInterfaces {
		mounts, _ := mounts.OfType(version.fsType) // a limit that cannot be read cannot be heeded
		rooms = append(rooms, version.rooms(string(memberships), mounts)...)
	}
	return rooms
}

func (v memoryInterface) rooms(memberships string, mounts []mounts.Mount) []MemoryRoom {
	own, ok := membership(memberships, v.controller)
	if !ok {
		return nil
	}
	var rooms []MemoryRoom
	for _, mount := range mounts { // those of other controllers lack the files
		for name := own; isWithin(name, mount.Root); name = path.Dir(name) {
			if bytes, limited := v.room(filepath.Join(mount.Dir, strings.TrimPrefix(name, mount.Root))); limited {
				rooms = append(rooms, MemoryRoom{Cgroup: name, Bytes: bytes})
			}
			if name == mount.Root {
				break
			}
		}
	}
	return rooms
}

func isWithin(name, root string) bool {
	return name == root || strings.HasPrefix(name, strings.TrimSuffix(root, "/")+"/")
}

// membership finds the cgroup that a controller has us in, in the text of /proc/self/cgroup.
func membership(memberships, controller string) (name string, ok bool) {
	for line := range strings.Lines(memberships) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		if len(fields) == 3 && slices.Contains(strings.Split(fields[1], ","), controller) {
			return fields[2], true
		}
	}
	return "", false
}

func (v memoryInterface) room(dir string) (bytes int64, limited bool) {
	var limits []int64
	for _, file := range v.limits {
		if limit, ok := readNumber(filepath.Join(dir, file)); ok {
			limits = append(limits, limit)
		}
	}
	if len(limits) == 0 {
		return 0, false
	}
	used, _ := readNumber(filepath.Join(dir, v.usage))
	stat, _ := os.ReadFile(filepath.Join(dir, "memory.stat"))
	for line := range strings.Lines(string(stat)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		if cached, err := strconv.ParseInt(value, 10, 64); err == nil && slices.Contains(v.cache, key) {
			used -= cached
		}
	}
	return max(slices.Min(limits)-max(used, 0), 0), true
}

// readNumber reports false for a missing file, and for "max".
func readNumber(file string) (int64, bool) {
	content, _ := os.ReadFile(file)
	number, err := strconv.ParseInt(strings.TrimSpace(string(content)), 10, 64)
	return number, err == nil
}
