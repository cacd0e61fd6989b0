package decode

import (
	"errors"
	"strings"

	"github.com/uprobe/uprobe/internal/model"
)

// cgroupTest keeps a saved run to [model.Table.Cgroup].
type cgroupTest struct {
	// prefix starts the path of that cgroup and of those below it, once they end in a slash.
	prefix       string
	surroundings model.Surroundings
}

// newCgroupTest returns nil if the table names no cgroup.
func newCgroupTest(table *model.Table, names model.Names) (*cgroupTest, error) {
	if table.Cgroup == "" {
		return nil, nil
	}
	surroundings, known := names.(model.Surroundings)
	if !known {
		return nil, errors.New("these events have no cgroups; those of `uprobe record` do")
	}
	return &cgroupTest{prefix: strings.TrimSuffix(table.Cgroup, "/") + "/", surroundings: surroundings}, nil
}

// isInCgroup passes every exit, as a call belongs to the cgroup in which it began. It counts a hit whose cgroup is not known.
func (d *Decoder) isInCgroup(hit *model.Hit) bool {
	if hit.Probe.Role == model.RoleExit {
		return true
	}
	path := d.cgroup.surroundings.Cgroup(hit.RawTid, hit.Time, 0) // a recording needs no id
	if !strings.HasPrefix(path, "/") || strings.HasSuffix(path, model.ApproximateCgroup) {
		d.stats.Cgroupless++
		return false
	}
	return strings.HasPrefix(path+"/", d.cgroup.prefix)
}
