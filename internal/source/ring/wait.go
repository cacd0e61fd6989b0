package ring

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// shortestWait keeps a buffer that is always readable, as on kernels whose poll
// ignores buffer_percent, from making the reader spin.
const shortestWait = time.Millisecond

// A waiter sleeps until a buffer fills up, time passes or a context ends.
//
// It sleeps in the runtime's poller, on an epoll set of the buffers and a
// timerfd, and makes only raw system calls. That wakes one thread. A Go timer
// or an ordinary system call also wakes the runtime's monitor and its other
// threads, and those wake-ups would be most of what an idle trace costs.
type waiter struct {
	epoll, timer int
	file         *os.File
	conn         syscall.RawConn
	woke         time.Time
	// direct has the waiting thread sleep in the kernel itself, so that waking it takes no other thread's turn.
	direct bool
}

func newWaiter(direct bool) (*waiter, error) {
	timer, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("timerfd_create", err)
	}
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, errors.Join(os.NewSyscallError("epoll_create1", err), unix.Close(timer))
	}
	// The runtime polls only files that do not block. It would take the news from a direct waiter, as perf gives it once.
	nonblockErr := unix.SetNonblock(epoll, !direct)
	w := &waiter{epoll: epoll, timer: timer, direct: direct, file: os.NewFile(uintptr(epoll), "event buffers")}
	w.conn, err = w.file.SyscallConn()
	if err := errors.Join(nonblockErr, err, w.watch(timer)); err != nil {
		return nil, errors.Join(err, w.close())
	}
	return w, nil
}

func (w *waiter) watch(fd int) error {
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(w.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN}))
}

// wakeWhenDone makes waits return at once after ctx ends, until release is called.
func (w *waiter) wakeWhenDone(ctx context.Context) (release func()) {
	woken := make(chan struct{})
	// Setting a deadline fails only for a direct waiter, and on a closed file, where waiting fails too.
	stop := context.AfterFunc(ctx, func() {
		_ = w.file.SetReadDeadline(time.Now())
		_ = unix.TimerfdSettime(w.timer, 0, &unix.ItimerSpec{Value: unix.Timespec{Nsec: 1}}, nil) // for a direct wait
		close(woken)
	})
	return func() {
		if !stop() {
			<-woken
			_ = w.file.SetReadDeadline(time.Time{})
		}
	}
}

func (w *waiter) wait(lanes []*lane, limit time.Duration) error {
	for _, l := range lanes {
		if fd := l.source.pollFD(); fd >= 0 && !l.polled {
			if err := w.watch(fd); err != nil {
				return err
			}
			l.polled = true
		}
	}
	// A zero would disarm the timer.
	alarm := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(max(limit, shortestWait)))}
	if err := unix.TimerfdSettime(w.timer, 0, &alarm, nil); err != nil {
		return os.NewSyscallError("timerfd_settime", err)
	}
	if w.direct {
		return w.waitDirectly()
	}
	slept := false
	err := w.conn.Read(func(epoll uintptr) bool {
		if slept {
			return true
		}
		// Asking also makes the kernel arm the buffers that woke us last time.
		var ready unix.EpollEvent
		n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, epoll, uintptr(unsafe.Pointer(&ready)), 1, 0, 0, 0)
		slept = errno == 0 && n == 0
		return !slept
	})
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("waiting for events: %w", err)
	}
	if err == nil && !slept {
		time.Sleep(shortestWait - time.Since(w.woke))
	}
	w.woke = time.Now()
	return nil
}

// waitDirectly cannot spin, as a perf buffer is readable only once each time that it fills up.
func (w *waiter) waitDirectly() error {
	var ready [1]unix.EpollEvent
	if _, err := unix.EpollWait(w.epoll, ready[:], -1); err != nil && !errors.Is(err, unix.EINTR) {
		return fmt.Errorf("waiting for events: %w", err)
	}
	return nil
}

func (w *waiter) close() error {
	err := w.file.Close()
	if errors.Is(err, os.ErrClosed) {
		return nil
	}
	return errors.Join(err, unix.Close(w.timer))
}

// readNow reads from a descriptor that never blocks, unseen by the runtime.
func readNow(fd int, p []byte) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall(unix.SYS_READ, uintptr(fd), uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)))
	return int(n), errno
}
