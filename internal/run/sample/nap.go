package sample

import (
	"bufio"
	"fmt"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	napLength = 20 * time.Millisecond
	noMarker  = -1
)

// napOnRequest naps once for each line of input. It prints a line whenever it has nothing left to do.
func napOnRequest(args []string) error {
	marker := noMarker
	if len(args) > 0 {
		file, err := os.OpenFile(args[0], os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return err
		}
		defer file.Close()
		marker = int(file.Fd())
	}
	// Go would take the sleep for a long computation, and interrupt it with this signal.
	var preemption unix.Sigset_t
	preemption.Val[0] = 1 << (unix.SIGURG - 1)
	if err := unix.PthreadSigmask(unix.SIG_BLOCK, &preemption, nil); err != nil {
		return err
	}
	length := unix.NsecToTimespec(napLength.Nanoseconds())
	fmt.Println("waiting")
	for requests := bufio.NewScanner(os.Stdin); requests.Scan(); {
		if errno := napBetweenMarks(marker, &length); errno != 0 {
			return fmt.Errorf("cannot write to %s: %w", args[0], errno)
		}
		fmt.Println("napped")
	}
	return nil
}

// napBetweenMarks has no stack check, at which Go would yield and add its scheduler's system calls to the trace.
//
//go:nosplit
func napBetweenMarks(marker int, length *unix.Timespec) syscall.Errno {
	if errno := mark(marker, "before\n"); errno != 0 {
		return errno
	}
	callNap(length)
	return mark(marker, "after\n")
}

//go:nosplit
func mark(marker int, line string) syscall.Errno {
	if marker == noMarker {
		return 0
	}
	_, _, errno := syscall.RawSyscall(unix.SYS_WRITE, uintptr(marker), uintptr(unsafe.Pointer(unsafe.StringData(line))), uintptr(len(line)))
	return errno
}
