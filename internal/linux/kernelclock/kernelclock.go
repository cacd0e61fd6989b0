// Package kernelclock tells the time as the kernel stamps it on trace records, perf samples and BPF values.
// Those stamps ignore time namespaces, while clock_gettime(2) adds the namespace's offset.
package kernelclock

import (
	"fmt"
	"math"
	"os"
	"strings"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// offsets has our time namespace's offset for each clock, by name. They cannot change once it has a process.
var offsets = sync.OnceValue(func() map[string]time.Duration {
	text, _ := os.ReadFile("/proc/self/timens_offsets") // absent without time namespaces
	return parseOffsets(string(text))
})

func parseOffsets(text string) map[string]time.Duration {
	parsed := map[string]time.Duration{}
	for line := range strings.Lines(text) {
		var clock string
		var seconds, nanoseconds int64
		if _, err := fmt.Sscan(line, &clock, &seconds, &nanoseconds); err == nil {
			parsed[clock] = time.Duration(seconds)*time.Second + time.Duration(nanoseconds)
		}
	}
	return parsed
}

// Monotonic returns the kernel's own CLOCK_MONOTONIC.
func Monotonic() time.Duration { return read(unix.CLOCK_MONOTONIC, offsets()["monotonic"]) }

// Boottime returns the kernel's own CLOCK_BOOTTIME.
func Boottime() time.Duration { return read(unix.CLOCK_BOOTTIME, offsets()["boottime"]) }

// WallOffset returns what to add to [Monotonic] for Unix time.
// The thread may be preempted between reading the two clocks, so the quickest of a few tries counts.
func WallOffset() (offset time.Duration) {
	const tries = 3
	quickest := time.Duration(math.MaxInt64)
	for range tries {
		before, wall, after := Monotonic(), read(unix.CLOCK_REALTIME, 0), Monotonic()
		if after-before < quickest {
			quickest, offset = after-before, wall-(before+after)/2
		}
	}
	return offset
}

// read makes a raw system call. An ordinary one would wake the runtime's monitor at each tick of an idle run.
func read(clock int32, offset time.Duration) time.Duration {
	var now unix.Timespec
	// It fails only for a clock that does not exist.
	_, _, _ = unix.RawSyscall(unix.SYS_CLOCK_GETTIME, uintptr(clock), uintptr(unsafe.Pointer(&now)), 0)
	return time.Duration(now.Nano()) - offset
}
