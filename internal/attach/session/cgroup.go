package session

import (
	"context"
	"os"

	"github.com/uprobe/uprobe/internal/linux/cgroups"
)

// tracedCgroup is the cgroup of a run's scope. It is zero if there is none.
type tracedCgroup struct {
	cgroups.Group
	folder *os.File
}

func (c *tracedCgroup) open(path string) (err error) {
	if path == "" {
		return nil
	}
	if c.Group, err = cgroups.Find(path); err != nil {
		return err
	}
	c.folder, err = os.Open(c.Dir)
	return err
}

func (c *tracedCgroup) close() {
	if c.folder != nil {
		c.folder.Close()
	}
}

// awaitCgroup returns when the cgroup has been removed, or ctx has ended. The events would not see another of its name.
func (s *Session) awaitCgroup(ctx context.Context) {
	pollWhile(ctx, s.cgroup.Exists)
	if ctx.Err() == nil {
		s.notef("The cgroup %s has been removed, so tracing stops.", s.cgroup.Name)
	}
}
