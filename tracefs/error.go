package tracefs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// ErrUnsupportedInstruction matches the kernel's refusal to enable a probe on an instruction it cannot handle.
// Use [errors.Is], as the errno depends on the processor. The kernel only notices at that moment
// if some process has the file mapped.
var ErrUnsupportedInstruction error = unix.Errno(524)

// Error is the kernel's refusal of a [Change].
type Error struct {
	// Op says what was tried, as in "write to /sys/kernel/tracing/uprobe_events".
	Op string
	// Text is the line that was refused, if any.
	Text string
	// Reason is the kernel's own explanation where it gives one, or else what Err means for this file.
	Reason string
	// Column is the index in Text that the kernel points at, or -1.
	Column int
	// Err is the errno.
	Err error

	// unsupportedInstruction says that Err, whatever its number, stands for ErrUnsupportedInstruction.
	unsupportedInstruction bool
}

func (e *Error) Error() string {
	reason := e.Reason
	if reason == "" {
		reason = e.Err.Error()
	}
	message := fmt.Sprintf("cannot %s: %s", e.Op, reason)
	if len(e.Text) > 1 {
		message += "\n  " + e.Text
	}
	if e.Column >= 0 {
		message += "\n  " + strings.Repeat(" ", e.Column) + "^"
	}
	return message
}

// Unwrap returns the errno.
func (e *Error) Unwrap() error { return e.Err }

// Is matches [ErrUnsupportedInstruction] on the processors that report it with another errno.
func (e *Error) Is(target error) bool {
	return e.unsupportedInstruction && errors.Is(target, ErrUnsupportedInstruction)
}

func (c Change) refusal(op, line string, err error) error {
	if err == nil {
		return nil
	}
	e := &Error{Op: op, Text: line, Column: -1, Err: err}
	if line != "" {
		// Filter errors go to the log of their instance, the others to the top level's.
		instanceDir, _, _ := strings.Cut(c.path, "events/")
		if instanceDir == c.path {
			instanceDir = ""
		}
		if log, err := os.ReadFile(filepath.Join(c.root, instanceDir, "error_log")); err == nil {
			e.Reason, e.Column = findLogEntry(string(log), line)
		}
	}
	if e.Reason == "" {
		e.unsupportedInstruction = refusesInstruction(runtime.GOARCH, err, func() []Probe {
			return c.probesEnabledBy(line)
		})
		e.Reason = c.meaning(e, line != "")
	}
	return e
}

// refusesInstruction tells whether err is how a processor other than x86 refuses an instruction of one of the probes.
// Most answer EINVAL, and arm64 answers EOPNOTSUPP for all 32-bit code.
func refusesInstruction(processor string, err error, enabled func() []Probe) bool {
	if processor == "amd64" || processor == "386" {
		return false
	}
	if !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.EOPNOTSUPP) {
		return false
	}
	// EINVAL is also the answer to an offset past the end of the file, and to several faults of a semaphore.
	// A probe with a semaphore is on a nop, which every kernel takes.
	probes := enabled()
	return !slices.ContainsFunc(probes, isPastTheEnd) &&
		slices.ContainsFunc(probes, func(p Probe) bool { return p.RefCounter == 0 })
}

func isPastTheEnd(p Probe) bool {
	info, err := os.Stat(p.Path)
	return err == nil && info.Mode().IsRegular() && p.Offset > uint64(info.Size())
}

// probesEnabledBy returns the uprobes that the change enables by writing line, if that is what it does.
func (c Change) probesEnabledBy(line string) []Probe {
	all, _ := (&FS{dir: c.root}).Probes() // if they cannot be listed, none is blamed
	return slices.DeleteFunc(all, func(p Probe) bool {
		for _, event := range []Event{p.Event, {Group: p.Event.Group}} {
			if line == bit(true) && strings.HasSuffix(c.path, eventFile(event, "enable")) {
				return false
			}
			if filepath.Base(c.path) == "set_event" && line == event.Group+":"+event.Name {
				return false
			}
		}
		return true
	})
}

// findLogEntry returns the newest entry about command. The log is shared, and many refusals add nothing to it.
func findLogEntry(log, command string) (reason string, column int) {
	const prefix = "  Command: "
	lines := strings.Split(log, "\n")
	for i := len(lines) - 2; i >= 1; i-- {
		logged, ok := strings.CutPrefix(lines[i], prefix)
		logged = strings.TrimSpace(logged)
		const oldestCut = 255 // older kernels keep only this much of a command
		if !ok || logged != command && (len(logged) < oldestCut-1 || !strings.HasPrefix(command, logged)) {
			continue
		}
		_, reason, _ = strings.Cut(lines[i-1], "error: ")
		reason = strings.TrimPrefix(reason, "error: ") // after "event filter parse error"
		caret := i + 1
		if lines[caret] == "" && caret+1 < len(lines) { // a filter is logged with its newline
			caret++
		}
		return reason, max(strings.IndexByte(lines[caret], '^')-len(prefix), -1)
	}
	return "", -1
}

// meaning translates an errno whose usual text would mislead here.
func (c Change) meaning(err error, writing bool) string {
	is := func(target error) bool { return errors.Is(err, target) }
	file := filepath.Base(c.path)
	switch {
	case is(unix.EACCES), is(unix.EPERM) && os.Geteuid() != 0:
		return "permission denied; run as root"
	case is(unix.EPERM):
		return "not permitted even to root, which points to kernel lockdown or a container"
	case is(unix.ENODEV) && c.op == opMount:
		return "this kernel was built without tracing"
	case is(unix.EBUSY) && c.op == opRmdir:
		return "a program still has one of its files open"
	case file == definitionsFile && is(unix.ENOENT) && !writing:
		return "this kernel was built without CONFIG_UPROBE_EVENTS"
	case file == definitionsFile && is(unix.EBUSY):
		return "the event is enabled in some instance, or perf or a trigger uses it"
	case file == definitionsFile && is(unix.EEXIST):
		return "an event of that name exists, with another kind, other arguments or this very probe"
	case file != "enable" && file != "set_event":
		return ""
	case is(ErrUnsupportedInstruction) && is(unix.EOPNOTSUPP):
		return "an arm64 kernel cannot probe 32-bit code"
	case is(ErrUnsupportedInstruction):
		return "the kernel cannot probe this instruction"
	case is(unix.EINTR):
		return "perf is using this event"
	case is(unix.EIO):
		return "the probed file is on a file system that does not support uprobes"
	}
	return ""
}
