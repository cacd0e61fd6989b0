// Package bpfsys makes bpf(2) calls. Its structs mirror include/uapi/linux/bpf.h
// with explicit padding, so that they have one layout on every architecture.
// Errors are bare errno values.
package bpfsys

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/cpu"
	"golang.org/x/sys/unix"
)

// ENOTSUPP is an errno internal to the kernel that bpf(2) lets out.
const ENOTSUPP = unix.Errno(524)

// NameLength is how many bytes of an object's name the kernel keeps.
const NameLength = unix.BPF_OBJ_NAME_LEN - 1

// pointer is a 64-bit field that the garbage collector can follow, whatever the word size.
type pointer [8 / unsafe.Sizeof(uintptr(0))]unsafe.Pointer

func pointerTo[T any](items []T) (p pointer) {
	if len(items) == 0 {
		return p
	}
	low := 0
	if cpu.IsBigEndian {
		low = len(p) - 1
	}
	p[low] = unsafe.Pointer(&items[0])
	return p
}

func cString(s string) (pointer, error) {
	b, err := unix.ByteSliceFromString(s)
	return pointerTo(b), err
}

func objectName(s string) (name [unix.BPF_OBJ_NAME_LEN]byte) {
	copy(name[:NameLength], s)
	return name
}

// Call makes one bpf(2) call and returns its result, which for many commands is a descriptor.
func Call[Attr any](command int, attr *Attr) (int, error) {
	result, _, errno := unix.Syscall(unix.SYS_BPF, uintptr(command), uintptr(unsafe.Pointer(attr)), unsafe.Sizeof(*attr))
	if errno != 0 {
		return -1, errno
	}
	return int(result), nil
}

// callCharged is Call for commands that allocate. Kernels before 5.11 charge that
// memory to RLIMIT_MEMLOCK and answer EPERM, even to root, once it is spent.
func callCharged[Attr any](command int, attr *Attr) (int, error) {
	fd, err := Call(command, attr)
	if errors.Is(err, unix.EPERM) && raiseMemlock() {
		return Call(command, attr)
	}
	return fd, err
}

func raiseMemlock() (raised bool) {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) != nil || limit.Cur == unix.RLIM_INFINITY {
		return false
	}
	if unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}) == nil {
		return true
	}
	return limit.Cur < limit.Max && unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: limit.Max, Max: limit.Max}) == nil
}

// Kind is one of the families of objects that have ids.
type Kind struct {
	Noun           string
	inode          string
	nextID, fdByID int
}

// The kinds of object.
var (
	Programs = Kind{"program", "anon_inode:bpf-prog", unix.BPF_PROG_GET_NEXT_ID, unix.BPF_PROG_GET_FD_BY_ID}
	Maps     = Kind{"map", "anon_inode:bpf-map", unix.BPF_MAP_GET_NEXT_ID, unix.BPF_MAP_GET_FD_BY_ID}
	Links    = Kind{"link", "anon_inode:bpf_link", unix.BPF_LINK_GET_NEXT_ID, unix.BPF_LINK_GET_FD_BY_ID}
)

type idAttr struct{ id, next, openFlags uint32 }

// NextID returns the lowest id above after, or ENOENT.
func (k Kind) NextID(after uint32) (uint32, error) {
	attr := idAttr{id: after}
	_, err := Call(k.nextID, &attr)
	return attr.next, err
}

// Open returns a descriptor for an id. A map's is read-only.
func (k Kind) Open(id uint32) (int, error) {
	return Call(k.fdByID, &idAttr{id: id, openFlags: k.readOnly()})
}

// OpenPinned returns a descriptor for a file in a bpf filesystem. It may be of another kind: see [KindOf].
func (k Kind) OpenPinned(path string) (int, error) {
	name, err := cString(path)
	if err != nil {
		return -1, err
	}
	attr := struct {
		path      pointer
		fd, flags uint32
	}{path: name, flags: k.readOnly()}
	fd, err := Call(unix.BPF_OBJ_GET, &attr)
	if errors.Is(err, unix.EINVAL) && attr.flags != 0 { // a link refuses the flag
		attr.flags = 0
		return Call(unix.BPF_OBJ_GET, &attr)
	}
	return fd, err
}

func (k Kind) readOnly() uint32 {
	if k == Maps {
		return unix.BPF_F_RDONLY
	}
	return 0
}

// KindOf tells what a descriptor refers to.
func KindOf(fd int) (Kind, error) {
	inode, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
	if err != nil {
		return Kind{}, err
	}
	// A link is "bpf-link" when it was opened from a pin, and "bpf_link" otherwise.
	inode = strings.Replace(inode, "bpf-link", "bpf_link", 1)
	for _, kind := range []Kind{Programs, Maps, Links} {
		if inode == kind.inode {
			return kind, nil
		}
	}
	return Kind{}, unix.EBADF
}

// FDInfo returns the numeric lines of /proc/self/fdinfo/FD, which hold what the info structs lack.
// It is empty where /proc is not mounted.
func FDInfo(fd int) map[string]uint64 {
	content, _ := os.ReadFile("/proc/self/fdinfo/" + strconv.Itoa(fd))
	numbers := map[string]uint64{}
	for line := range strings.Lines(string(content)) {
		name, value, _ := strings.Cut(line, ":")
		if n, err := strconv.ParseUint(strings.TrimSpace(value), 10, 64); err == nil {
			numbers[name] = n
		}
	}
	return numbers
}
