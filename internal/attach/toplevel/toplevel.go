// Package toplevel borrows the tracer of tracefs's top level, for what older kernels do not offer in an instance.
//
// Everyone shares the top level, and a change of tracer empties its buffer. So it is lent only while it is as it
// was at boot, and a helper process puts it back so, even if the borrower is killed.
package toplevel

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/self"
	"github.com/uprobe/uprobe/tracefs"
)

// CheckIdle says in what way someone is using the top level, or returns nil.
func CheckIdle(tfs *tracefs.FS) error {
	atBoot := []struct{ file, content string }{
		{"current_tracer", "nop"}, {"tracing_on", "1"}, {"set_event", ""},
		{"set_ftrace_filter", ""}, {"set_ftrace_notrace", ""}, {"set_ftrace_pid", "no pid"},
		{"set_graph_function", ""}, {"set_graph_notrace", ""}, {"trace", ""},
	}
	for _, want := range atBoot {
		content, err := firstSetting(tfs.Instance("").Path(want.file))
		if err != nil {
			return err
		}
		if content != want.content {
			return fmt.Errorf("the top level is in use, as its file %s shows", want.file)
		}
	}
	return nil
}

// firstSetting returns a file's first line that is no comment.
func firstSetting(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	for lines.Scan() {
		if !strings.HasPrefix(lines.Text(), "#") {
			return lines.Text(), nil
		}
	}
	return "", lines.Err()
}

// Restoration returns the changes that end a loan. The tracer goes first: without its filters it would take everything.
func Restoration(tfs *tracefs.FS) []tracefs.Change {
	top := tfs.Instance("")
	return []tracefs.Change{top.SetTracer("nop"), top.SetTracerFunctions(), top.SetTracerThreads(), top.Clear()}
}

// Loan is the right to set the top level's tracer, with its functions and threads.
type Loan struct {
	restorer *exec.Cmd
	// lifeline is never written; the restorer sees it close.
	lifeline io.Closer
}

// Borrow takes the top level if it is idle. The caller returns it.
func Borrow(tfs *tracefs.FS) (*Loan, error) {
	lock, err := os.Open(tfs.Instance("").Path("current_tracer"))
	if err != nil {
		return nil, err
	}
	defer lock.Close() // the restorer's copy keeps the lock
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return nil, fmt.Errorf("another uprobe has the top level's tracer: %w", err)
	}
	if err := CheckIdle(tfs); err != nil {
		return nil, err
	}
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	restorer := self.Command(self.TracerRestorer, tfs.Dir())
	restorer.ExtraFiles = []*os.File{lock}
	// It must not hold our output open, and there may be no /dev/null.
	restorer.Stdin, restorer.Stdout, restorer.Stderr = theirs, theirs, theirs
	restorer.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of reach of signals to our group
	if err := restorer.Start(); err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	return &Loan{restorer, ours}, nil
}

// Return has the changes of [Restoration] made, and waits for that.
func (l *Loan) Return() error {
	l.lifeline.Close()
	if err := l.restorer.Wait(); err != nil {
		return fmt.Errorf("cannot restore the top level (%w); write nop to its current_tracer, then empty set_ftrace_filter and set_ftrace_pid", err)
	}
	return nil
}

// RestorerMain waits until its parent returns the loan or dies. Its argument is tracefs's folder.
func RestorerMain(args []string) int {
	signal.Ignore(os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	if len(args) != 1 {
		return 2
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	for _, change := range Restoration(tracefs.At(args[0])) {
		if change.Apply() != nil {
			return 1
		}
	}
	return 0
}
