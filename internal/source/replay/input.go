package replay

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	readSize = 64 << 10
	// Text from a pipe is kept for its second pass: this much in memory, and more in a temporary file.
	maxKeptInMemory = 8 << 20
	// After Ctrl-C, whatever writes to a pipe has this long to finish.
	grace     = 2 * time.Second
	pollEvery = 100 * time.Millisecond
)

var errInterrupted = errors.New("interrupted")

// input is a file that can be read twice, even if it is a pipe.
type input struct {
	ctx      context.Context
	file     *os.File
	progress func(done, total int64)
	// size is 0 unless the file can be read again from start.
	start, size  int64
	done, passes int64
	giveUp       time.Time

	keep   bool
	kept   bytes.Buffer
	spool  *os.File
	second io.Reader
}

func newInput(ctx context.Context, file *os.File, progress func(done, total int64)) (*input, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return nil, errors.New("it is a folder")
	}
	in := &input{ctx: ctx, file: file, progress: progress, passes: 2, keep: true}
	// The files of tracefs claim to be regular and empty.
	if start, err := file.Seek(0, io.SeekCurrent); err == nil && info.Mode().IsRegular() && info.Size() > start {
		in.start, in.size, in.keep = start, info.Size()-start, false
	}
	return in, nil
}

func (in *input) onePass() { in.passes, in.keep, in.kept = 1, false, bytes.Buffer{} }

func (in *input) Read(p []byte) (n int, err error) {
	switch {
	case in.size > 0 && in.ctx.Err() != nil:
		return 0, errInterrupted
	case in.second != nil:
		n, err = in.second.Read(p)
	case in.size > 0 || in.wait():
		n, err = in.file.Read(p)
	default:
		err = io.EOF
	}
	in.done += int64(n)
	if in.progress != nil {
		in.progress(in.done, in.size*in.passes)
	}
	if in.keep && n > 0 {
		if err := in.save(p[:n]); err != nil {
			return 0, fmt.Errorf("text from a pipe is read twice, and cannot be kept: %w; save it to a file first, or set TMPDIR", err)
		}
	}
	return n, err
}

// wait reports false when a pipe should be taken to have ended.
func (in *input) wait() bool {
	for {
		if in.giveUp.IsZero() && in.ctx.Err() != nil {
			in.giveUp = time.Now().Add(grace)
		}
		if !in.giveUp.IsZero() && time.Now().After(in.giveUp) {
			return false
		}
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(in.file.Fd()), Events: unix.POLLIN}}, int(pollEvery.Milliseconds()))
		if ready > 0 || err != nil && !errors.Is(err, unix.EINTR) {
			return true
		}
	}
}

func (in *input) save(p []byte) (err error) {
	if in.spool == nil && in.kept.Len() < maxKeptInMemory {
		in.kept.Write(p)
		return nil
	}
	if in.spool == nil {
		if in.spool, err = os.CreateTemp("", "uprobe-report-"); err != nil {
			return err
		}
		if err := os.Remove(in.spool.Name()); err != nil {
			return err
		}
	}
	_, err = in.spool.Write(p)
	return err
}

func (in *input) rewind() (err error) {
	switch in.keep = false; {
	case in.size > 0:
		_, err = in.file.Seek(in.start, io.SeekStart)
	case in.spool == nil:
		in.second = &in.kept
	default:
		in.second = io.MultiReader(&in.kept, in.spool)
		_, err = in.spool.Seek(0, io.SeekStart)
	}
	return err
}

func (in *input) close() {
	if in.spool != nil {
		_ = in.spool.Close() // it has no name, so its contents go either way
	}
}
