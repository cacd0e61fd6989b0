// Package seccomp finds out whether a seccomp filter could kill a process that has a kernel return probe.
//
// On x86-64, newer kernels return from such a probe by a system call. Most
// exempt it from seccomp, but the first releases to have it did not.
package seccomp

import (
	"errors"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/self"
)

const (
	sysUretprobe = 335
	// Made from anywhere but the kernel's trampoline, the call raises SIGILL,
	// which ends a Go program with status 2.
	statusReachedKernel = 2
	statusAbsent        = 10
	statusFiltered      = 11
	statusNoSeccomp     = 12
)

// isFiltered reports whether this process, and so its children, may have a filter.
func isFiltered() bool {
	mode, err := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0)
	return err != nil || mode != unix.SECCOMP_MODE_DISABLED
}

// ThreatensReturnProbes reports whether this kernel has the system call and lets filters see it.
// It tries the call in a child process, and answers yes if that tells nothing.
func ThreatensReturnProbes() bool { return threatens() }

var threatens = sync.OnceValue(func() bool {
	if runtime.GOARCH != "amd64" {
		return true // another build cannot make the call
	}
	switch try("filtered") {
	case statusReachedKernel, statusNoSeccomp:
		return false
	case statusFiltered:
		// A container's filter answers ENOSYS for calls that it does not know, as a kernel without them would.
		return isFiltered() || try("plain") != statusAbsent
	}
	return true
})

func try(mode string) (status int) {
	child := self.Command(self.SeccompTest, mode)
	child.Env = []string{"GOTRACEBACK=none"}
	child.Stdin = strings.NewReader("")
	_, err := child.CombinedOutput()
	if exit := new(exec.ExitError); errors.As(err, &exit) {
		return exit.ExitCode()
	}
	return -1
}

// TrialMain makes the system call, under a filter that forbids it if the argument is "filtered".
func TrialMain(args []string) int {
	const marker = unix.EDOM
	if len(args) == 1 && args[0] == "filtered" {
		filter := []unix.SockFilter{
			{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
			{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: sysUretprobe, Jf: 1},
			{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(marker)},
			{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
		}
		program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
		_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) // if it fails, so does the next call
		_, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP,
			unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program)))
		if errno == unix.EINVAL {
			return statusNoSeccomp
		}
	}
	switch _, _, errno := unix.RawSyscall(sysUretprobe, 0, 0, 0); errno {
	case unix.ENOSYS:
		return statusAbsent
	case marker:
		return statusFiltered
	}
	return 1
}
