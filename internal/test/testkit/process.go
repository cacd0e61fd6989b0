package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// patience bounds every wait. It only turns a hang into a failure, so it allows for a busy emulator.
const patience = 3 * time.Minute

// Result is how a command ended. After a signal, Status is 128 plus its number.
type Result struct {
	Stdout, Stderr string
	Status         int
}

func (r Result) String() string {
	return fmt.Sprintf("status %d\n-- stdout --\n%s-- stderr --\n%s", r.Status, r.Stdout, r.Stderr)
}

// OK fails the test unless the command succeeded.
func (r Result) OK(t testing.TB) Result {
	t.Helper()
	if r.Status != 0 {
		t.Fatalf("the command failed with %s", r)
	}
	return r
}

// A Process is a running command whose output is collected.
type Process struct {
	Pid int

	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

// Run runs any command to its end.
func Run(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	return StartCommand(t, cmd).Wait()
}

// StartCommand starts any command, collecting the streams that cmd does not
// redirect. It is stopped when the test ends.
func StartCommand(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, exited: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.stderr
	}
	cmd.WaitDelay = 5 * time.Second // a child that lives on keeps the pipes open
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	p.Pid = cmd.Process.Pid
	go func() {
		_ = cmd.Wait() // Wait reads the status from ProcessState
		close(p.exited)
	}()
	t.Cleanup(p.stop)
	return p
}

// stop asks first, so that uprobe removes its probes. Signals fail only once the process is gone.
func (p *Process) stop() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	_ = p.cmd.Process.Signal(syscall.SIGCONT)
	select {
	case <-p.exited:
	case <-time.After(20 * time.Second):
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
}

// Signal sends a signal to the process.
func (p *Process) Signal(sig os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(sig); err != nil {
		p.t.Fatalf("%s: %v\n%s", p.cmd, err, p.Stderr())
	}
}

// Stdout returns what the process has printed so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns what the process has printed on stderr so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// WaitStdout waits until stdout contains substring.
func (p *Process) WaitStdout(substring string) {
	p.t.Helper()
	p.waitFor(&p.stdout, substring)
}

// WaitStderr waits until stderr contains substring.
func (p *Process) WaitStderr(substring string) {
	p.t.Helper()
	p.waitFor(&p.stderr, substring)
}

func (p *Process) waitFor(stream *output, substring string) {
	p.t.Helper()
	deadline := time.After(patience)
	for {
		text, grown := stream.watch()
		if strings.Contains(text, substring) {
			return
		}
		select {
		case <-p.exited:
			if !strings.Contains(stream.String(), substring) {
				p.t.Fatalf("%s ended without printing %q: %s", p.cmd, substring, p.Wait())
			}
		case <-deadline:
			p.t.Fatalf("%s never printed %q:\n%s%s", p.cmd, substring, p.Stdout(), p.Stderr())
		case <-grown:
		}
	}
}

// Wait waits for the process to end.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.t.Fatalf("%s still runs after %s:\n%s%s", p.cmd, patience, p.Stdout(), p.Stderr())
	}
	status := p.cmd.ProcessState.ExitCode()
	if wait, ok := p.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && wait.Signaled() {
		status = 128 + int(wait.Signal())
	}
	return Result{Stdout: p.Stdout(), Stderr: p.Stderr(), Status: status}
}

// output may be read while the process writes to it.
type output struct {
	mu    sync.Mutex
	text  strings.Builder
	grown chan struct{} // nil unless someone waits
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.grown != nil {
		close(o.grown)
		o.grown = nil
	}
	return o.text.Write(p)
}

// watch returns the text so far, and a channel that is closed when there is more.
func (o *output) watch() (string, <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.grown == nil {
		o.grown = make(chan struct{})
	}
	return o.text.String(), o.grown
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}
