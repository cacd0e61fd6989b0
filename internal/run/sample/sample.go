// Package sample is a built-in program to probe: a private copy of this very executable, in memory.
//
// Started as "COPY sample MODE [N]", it calls small assembly functions that follow the C calling convention:
//
//	greet N    calls greet(n, "hello") for n from 1 to N; the kernel emulates its first instruction
//	stepped N  the same for stepped, whose first instruction the kernel must single-step
//	time N     calls both N times and prints what a call of each took
//	whence     prints the return address that the function whence finds
//	grow       recurses in Go until its stack has to grow
//	nest       calls greet through the Go functions outer and inner
//	repeat     prints a line, and does that every few milliseconds until its input ends
//	nap [FILE] for each line of its input, calls nap, which sleeps in a system call; it writes to FILE before and after
//	wait       prints a line and waits for its input to end
//
// [NewLoop] makes a far smaller program, for timing the probes themselves.
package sample

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/self"
	"github.com/uprobe/uprobe/internal/probe/target"
)

// The functions to probe.
const (
	Greet   = "greet"
	Stepped = "stepped"
	Whence  = "whence"
	Nap     = "nap"
	Grow    = "*/sample.grow"
)

const verb = self.SampleVerb

// Program is a copy that no other process runs, so probes on it disturb no one. It needs no disk.
type Program struct {
	memory *os.File
	sets   []*target.Set
}

// New makes a copy. The caller closes it.
func New() (*Program, error) {
	if !self.CanStartHelpers() {
		return nil, self.ErrNoHelpers
	}
	own, err := os.Open("/proc/self/exe")
	if err != nil {
		return nil, err
	}
	defer own.Close()
	return inMemory(own)
}

func inMemory(executable io.Reader) (*Program, error) {
	if !Supported {
		return nil, fmt.Errorf("the built-in sample program exists for amd64 and arm64, not for %s", runtime.GOARCH)
	}
	fd, err := unix.MemfdCreate(verb, unix.MFD_CLOEXEC|unix.MFD_EXEC)
	if errors.Is(err, unix.EINVAL) { // a kernel on which all such files are executable
		fd, err = unix.MemfdCreate(verb, unix.MFD_CLOEXEC)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot make an executable file in memory: %w", err)
	}
	p := &Program{memory: os.NewFile(uintptr(fd), verb)}
	if _, err := io.Copy(p.memory, executable); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Path names the copy to any process, for as long as it is open.
func (p *Program) Path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), p.memory.Fd()) }

// Command returns the words that run the copy in a mode.
func (p *Program) Command(args ...string) []string { return append([]string{p.Path(), verb}, args...) }

// Site returns the start of one of its functions.
func (p *Program) Site(function string) (*target.Site, error) {
	set, err := target.Resolve([]string{p.Path(), function}, target.Options{NoInlines: true})
	if err != nil {
		return nil, err
	}
	p.sets = append(p.sets, set)
	return &set.Sites[0], nil
}

// Close frees the copy.
func (p *Program) Close() {
	for _, set := range p.sets {
		set.Close()
	}
	p.memory.Close()
}

// CPU returns the one CPU on which the program runs.
func CPU() int {
	var allowed unix.CPUSet
	_ = unix.SchedGetaffinity(0, &allowed) // on failure none is set, and 0 will do
	for cpu := range len(allowed) * 64 {
		if allowed.IsSet(cpu) {
			return cpu
		}
	}
	return 0
}
