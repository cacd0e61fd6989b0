// Prints its own callers as the runtime sees them, and then waits for ever with them on its stack.
package main

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"
)

var nowhere *int

// The main goroutine stays on the first thread, where a debugger looks for it.
func init() { runtime.LockOSThread() }

//go:noinline
func waits() {
	callers := make([]uintptr, 100)
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		fmt.Printf("%s:%d\n", frame.Function, frame.Line)
	}
	fmt.Println("ready")
	// For a debugger that steps, there is a signal to stop at, and then something to do.
	var timeout *syscall.Timespec
	if len(os.Args) > 2 {
		timeout = new(syscall.Timespec)
		syscall.RawSyscall(syscall.SYS_TGKILL, uintptr(os.Getpid()), uintptr(syscall.Gettid()), uintptr(syscall.SIGUSR2))
	}
	for {
		syscall.RawSyscall6(syscall.SYS_PPOLL, 0, 0, uintptr(unsafe.Pointer(timeout)), 0, 0, 0)
	}
}

func inlined(depth int) { nest(depth - 1) }

//go:noinline
func nest(depth int) {
	if depth == 0 {
		waits()
	}
	inlined(depth)
}

//go:noinline
func faults() {
	defer waits()
	*nowhere = 1
}

// inC is set in a build with cgo.
var inC func()

func main() {
	switch os.Args[1] {
	case "fault":
		faults()
	case "c":
		inC()
	default:
		nest(3)
	}
}
