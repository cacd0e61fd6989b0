// Package frames checks whether a call's frame is still on the stack of a live thread. It never stops the thread.
package frames

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/procs"
)

// A Frame is that of a call, as it was at the entry.
type Frame struct {
	// Pid and Tid are in our PID namespace, or 0 if unknown.
	Pid, Tid int
	// Goroutine is the address of the runtime's g, or 0 outside Go.
	Goroutine uint64
	// Entered is the time of the entry, and OpenAt the latest at which the call is known not to have returned.
	Entered, OpenAt uint64
	// Position is the stack pointer; in Go, less the top of the stack.
	Position uint64
	// ReturnAddress is 0 if it is unknown. Then only the thread's death can be seen.
	ReturnAddress uint64
	// Trampoline says that a kernel return probe may have replaced the return address.
	Trampoline bool
	WordSize   int
}

// State is what a look at a frame found.
type State uint8

const (
	// Unknown means that the thread cannot be read, or that what it holds proves nothing.
	Unknown State = iota
	// Present means that the return address is in its place, and the stack pointer is not above it.
	Present
	// Gone means that the thread has died, or that its stack has gone on without the frame.
	Gone
	// Exiting means that the thread has given up its memory, and has yet to die. That can take long.
	Exiting
)

const (
	pageSize = 4096
	// addressMask drops the signature that arm64 can keep above a saved return address.
	addressMask = 1<<48 - 1
	// searchedBytes is how far below its position a frame is searched for a saved link register.
	searchedBytes = 2048
)

// These are the places, in words, of stack.hi, m and sched.sp in the Go runtime's g, whose assembly relies on them.
const (
	gStackTop = 1
	gThread   = 6
	gSavedSP  = 7
)

// callsPush says that a call instruction leaves the return address on the stack, and not in a register.
const callsPush = runtime.GOARCH == "amd64" || runtime.GOARCH == "386"

// state finds out whether the frame is still there. runningSP gives the stack pointer of a thread that runs, or 0.
func (f Frame) state(runningSP func() uint64) State {
	state, err := f.look(runningSP)
	if errors.Is(err, unix.ESRCH) && procs.Running(f.task()) {
		return Exiting
	}
	// A thread that has died has no memory, and a stack that has been unmapped has no frames.
	if errors.Is(err, unix.ESRCH) || errors.Is(err, unix.EFAULT) && f.ReturnAddress != 0 {
		return Gone
	}
	return state
}

func (f Frame) look(runningSP func() uint64) (State, error) {
	if f.task() == 0 {
		return Unknown, nil
	}
	if f.ReturnAddress == 0 {
		_, err := f.read(f.Position, 1)
		return Unknown, err
	}
	position, sp, err := f.locate()
	if err != nil {
		return Unknown, err
	}
	isRunningThread := sp == 0 && f.Goroutine == 0
	if isRunningThread {
		sp = runningSP()
	}
	if sp > position {
		return Gone, nil
	}
	state, err := f.findReturnAddress(position, sp)
	if state == Present && isRunningThread && sp == 0 {
		return Unknown, nil
	}
	return state, err
}

func (f Frame) findReturnAddress(position, sp uint64) (State, error) {
	if !callsPush {
		return f.search(position, sp)
	}
	slot, err := f.read(position, 1)
	switch {
	case err != nil:
		return Unknown, err
	case slot[0] == f.ReturnAddress, f.Trampoline && slot[0] != 0 && slot[0]%pageSize == 0:
		return Present, nil
	}
	return Gone, nil
}

// task returns an id by which to read the call's memory. A goroutine outlives the thread on which it was.
func (f Frame) task() int {
	if f.Goroutine != 0 && f.Pid != 0 {
		return f.Pid
	}
	return f.Tid
}

// locate returns the frame's address, and the stack pointer, which is 0 while the thread runs.
func (f Frame) locate() (position, sp uint64, err error) {
	if f.Goroutine == 0 {
		sp, err = blockedSP(f.Tid)
		return f.Position, sp, err
	}
	g, err := f.read(f.Goroutine, gSavedSP+1)
	if err != nil {
		return 0, 0, err
	}
	position = g[gStackTop] + f.Position
	if f.WordSize == 4 {
		position = uint64(uint32(position))
	}
	if g[gThread] == 0 {
		sp = g[gSavedSP]
	}
	return position, sp, nil
}

// blockedSP returns the stack pointer of a thread that waits in the kernel, or 0 if it runs.
func blockedSP(tid int) (uint64, error) {
	line, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/syscall", tid))
	if errors.Is(err, fs.ErrNotExist) { // reading its memory will tell whether the thread is there at all
		return 0, nil
	}
	// The line is "running", or ends with the stack pointer and the instruction pointer.
	words := strings.Fields(string(line))
	if err != nil || len(words) < 2 {
		return 0, err
	}
	return strconv.ParseUint(words[len(words)-2], 0, 64)
}

// search looks for the link register, which a function saves wherever it likes in its frame, and a leaf not at all.
func (f Frame) search(position, sp uint64) (State, error) {
	lowest := max(sp, position-min(position, searchedBytes))
	words, _ := f.read(lowest, int(position-lowest)/f.WordSize)
	if slices.ContainsFunc(words, func(word uint64) bool { return (word^f.ReturnAddress)&addressMask == 0 }) {
		return Present, nil
	}
	// Only the thread's death could be told from here.
	if _, err := f.read(position, 1); errors.Is(err, unix.ESRCH) {
		return Unknown, err
	}
	return Unknown, nil
}

// read returns words of the thread's memory.
func (f Frame) read(address uint64, count int) ([]uint64, error) {
	if count == 0 {
		return nil, nil
	}
	data := make([]byte, count*f.WordSize)
	local := unix.Iovec{Base: &data[0]}
	local.SetLen(len(data))
	remote := unix.RemoteIovec{Base: uintptr(address), Len: len(data)}
	if _, err := unix.ProcessVMReadv(f.task(), []unix.Iovec{local}, []unix.RemoteIovec{remote}, 0); err != nil {
		return nil, err
	}
	words := make([]uint64, count)
	for i := range words {
		if f.WordSize == 4 {
			words[i] = uint64(binary.NativeEndian.Uint32(data[4*i:]))
		} else {
			words[i] = binary.NativeEndian.Uint64(data[8*i:])
		}
	}
	return words, nil
}
