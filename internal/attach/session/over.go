package session

import (
	"context"
	"errors"
	"fmt"
	"os"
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
	if s.config.Scope.IsEverything() {
		return ctx, stop
	}
	// A process that we descend from leaves some that wait for us, such as sudo and the rest of our pipeline.
	processes := s.processes()
	awaitsDescendants := !processes.NoChildren && !procs.IsAncestor(processes.Pid)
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
		awaitExit(ctx, s.config.Scope.Pid)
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
	first := "The command"
	if s.command == nil {
		first = fmt.Sprintf("Process %d", s.config.Scope.Pid)
	}
	const lingering = "%s has exited, but its descendants still run; following them until they are gone."
	s.config.Notify(diag.Notef(lingering, first).WithHint("Ctrl-C stops."))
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
	poll := time.NewTicker(100 * time.Millisecond)
	defer poll.Stop()
	for !errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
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
