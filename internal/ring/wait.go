package ring

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// shortestWait keeps a buffer that is always readable, as on kernels whose poll
// ignores buffer_percent, from making the reader spin.
const shortestWait = time.Millisecond

// A waiter sleeps until a buffer fills up, time passes or a context ends.
//
// It sleeps in the runtime's poller, on an epoll set of the buffers. Blocking
// in poll(2) would keep the runtime's monitor thread busy for 10 ms each time,
// which is most of what an idle trace would cost.
type waiter struct {
	fd   int
	file *os.File
	conn syscall.RawConn
	woke time.Time
}

func newWaiter() (*waiter, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	w := &waiter{fd: fd, file: os.NewFile(uintptr(fd), "event buffers")}
	if w.conn, err = w.file.SyscallConn(); err != nil {
		return nil, errors.Join(err, w.close())
	}
	return w, nil
}

// wakeWhenDone ends a wait when ctx ends, until stop is called.
func (w *waiter) wakeWhenDone(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() {
		_ = w.file.SetReadDeadline(time.Now()) // fails only once closed
	})
}

func (w *waiter) wait(ctx context.Context, lanes []*lane, limit time.Duration) error {
	for _, l := range lanes {
		if fd := l.source.pollFD(); fd >= 0 && !l.polled {
			if err := unix.EpollCtl(w.fd, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN}); err != nil {
				return fmt.Errorf("watching an event buffer: %w", err)
			}
			l.polled = true
		}
	}
	if err := w.file.SetReadDeadline(time.Now().Add(limit)); err != nil || ctx.Err() != nil {
		return err
	}
	time.Sleep(shortestWait - time.Since(w.woke))
	slept := false
	err := w.conn.Read(func(fd uintptr) bool {
		if slept {
			return true
		}
		slept = true
		// Asking also makes the kernel arm the buffers that woke us last time.
		var ready [1]unix.EpollEvent
		n, _ := unix.EpollWait(int(fd), ready[:], 0)
		return n > 0
	})
	w.woke = time.Now()
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("waiting for events: %w", err)
	}
	return nil
}

func (w *waiter) close() error {
	if err := w.file.Close(); !errors.Is(err, os.ErrClosed) {
		return err
	}
	return nil
}
