package session

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/model/diag"
)

// untilOver returns a context that ends with the last of the traced processes, or after the run's duration.
func (s *Session) untilOver(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := context.WithCancel(parent)
	if s.config.Duration > 0 {
		ctx, stop = context.WithTimeout(parent, s.config.Duration)
	}
	if s.config.Scope.Cgroup != "" {
		go func() {
			defer stop()
			s.awaitCgroup(ctx)
		}()
	}
	if !s.config.Scope.HasProcesses() {
		return ctx, stop
	}
	// A process that we descend from leaves some that wait for us, such as sudo and the rest of our pipeline.
	processes := s.processes()
	awaitsDescendants := !processes.NoChildren && !slices.ContainsFunc(processes.Pids, procs.IsAncestor)
	go func() {
		defer stop()
		s.awaitNamed(ctx)
		if awaitsDescendants {
			s.awaitDescendants(ctx)
		}
	}()
	return ctx, stop
}

// awaitNamed returns when the command has ended, or all the threads or processes that the scope names.
func (s *Session) awaitNamed(ctx context.Context) {
	switch scope := s.config.Scope; {
	case s.command != nil:
		select {
		case <-s.command.Exited():
		case <-ctx.Done():
		}
	case len(scope.Tids) > 0:
		awaitEach(scope.Tids, func(tid int) { pollWhile(ctx, func() bool { return procs.Running(tid) }) })
	default:
		awaitEach(scope.Pids, func(pid int) { awaitExit(ctx, pid) })
	}
}

// awaitEach waits for all at once, as the id of one that ends early can be given to a stranger.
func awaitEach(ids []int, await func(id int)) {
	var waiting sync.WaitGroup
	for _, id := range ids {
		waiting.Go(func() { await(id) })
	}
	waiting.Wait()
}

// awaitDescendants says that it waits, unless they are only a moment behind.
func (s *Session) awaitDescendants(ctx context.Context) {
	const firstPause, longestPause = 5 * time.Millisecond, 160 * time.Millisecond
	for pause := firstPause; ctx.Err() == nil && s.backend.DescendantsRemain(); pause = min(2*pause, longestPause) {
		if pause == longestPause/2 {
			s.tellOfLingering()
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func (s *Session) tellOfLingering() {
	exited := "The command has exited, but its"
	switch pids := s.config.Scope.Pids; {
	case len(pids) == 1:
		exited = fmt.Sprintf("Process %d has exited, but its", pids[0])
	case len(pids) > 1:
		exited = "The processes have exited, but their"
	}
	const lingering = "%s descendants still run; following them until they are gone."
	s.config.Notify(diag.Notef(lingering, exited).WithHint("Ctrl-C stops."))
}

// awaitExit returns when the process has ended, or ctx has.
func awaitExit(ctx context.Context, pid int) {
	if fd, err := unix.PidfdOpen(pid, 0); err == nil {
		_ = unix.SetNonblock(fd, true) // without it, the poll below serves
		handle := os.NewFile(uintptr(fd), "pidfd")
		defer handle.Close()
		defer context.AfterFunc(ctx, func() { handle.Close() })()
		if conn, err := handle.SyscallConn(); err == nil && conn.Read(isReadable) == nil {
			return
		}
	}
	pollWhile(ctx, func() bool { return !errors.Is(unix.Kill(pid, 0), unix.ESRCH) })
}

// pollWhile returns when a condition no longer holds, or ctx has ended.
func pollWhile(ctx context.Context, holds func() bool) {
	poll := time.NewTicker(100 * time.Millisecond)
	defer poll.Stop()
	for holds() {
		select {
		case <-ctx.Done():
			return
		case <-poll.C:
		}
	}
}

func isReadable(fd uintptr) bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
	return n > 0
}
