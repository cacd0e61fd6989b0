package counter

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/procs"
)

// A program cannot know who descends from whom. It records the hits of a process that it has not been told about,
// and the reader, which can judge that record, then tells it.

// pidSlots is a power of two. A process whose slot is taken goes on being recorded.
const pidSlots = 2048

// sweepInterval is far less than the kernel takes to come round to the id of a process that has ended.
const sweepInterval = 100 * time.Millisecond

// A pidSet holds each process in the slot that the low bits of its id give.
type pidSet [pidSlots]atomic.Uint32

func (s *pidSet) add(pid int) bool { return s[pid%pidSlots].CompareAndSwap(0, uint32(pid)) }

func (s *pidSet) dropEnded() {
	for i := range s {
		if pid := s[i].Load(); pid != 0 && errors.Is(unix.Kill(int(pid), 0), unix.ESRCH) {
			s[i].Store(0)
		}
	}
}

// Admit has the program count the hits of a process, until that ends.
func (c *Counter) Admit(pid int) {
	if c.shared.ours.add(pid) {
		c.sweeper.start(c.shared)
	}
}

// Exclude has the program drop the hits of a process, unless that is admitted too.
func (c *Counter) Exclude(pid int) {
	if c.shared.strangers.add(pid) {
		c.sweeper.start(c.shared)
	}
}

// ExcludeNone has the hits of the excluded processes recorded again, so that they can be judged anew.
func (c *Counter) ExcludeNone() {
	for i := range c.shared.strangers {
		c.shared.strangers[i].Store(0)
	}
}

// A sweeper forgets the processes that have ended. It has a goroutine, as the reader can be stuck on its output.
type sweeper struct {
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func (s *sweeper) start(memory *shared) {
	if s.cancel != nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.cancel = cancel
	s.running.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(sweepInterval):
				memory.ours.dropEnded()
				memory.strangers.dropEnded()
			}
		}
	})
}

func (s *sweeper) stop() {
	if s.cancel != nil {
		s.cancel()
		s.running.Wait()
	}
}

// namespace names a PID namespace by its file in /proc.
type namespace struct{ device, inode uint64 }

// ownNamespace returns nil in the initial one, whose ids a program gets without asking.
func ownNamespace() (*namespace, error) {
	if procs.InInitialNamespace() {
		return nil, nil //nolint:nilnil // there is nothing to name
	}
	var stat unix.Stat_t
	if err := unix.Stat("/proc/self/ns/pid", &stat); err != nil {
		return nil, err
	}
	// The kernel compares its own form of the number, which is not that of stat.
	const minorBits = 20
	device := uint64(stat.Dev)
	return &namespace{uint64(unix.Major(device))<<minorBits | uint64(unix.Minor(device)), stat.Ino}, nil
}
