package session

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/procs"
)

// CheckProcess makes sure that pid names a process, and that /proc shows that very one.
func CheckProcess(pid int) error {
	if own, _ := os.Readlink("/proc/self"); own != strconv.Itoa(os.Getpid()) {
		return errors.New("-p needs a /proc that belongs to this PID namespace; mount one")
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return fmt.Errorf("there is no process %d", pid)
	}
	_, leader, _ := strings.Cut(string(status), "\nTgid:\t")
	if leader, _, _ = strings.Cut(leader, "\n"); leader != strconv.Itoa(pid) {
		return fmt.Errorf("%d is a thread; give its process, -p %s", pid, leader)
	}
	return nil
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

func otherProcesses() []int {
	pids, _ := procs.All() // without /proc, none is known
	return slices.DeleteFunc(pids, func(pid int) bool { return pid == os.Getpid() })
}

func isFile(path string, file *os.File) bool {
	named, err := os.Stat(path)
	if err != nil {
		return false
	}
	opened, err := file.Stat()
	return err == nil && procs.SameFile(named, opened)
}
