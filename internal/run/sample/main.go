package sample

import (
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// Main is the sample program. It runs on the main thread, so that traces show its name and process id.
func Main(mode string, args []string) int {
	calls := int64(1)
	if len(args) > 0 {
		calls, _ = strconv.ParseInt(args[0], 10, 64)
	}
	// These only make traces easier to read.
	var one unix.CPUSet
	one.Set(CPU())
	_ = unix.SchedSetaffinity(0, &one)
	_ = os.WriteFile("/proc/self/comm", []byte(verb), 0)
	// A collection would walk the stack, and find a return probe's trampoline there.
	debug.SetGCPercent(-1)
	hello := &[]byte("hello\x00")[0]
	switch mode {
	case Greet:
		callGreet(calls, hello)
	case Stepped:
		callStepped(calls, hello)
	case "time":
		fmt.Printf("%-8s %6d ns a call\n", Greet, fastest(callGreet, calls, hello))
		fmt.Printf("%-8s %6d ns a call\n", Stepped, fastest(callStepped, calls, hello))
	case Whence:
		fmt.Printf("whence will return to %#x\n", callWhence())
	case "grow":
		fmt.Println("came back from a depth of", grow(1000))
	case "nest":
		outer(hello)
	case "repeat":
		fmt.Println("repeating")
		go exitAtEndOfInput()
		for range time.Tick(20 * time.Millisecond) {
			outer(hello)
		}
	case Nap:
		if err := napOnRequest(args); err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
	case "wait":
		fmt.Println("waiting")
		_, _ = io.Copy(io.Discard, os.Stdin)
	default:
		return 2
	}
	return 0
}

func exitAtEndOfInput() {
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

// fastest takes the best of a few batches, as the others were disturbed.
func fastest(call func(int64, *byte), calls int64, s *byte) int64 {
	const batches = 5
	best, each := time.Hour, max(calls/batches, 1)
	for range batches {
		start := time.Now()
		call(each, s)
		best = min(best, time.Since(start))
	}
	return best.Nanoseconds() / each
}

//go:noinline
func grow(depth int) int {
	if depth == 0 {
		return 0
	}
	return grow(depth-1) + 1
}

//go:noinline
func outer(s *byte) { inner(s) }

//go:noinline
func inner(s *byte) { callGreet(1, s) }
