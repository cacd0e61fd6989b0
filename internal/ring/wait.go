package ring

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// shortestWait keeps a buffer that is always readable, as on kernels whose poll
// ignores buffer_percent, from making the reader spin.
const shortestWait = time.Millisecond

// A waiter sleeps until a buffer fills up, time passes or a context ends.
type waiter struct {
	wakeFD int
	polled []unix.PollFd
	woke   time.Time
}

func newWaiter() (*waiter, error) {
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("creating an eventfd: %w", err)
	}
	return &waiter{wakeFD: fd}, nil
}

// wakeWhenDone makes waits return at once after ctx ends, until release is called.
func (w *waiter) wakeWhenDone(ctx context.Context) (release func()) {
	written := make(chan struct{})
	// If either call fails, a wait merely lasts its full time or ends early.
	stop := context.AfterFunc(ctx, func() {
		_, _ = unix.Write(w.wakeFD, []byte{1, 0, 0, 0, 0, 0, 0, 1})
		close(written)
	})
	return func() {
		if !stop() {
			<-written
			_, _ = unix.Read(w.wakeFD, make([]byte, 8))
		}
	}
}

func (w *waiter) wait(lanes []*lane, limit time.Duration) error {
	if early := shortestWait - time.Since(w.woke); early > 0 {
		time.Sleep(early)
		limit -= early
	}
	w.polled = append(w.polled[:0], unix.PollFd{Fd: int32(w.wakeFD), Events: unix.POLLIN})
	for _, l := range lanes {
		if fd := l.source.pollFD(); fd >= 0 {
			w.polled = append(w.polled, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
		}
	}
	timeout := unix.NsecToTimespec(int64(max(limit, 0)))
	_, err := unix.Ppoll(w.polled, &timeout, nil)
	w.woke = time.Now()
	if err != nil && !errors.Is(err, unix.EINTR) {
		return fmt.Errorf("waiting for events: %w", err)
	}
	return nil
}

func (w *waiter) close() error { return closeFD(&w.wakeFD) }

// closeFD closes a descriptor at most once.
func closeFD(fd *int) error {
	if *fd < 0 {
		return nil
	}
	err := unix.Close(*fd)
	*fd = -1
	return err
}
