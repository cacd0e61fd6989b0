package perfevent

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/uprobe/uprobe/internal/linux/kernelclock"
)

// kernelBits orders flags as C does its bit fields: from the top, where the
// machine is big-endian.
func kernelBits(flags uint64) uint64 {
	if binary.NativeEndian.Uint16([]byte{0, 1}) == 1 {
		return bits.Reverse64(flags)
	}
	return flags
}

// OnlineCPUs lists the CPUs that are running.
func OnlineCPUs() ([]int, error) { return readCPUs("online") }

// PossibleCPUs lists every CPU that can ever run a task: those that are present,
// whether or not they are online, and those that could yet be plugged in.
func PossibleCPUs() (present, absent []int, err error) {
	if present, err = readCPUs("present"); err != nil {
		return nil, nil, err
	}
	possible, err := readCPUs("possible")
	return present, slices.DeleteFunc(possible, func(cpu int) bool { return slices.Contains(present, cpu) }), err
}

func readCPUs(state string) ([]int, error) {
	list, err := os.ReadFile("/sys/devices/system/cpu/" + state)
	if err != nil {
		return nil, fmt.Errorf("listing CPUs: %w", err)
	}
	return parseCPUs(strings.TrimSpace(string(list)))
}

// parseCPUs reads a list such as "0-3,8".
func parseCPUs(list string) ([]int, error) {
	var cpus []int
	for span := range strings.SplitSeq(list, ",") {
		from, to, ranged := strings.Cut(span, "-")
		if !ranged {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 16)
		last, lastErr := strconv.ParseUint(to, 10, 16)
		if firstErr != nil || lastErr != nil || last < first {
			return nil, fmt.Errorf("%q is not a list of CPUs", list)
		}
		for cpu := first; cpu <= last; cpu++ {
			cpus = append(cpus, int(cpu))
		}
	}
	return cpus, nil
}

// A Clock tells the time as the kernel stamps records: CLOCK_MONOTONIC, without
// the offset of any time namespace that we are in.
type Clock struct {
	base time.Time
	at   uint64
}

// NewClock returns a Clock that needs no system call to be read.
func NewClock() Clock {
	// The two readings must be of one instant, so repeat them if preempted.
	for attempt := 0; ; attempt++ {
		before := time.Now()
		now := kernelclock.Monotonic()
		after := time.Now()
		if after.Sub(before) < 20*time.Microsecond || attempt == 10 {
			// Erring late keeps all that has happened in the past.
			return Clock{base: before, at: uint64(now)}
		}
	}
}

// Now returns the time in nanoseconds.
func (c Clock) Now() uint64 { return c.at + uint64(time.Since(c.base)) }
