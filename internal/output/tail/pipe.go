// Package tail shows the kernel's trace text with names for addresses.
package tail

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"golang.org/x/sys/unix"
)

// Pipe reads a trace_pipe until a context ends. Unlike a plain read, it outlasts tracing being switched off.
type Pipe struct {
	done <-chan struct{}
	fd   int
}

// OpenPipe opens the trace_pipe at path.
func OpenPipe(ctx context.Context, path string) (*Pipe, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.EBUSY) {
		return nil, fmt.Errorf("another program is reading %s; stop it, or use --snapshot", path)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return &Pipe{ctx.Done(), fd}, nil
}

func (p *Pipe) Read(buf []byte) (int, error) {
	const pollMilliseconds = 50
	for {
		select {
		case <-p.done:
			return 0, io.EOF
		default:
		}
		n, err := unix.Read(p.fd, buf)
		if n > 0 {
			return n, nil
		}
		if err != nil && !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR) {
			return 0, fmt.Errorf("cannot read trace_pipe: %w", err)
		}
		// Sleeping rather than polling the file spares the traced program a wake-up at every hit.
		_, _ = unix.Poll(nil, pollMilliseconds)
	}
}

// Close lets others read the pipe.
func (p *Pipe) Close() error { return unix.Close(p.fd) }
