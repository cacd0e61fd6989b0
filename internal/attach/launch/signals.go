package launch

import (
	"fmt"
	"os"
	"os/signal"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// signalCount includes the unused number 0.
const signalCount = 65

// ignoreHandler is SIG_IGN.
const ignoreHandler = 1

// sigaction is the kernel's structure of that name, or is larger.
type sigaction struct {
	handler uintptr
	_       [3]uint64
}

// Before any Go code runs, the runtime installs handlers for most signals, ignored or not, and unblocks those that
// it needs. No API gives the originals. So packaging/build has the linker start the program at entry_GOARCH.s,
// which asks the kernel, fills these in and goes on to the runtime. In a build without that, they stay zero.
var (
	entryActions [signalCount]sigaction
	entryMask    [8]byte
)

// signalState is what a program inherits of signals, and the runtime would lose.
type signalState struct {
	Ignored []int
	// Blocked is a sigset_t as the kernel lays it out.
	Blocked [8]byte
}

// startingSignals is the state that this process was started with.
var startingSignals = readStartingSignals()

func readStartingSignals() signalState {
	state := signalState{Blocked: entryMask}
	for number := 1; number < signalCount; number++ {
		// The runtime itself tells of SIGHUP and SIGINT, in any build.
		if entryActions[number].handler == ignoreHandler || signal.Ignored(unix.Signal(number)) {
			state.Ignored = append(state.Ignored, number)
		}
	}
	return state
}

// restore is the last step before exec, on the thread that calls it: the runtime cannot work for long in this state.
// Exec itself resets the signals that have a handler, and the runtime neither ignores nor blocks any of its own accord.
func (s *signalState) restore() error {
	const setSize = unsafe.Sizeof(s.Blocked)
	ignore := sigaction{handler: ignoreHandler}
	for _, number := range s.Ignored {
		_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION,
			uintptr(number), uintptr(unsafe.Pointer(&ignore)), 0, setSize, 0, 0)
		if errno != 0 {
			return fmt.Errorf("cannot ignore signal %d: %w", number, errno)
		}
	}
	_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_BLOCK,
		uintptr(unsafe.Pointer(&s.Blocked)), 0, setSize, 0, 0)
	if errno != 0 {
		return fmt.Errorf("cannot block signals: %w", errno)
	}
	return nil
}

// The runtime preempts a goroutine by sending its thread SIGURG. If the command is to start with that signal
// blocked, one sent just before exec would still be pending in it. So the launcher has a GODEBUG of its own.
const (
	debugVariable = "GODEBUG"
	noPreemption  = debugVariable + "=asyncpreemptoff=1"
)

// launcherEnvironment also returns the entry that it has displaced, or "".
func launcherEnvironment() (environment []string, displaced string) {
	if value, set := os.LookupEnv(debugVariable); set {
		displaced = debugVariable + "=" + value
	}
	return append(os.Environ(), noPreemption), displaced
}

// restoreEnvironment undoes launcherEnvironment. The runtime has read the setting for good.
func restoreEnvironment(displaced string) error {
	if name, value, set := strings.Cut(displaced, "="); set {
		return os.Setenv(name, value)
	}
	return os.Unsetenv(debugVariable)
}
