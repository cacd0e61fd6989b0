// Package launch starts a command in two halves, so that tracing can be set up
// for its process before its first instruction runs.
package launch

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/self"
)

// request is what the parent asks of the waiting process: to mark or to run.
type request struct {
	// Marker is a trace_marker file to write to.
	Marker string
	// User is who to run the command as, or nil for no change.
	User *User
	// Signals is the state that the command would have started with, had it been run in our place.
	Signals signalState
}

// Command is a process that waits to become the command.
type Command struct {
	process *exec.Cmd
	// control carries requests one way and error texts the other. It closes when the command starts.
	control *os.File
	user    *User
	exited  chan struct{}
}

// Find returns the path of the program that a shell would run for name.
func Find(name string) (string, error) {
	path, err := exec.LookPath(name)
	var lookup *exec.Error
	if errors.As(err, &lookup) && !errors.Is(err, exec.ErrDot) {
		return "", fmt.Errorf("cannot run %s: %w", name, lookup.Err)
	}
	return path, nil
}

// Hold creates the process for argv, which shares our stdin and stderr, and keeps it waiting.
func Hold(argv []string, user *User, stdout *os.File) (*Command, error) {
	path, err := Find(argv[0])
	if err != nil {
		return nil, err
	}
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot prepare to run %s: %w", argv[0], err)
	}
	unix.CloseOnExec(ends[0])
	// Their end is inherited under its own number, so that descriptors meant for the command keep theirs.
	defer unix.Close(ends[1])
	environment, displaced := launcherEnvironment()
	c := &Command{
		process: self.Command(self.Launcher, append([]string{fmt.Sprint(ends[1]), displaced, path}, argv...)...),
		control: os.NewFile(uintptr(ends[0]), "launcher"),
		user:    user,
		exited:  make(chan struct{}),
	}
	c.process.Env = environment
	c.process.Stdin, c.process.Stdout, c.process.Stderr = os.Stdin, stdout, os.Stderr
	if err := c.process.Start(); err != nil {
		c.control.Close()
		return nil, fmt.Errorf("cannot prepare to run %s: %w", argv[0], err)
	}
	go func() {
		_ = c.process.Wait() // Status has the outcome
		close(c.exited)
	}()
	return c, nil
}

// Pid returns the id of the process, which the command keeps.
func (c *Command) Pid() int { return c.process.Process.Pid }

// Mark makes the process write to a trace_marker file, whose record then reveals its id outside our PID namespace.
func (c *Command) Mark(markerFile string) error { return c.ask(request{Marker: markerFile}) }

// Release starts the command.
func (c *Command) Release() error {
	defer c.control.Close()
	if err := c.ask(request{User: c.user, Signals: startingSignals}); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func (c *Command) ask(r request) error {
	if err := json.NewEncoder(c.control).Encode(r); err != nil {
		return errors.New("the process that was to run the command has died")
	}
	var failure string
	if err := json.NewDecoder(c.control).Decode(&failure); err != nil || failure == "" {
		return err
	}
	return errors.New(failure)
}

// Abandon ends a process that was never released. It does nothing to one that was.
func (c *Command) Abandon() {
	if c.control.Close() == nil {
		<-c.exited
	}
}

// Exited is closed when the process has ended.
func (c *Command) Exited() <-chan struct{} { return c.exited }

// Signal returns the signal that killed the process, or 0 if it is running or has exited.
func (c *Command) Signal() syscall.Signal {
	select {
	case <-c.exited:
	default:
		return 0
	}
	if status, ok := c.process.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return status.Signal()
	}
	return 0
}

// Status waits for the process and returns its status as a shell would.
func (c *Command) Status() int {
	<-c.exited
	if signal := c.Signal(); signal != 0 {
		return 128 + int(signal)
	}
	return c.process.ProcessState.ExitCode()
}
