package procs

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/uprobe/uprobe/internal/linux/perfevent"
)

// A survey reads the mappings of every process in the background. Waiting for a
// process's first hit would be too late for one that then exits.
type survey struct {
	stopped atomic.Bool
	running sync.WaitGroup
	mu      sync.Mutex
	found   []change
}

func startSurvey(clock perfevent.Clock) *survey {
	s := &survey{}
	s.running.Go(func() {
		pids, _ := All() // any left out are read when asked about
		for _, pid := range pids {
			if s.stopped.Load() {
				return
			}
			if c, ok := surveyOne(pid, clock); ok {
				s.mu.Lock()
				s.found = append(s.found, c)
				s.mu.Unlock()
			}
		}
	})
	return s
}

func (s *survey) collect(changes []change) []change {
	s.mu.Lock()
	defer s.mu.Unlock()
	changes, s.found = append(changes, s.found...), nil
	return changes
}

func (s *survey) stop() {
	s.stopped.Store(true)
	s.running.Wait()
}

// surveyOne reports false for a kernel thread, and a process that has exited or
// is in the middle of an exec.
func surveyOne(pid int, clock perfevent.Clock) (change, bool) {
	maps, _ := Maps(pid)
	c := change{kind: surveyed, time: clock.Now(), pid: pid, tid: pid}
	hasFile := false
	for _, m := range maps {
		if m.Executable && m.Path == "" {
			c.generated = c.generated.with(m.Start, m.End)
		} else if m.Executable {
			hasFile = hasFile || m.Inode != 0
			c.maps = append(c.maps, &mapping{
				region: region{m.Start, m.End, m.Offset, m.Inode, strings.Clone(m.Path)}, time: c.time,
			})
		}
	}
	return c, hasFile
}
