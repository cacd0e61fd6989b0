package flow

import (
	"slices"

	"github.com/uprobe/uprobe/elfsym"
)

// SignalUse says what a file may do with signals. Each field is "", or says how in words that follow the file's name.
type SignalUse struct {
	// Interrupts means that other code may run in the middle of any function: a handler, or a thread's cancellation.
	Interrupts string
	// AlternateStack means that a handler may run on a stack of its own.
	AlternateStack string
}

var (
	interrupters = []string{
		"sigaction", "signal", "__sigaction", "__libc_sigaction", "sigaction64", "sysv_signal", "__sysv_signal",
		"bsd_signal", "ssignal", "sigset", "sigvec", "pthread_setcanceltype",
	}
	stackSetters = []string{"sigaltstack", "sigstack"}
)

// signalCalls has the numbers of the system calls that matter, for the machines on which systemCalls can read them.
var signalCalls = map[string]struct{ sigaction, sigaltstack int64 }{
	"amd64": {13, 131},
	"arm64": {134, 132},
}

// Signals finds what file may do with signals, through the C library or by system calls of its own.
// It assumes the worst of what it cannot see.
func Signals(file *elfsym.File) SignalUse {
	if IsCLibrary(file.Soname()) {
		return SignalUse{}
	}
	if name := firstImported(file, stackSetters); name != "" {
		return allSignalUse("imports " + name)
	}
	if holdsGo(file) {
		return allSignalUse("holds the Go runtime")
	}
	p, err := New(file)
	if err != nil {
		return allSignalUse("cannot be read")
	}
	numbers, unknown := p.systemCalls()
	if unknown != "" {
		return allSignalUse(unknown)
	}
	calls := signalCalls[p.arch.Name]
	if slices.Contains(numbers, calls.sigaltstack) {
		return allSignalUse("makes the system call sigaltstack")
	}
	if slices.Contains(numbers, calls.sigaction) {
		return SignalUse{Interrupts: "makes the system call rt_sigaction"}
	}
	if name := firstImported(file, interrupters); name != "" {
		return SignalUse{Interrupts: "imports " + name}
	}
	return SignalUse{}
}

func allSignalUse(why string) SignalUse { return SignalUse{Interrupts: why, AlternateStack: why} }
