// Package quitkey notices a press of q on a terminal.
//
// It makes q one more character that ends a line, so that a read returns at once. Nothing else about the terminal
// changes. A helper process takes that back, so it is undone even if this process is killed.
package quitkey

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/self"
)

const (
	key = 'q'
	// pollMS is how soon a job that is brought to the foreground gets the key.
	pollMS = 100
	// terminalFD is where the helper has the terminal.
	terminalFD = 3
)

// Watch calls pressed if q is typed on a terminal while this process is in its foreground. It takes all that is typed
// until stop is called. If the file is no such terminal, or the helper cannot be started, it does nothing.
func Watch(terminal *os.File, pressed func()) (stop func()) {
	fd := int(terminal.Fd())
	modes, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	if err != nil {
		return func() {}
	}
	restorer := self.Command(self.TerminalRestorer, strconv.Itoa(int(modes.Cc[unix.VEOL])))
	restorer.ExtraFiles = []*os.File{terminal}
	// In a session of its own it gets no Ctrl-C, and may change the terminal whoever is in the foreground.
	restorer.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	lifeline, err := restorer.StdinPipe()
	if err != nil || restorer.Start() != nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if await(ctx, fd) {
			pressed()
		}
	}()
	return func() {
		cancel()
		<-done
		lifeline.Close()
		_ = restorer.Wait() // if it failed, so would we
	}
}

// await reports false if ctx ends or the terminal hangs up first.
func await(ctx context.Context, fd int) bool {
	typed := make([]byte, 256)
	for ctx.Err() == nil {
		// A background job that touches its terminal is stopped, so it only waits.
		var watched []unix.PollFd
		if inForeground(fd) {
			setEndOfLine(fd, key) // again, as a shell resets the terminal when a job is suspended
			watched = []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
		}
		ready, _ := unix.Poll(watched, pollMS) // a signal only ends the wait early
		switch {
		case ready <= 0 || !inForeground(fd):
			continue
		case watched[0].Revents != unix.POLLIN:
			return false
		}
		// Ctrl-C throws away what was typed, after which a read would wait.
		if waiting, _ := unix.IoctlGetInt(fd, unix.TIOCINQ); waiting == 0 {
			_ = unix.IoctlSetInt(fd, unix.TCFLSH, unix.TCIFLUSH) // Ctrl-D, which would keep the terminal ready
			continue
		}
		n, _ := unix.Read(fd, typed)
		if n > 0 && bytes.IndexByte(typed[:n], key) >= 0 {
			return true
		}
	}
	return false
}

func inForeground(fd int) bool {
	group, err := unix.IoctlGetUint32(fd, unix.TIOCGPGRP)
	return err == nil && int(group) == unix.Getpgrp()
}

// setEndOfLine leaves the other modes as they are now, which may be a shell's.
func setEndOfLine(fd int, character byte) {
	modes, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	if err != nil || modes.Cc[unix.VEOL] == character {
		return
	}
	modes.Cc[unix.VEOL] = character
	_ = unix.IoctlSetTermios(fd, unix.TCSETS, modes) // Ctrl-C works all the same
}

// RestorerMain is the helper. It waits for its stdin to close, and then puts back the character that it was given.
func RestorerMain(args []string) (status int) {
	signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	if len(args) != 1 {
		return 2
	}
	character, err := strconv.ParseUint(args[0], 10, 8)
	if err != nil {
		return 2
	}
	_, _ = io.Copy(io.Discard, os.Stdin) // an error ends the wait as well
	setEndOfLine(terminalFD, byte(character))
	return 0
}
