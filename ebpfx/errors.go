package ebpfx

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// explained is an error in our own words that still matches its cause.
type explained struct {
	message string
	cause   error
}

func (e *explained) Error() string { return e.message }
func (e *explained) Unwrap() error { return e.cause }

func explain(cause error, format string, args ...any) error {
	return &explained{fmt.Sprintf(format, args...), cause}
}

// obstacle is something that is missing, and how to get it. The zero value is none.
type obstacle struct{ missing, fix string }

var (
	noSyscall = obstacle{"this kernel has no bpf(2)", "use a kernel built with CONFIG_BPF_SYSCALL"}
	noTracing = obstacle{
		"this kernel cannot run BPF programs on tracepoints",
		"use Linux 4.17 or later, built with CONFIG_BPF_EVENTS",
	}
	noRingBuffers = obstacle{"this kernel has no BPF ring buffers", "use Linux 5.8 or later"}
	noXDP         = obstacle{"this kernel has no XDP tracepoints", "use a kernel built with CONFIG_NET"}
	forbidden     = obstacle{
		"a seccomp filter, a security module or kernel lockdown forbids the call",
		"allow bpf(2) in the container's or service's policy, or run on the host",
	}
)

// A privilege reports what the process lacks for one kind of work.
type privilege func() obstacle

func toTrace() obstacle {
	if hasCapability(unix.CAP_SYS_ADMIN) || hasCapability(unix.CAP_BPF) && hasCapability(unix.CAP_PERFMON) {
		return inUserNamespace()
	}
	return obstacle{"this process lacks CAP_BPF and CAP_PERFMON", "run it as root, with sudo"}
}

func toInspect() obstacle {
	if hasCapability(unix.CAP_SYS_ADMIN) {
		return inUserNamespace()
	}
	return obstacle{"this process lacks CAP_SYS_ADMIN", "run it as root, with sudo"}
}

func hasCapability(capability uint) bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && sets[capability/32].Effective&(1<<(capability%32)) != 0
}

func inUserNamespace() obstacle {
	const initial = "user:[4026531837]"
	if current, err := os.Readlink("/proc/self/ns/user"); err != nil || current == initial {
		return obstacle{}
	}
	return obstacle{"capabilities in a user namespace do not count for bpf(2)", "run as the host's root"}
}

// diagnose finds the cause of the errnos that mean the same for every command.
func diagnose(err error, needed privilege) obstacle {
	switch {
	case errors.Is(err, unix.ENOSYS):
		return noSyscall
	case !errors.Is(err, unix.EPERM) && !errors.Is(err, unix.EACCES):
		return obstacle{}
	}
	if lacking := needed(); lacking != (obstacle{}) {
		return lacking
	}
	// Older kernels charge BPF memory to this limit, and we have already tried to lift it.
	var limit unix.Rlimit
	if errors.Is(err, unix.EPERM) && syscallObstacle() == (obstacle{}) &&
		unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) == nil && limit.Cur != unix.RLIM_INFINITY {
		return obstacle{
			fmt.Sprintf("the limit on locked memory is %d KiB and cannot be raised, "+
				"or a security module forbids the call", limit.Cur>>10),
			"run with `ulimit -l unlimited` or CAP_SYS_RESOURCE",
		}
	}
	return forbidden
}

// failed words the error of a system call, made in order to do action.
func failed(action string, err error, needed privilege) error {
	if cause := diagnose(err, needed); cause != (obstacle{}) {
		return cause.blocks(action, err)
	}
	return fmt.Errorf("cannot %s: %w", action, err)
}

func (o obstacle) blocks(action string, cause error) error {
	return explain(cause, "cannot %s: %s; %s", action, o.missing, o.fix)
}

// VerifierError is the kernel's refusal of a program.
type VerifierError struct {
	Program string
	// Log is the verifier's account, which ends with the reason.
	Log string
	Err error
}

// Error shows the end of the log.
func (e *VerifierError) Error() string {
	const shownLines = 20
	lines := strings.Split(strings.TrimSpace(e.Log), "\n")
	lines = lines[max(0, len(lines)-shownLines):]
	return fmt.Sprintf("the verifier refused the program %s; its log ends:\n  %s", e.Program, strings.Join(lines, "\n  "))
}

// Unwrap returns the errno.
func (e *VerifierError) Unwrap() error { return e.Err }
