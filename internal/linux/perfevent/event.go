// Package perfevent is the plumbing of perf_event_open(2): opening events on a
// process's threads, and reading the buffers that they share.
package perfevent

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The flags with which an event passes to the tasks that its own task starts.
const (
	BitsInheritAll = unix.PerfBitInherit
	// BitsInheritThreads adds inherit_thread, which leaves out new processes.
	BitsInheritThreads = unix.PerfBitInherit | unix.CBitFieldMaskBit35
)

// Open opens an event whose times are CLOCK_MONOTONIC. It does not retry after
// EINTR, which is how a uprobe event says that tracefs is using it.
func Open(attr unix.PerfEventAttr, tid, cpu int) (int, error) { return open(attr, tid, cpu, 0) }

func open(attr unix.PerfEventAttr, target, cpu, flags int) (int, error) {
	attr.Size = uint32(unsafe.Sizeof(attr))
	attr.Bits |= unix.PerfBitUseClockID
	attr.Clockid = unix.CLOCK_MONOTONIC
	attr.Bits = kernelBits(attr.Bits)
	fd, err := unix.PerfEventOpen(&attr, target, cpu, -1, flags|unix.PERF_FLAG_FD_CLOEXEC)
	return fd, os.NewSyscallError("perf_event_open", err)
}

// SetFilter gives a tracepoint event a filter, in the syntax of tracefs.
func SetFilter(fd int, filter string) error {
	text, err := unix.BytePtrFromString(filter)
	if err == nil {
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd),
			unix.PERF_EVENT_IOC_SET_FILTER, uintptr(unsafe.Pointer(text)))
		if errno != 0 {
			err = errno
		}
	}
	if err != nil {
		return fmt.Errorf("the kernel refused the filter %q: %w", filter, err)
	}
	return nil
}

// Threads lists the threads of a process. The error is ESRCH if there is none.
func Threads(pid int) ([]int, error) {
	tids, err := NumberedEntries("/proc/" + strconv.Itoa(pid) + "/task")
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("process %d: %w", pid, unix.ESRCH)
	}
	return tids, err
}

// NumberedEntries lists the names in a folder of /proc that are numbers.
func NumberedEntries(path string) ([]int, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	numbers := make([]int, 0, len(names))
	for _, name := range names {
		if number, err := strconv.Atoi(name); err == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers, err
}

// EachThread calls attach once for each thread that list gives, including those
// that appear meanwhile, which may or may not have inherited what attach opens.
// Threads that exit are passed over; if all do, the error is ESRCH.
func EachThread(list func() []int, attach func(tid int) error) error {
	// A process may never stop making threads. But a thread can only have been
	// missed after this many rounds if it ends a chain of as many ancestors, each
	// of which started the next in the moment before we reached it.
	const rounds = 12
	// A thread inherits events a little before it is listed, and a listing can
	// skip threads when others exit: one quiet round proves too little.
	const quietRounds, settle = 2, 500 * time.Microsecond
	if err := checkProc(); err != nil {
		return err
	}
	seen := map[int]bool{}
	attached, quiet := 0, 0
	for round := 0; round < rounds && quiet < quietRounds; round++ {
		if quiet > 0 {
			time.Sleep(settle)
		}
		quiet++
		for _, tid := range list() {
			if seen[tid] {
				continue
			}
			seen[tid], quiet = true, 0
			if err := attach(tid); err == nil {
				attached++
			} else if !errors.Is(err, unix.ESRCH) {
				return err
			}
		}
	}
	if attached == 0 {
		return unix.ESRCH
	}
	return nil
}

// checkProc refuses a /proc whose numbers are not those that perf takes.
func checkProc() error {
	status, err := os.ReadFile("/proc/self/status")
	_, ids, _ := strings.Cut(string(status), "\nNSpid:")
	ids, _, _ = strings.Cut(ids, "\n")
	if err != nil || len(strings.Fields(ids)) > 1 {
		return errors.New("/proc does not belong to this PID namespace, " +
			"so it cannot list a process's threads; mount a new one")
	}
	return nil
}
