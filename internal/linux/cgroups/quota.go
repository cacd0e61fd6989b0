package cgroups

import (
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/uprobe/uprobe/internal/linux/mounts"
)

// A Quota is a cgroup that limits CPU time, in either version of the hierarchy.
type Quota struct {
	Cgroup string
	dir    string
}

// A QuotaFinder knows where the hierarchies are mounted.
type QuotaFinder struct{ v2, v1 []mounts.Mount }

// NewQuotaFinder reads the table of mounts. A hierarchy that it cannot see has no quotas.
func NewQuotaFinder() QuotaFinder {
	v2, _ := mounts.OfType("cgroup2")
	v1, _ := mounts.OfType("cgroup")
	return QuotaFinder{v2: v2, v1: v1}
}

// Of returns the quotas of a process's cgroup and of its ancestors, given the text of its /proc/PID/cgroup.
func (f QuotaFinder) Of(memberships string) []Quota {
	hierarchies, limitFile := f.v1, "cpu.cfs_quota_us"
	own, onV1 := membership(memberships, "cpu")
	if !onV1 {
		hierarchies, limitFile = f.v2, "cpu.max"
		own, _ = membership(memberships, "")
	}
	for _, mount := range hierarchies { // those of other controllers lack the file
		var quotas []Quota
		for name := own; own != "" && isWithin(name, mount.Root); name = path.Dir(name) {
			dir := filepath.Join(mount.Dir, strings.TrimPrefix(name, mount.Root))
			if hasLimit(filepath.Join(dir, limitFile)) {
				quotas = append(quotas, Quota{Cgroup: name, dir: dir})
			}
			if name == mount.Root {
				break
			}
		}
		if len(quotas) > 0 {
			return quotas
		}
	}
	return nil
}

// hasLimit reads a file that starts with the limit, or else with "max" or -1.
func hasLimit(file string) bool {
	content, _ := os.ReadFile(file)
	return len(content) > 0 && '0' <= content[0] && content[0] <= '9'
}

// Throttled returns how long the quota has held its cgroup back, added up over the CPUs.
// The kernel adds each stretch as it ends. It reports false once the cgroup is gone.
func (q Quota) Throttled() (total time.Duration, exists bool) {
	stat, err := os.ReadFile(filepath.Join(q.dir, "cpu.stat"))
	for line := range strings.Lines(string(stat)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		n, _ := strconv.ParseInt(value, 10, 64)
		switch key {
		case "throttled_usec":
			total = time.Duration(n) * time.Microsecond
		case "throttled_time":
			total = time.Duration(n)
		}
	}
	return total, err == nil
}
