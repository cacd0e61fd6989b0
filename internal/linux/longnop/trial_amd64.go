package longnop

import (
	"encoding/binary"
	"errors"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/linux/procs"
)

// keepsRedZone runs the nop, and reports whether a word below the stack pointer outlasted that.
func keepsRedZone() bool

func nopAddress() uint64

// TrialMain probes a nop in this process alone, and returns 0 if all goes well.
func TrialMain([]string) int {
	// The first hit is a trap, and the later ones go through the trampoline.
	const rounds = 3
	event, err := probeOwnNop()
	if err != nil {
		return 1
	}
	for range rounds {
		if !keepsRedZone() {
			return 1
		}
	}
	var hits [8]byte
	if _, err := unix.Read(event, hits[:]); err != nil || binary.NativeEndian.Uint64(hits[:]) != rounds {
		return 1
	}
	var status unix.WaitStatus
	if _, err := unix.Wait4(runInChild(), &status, 0, nil); err != nil || status != 0 {
		return 1
	}
	return 0
}

// runInChild forks. The child has no Go runtime, so nothing here may grow the stack.
//
//go:nosplit
func runInChild() (pid int) {
	child, _, errno := syscall.RawSyscall(unix.SYS_FORK, 0, 0, 0)
	if child == 0 && errno == 0 {
		keepsRedZone()
		_, _, _ = syscall.RawSyscall(unix.SYS_EXIT_GROUP, 0, 0, 0)
	}
	return int(child)
}

// probeOwnNop uses perf's own kind of uprobe, which ends with this process and leaves nothing in tracefs.
func probeOwnNop() (event int, err error) {
	number, err := os.ReadFile("/sys/bus/event_source/devices/uprobe/type")
	if err != nil {
		return -1, err
	}
	kind, err := strconv.ParseUint(strings.TrimSpace(string(number)), 10, 32)
	if err != nil {
		return -1, err
	}
	mappings, err := procs.Maps(os.Getpid())
	if err != nil {
		return -1, err
	}
	path := []byte("/proc/self/exe\x00")
	var pinned runtime.Pinner
	pinned.Pin(&path[0])
	defer pinned.Unpin()
	for _, m := range mappings {
		if address := nopAddress(); m.Start <= address && address < m.End {
			const thisThread, everyCPU = 0, -1
			attr := unix.PerfEventAttr{Type: uint32(kind)}
			attr.Ext1, attr.Ext2 = uint64(uintptr(unsafe.Pointer(&path[0]))), address-m.Start+m.Offset
			return perfevent.Open(attr, thisThread, everyCPU)
		}
	}
	return -1, errors.New("our own code is not mapped")
}
