// Package priority favours the goroutines that must empty the kernel's buffers before those overflow.
package priority

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// Take has the kernel run this goroutine promptly on a busy machine. Its thread ends when it does.
func Take() {
	// From Linux 6.12 on, a waking thread takes the CPU at once only from one that has a longer time slice.
	const niceness, timeSlice = -20, 100 * time.Microsecond
	runtime.LockOSThread()
	urgent := unix.SchedAttr{Nice: niceness, Runtime: uint64(timeSlice)}
	_ = unix.SchedSetAttr(0, &urgent, 0) // without it, more may be lost, and is counted
}
