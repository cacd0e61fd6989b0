package session

import (
	"context"
	"fmt"
	"time"

	"github.com/uprobe/uprobe/internal/linux/procs"
)

// untilOver returns a context that ends with the last of the traced processes, or after the run's duration.
func (s *Session) untilOver(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := context.WithCancel(parent)
	if s.Duration > 0 {
		ctx, stop = context.WithTimeout(parent, s.Duration)
	}
	if s.tracedPid() == 0 {
		return ctx, stop
	}
	// A process that we descend from leaves some that wait for us, such as sudo and the rest of our pipeline.
	awaitsDescendants := !s.NoChildren && !procs.IsAncestor(s.tracedPid())
	go func() {
		defer stop()
		s.awaitFirstProcess(ctx)
		if awaitsDescendants {
			s.awaitDescendants(ctx)
		}
	}()
	return ctx, stop
}

func (s *Session) awaitFirstProcess(ctx context.Context) {
	if s.command == nil {
		awaitExit(ctx, s.Pid)
		return
	}
	select {
	case <-s.command.Exited():
	case <-ctx.Done():
	}
}

// awaitDescendants says that it waits, unless they are only a moment behind.
func (s *Session) awaitDescendants(ctx context.Context) {
	const firstPause, longestPause = 5 * time.Millisecond, 160 * time.Millisecond
	for pause := firstPause; ctx.Err() == nil && s.descendantsRemain(); pause = min(2*pause, longestPause) {
		if pause == longestPause/2 {
			s.Notify(s.lingeringLine())
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func (s *Session) lingeringLine() string {
	first := "The command"
	if s.command == nil {
		first = fmt.Sprintf("Process %d", s.Pid)
	}
	return first + " has exited, but its descendants still run; following them until they are gone. Ctrl-C stops."
}

// descendantsRemain asks the kernel, which alone knows whose descendant an orphan is.
func (s *Session) descendantsRemain() bool {
	if s.usePerf || !procs.InInitialNamespace() {
		return s.family != nil && s.family.Alive()
	}
	// The instance lists a thread until it is reaped. One may fork and exit as we look, so look until none is new.
	exited := map[int]bool{}
	for {
		followed, err := s.followedThreads()
		if err != nil {
			return false
		}
		known := len(exited)
		for tid := range followed {
			if !exited[tid] && procs.Running(tid) {
				return true
			}
			exited[tid] = true
		}
		if len(exited) == known {
			return false
		}
	}
}
