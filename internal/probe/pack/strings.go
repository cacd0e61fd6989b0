package pack

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/tracefs"
)

// PanicOnWarnFile holds 0 unless a kernel warning brings the machine down.
const PanicOnWarnFile = "/proc/sys/kernel/panic_on_warn"

// ErrStringMayPanic refuses a string of unbounded length on such a machine.
var ErrStringMayPanic = errors.New("the kernel's :string can log a warning near 4096 bytes, and panic_on_warn is set here; " +
	"read a bounded buffer instead, as in --arg 's=arg1:bytes[64]'")

// PanicsOnWarning reports whether a kernel warning would bring this machine down.
func PanicsOnWarning() bool {
	setting, err := os.ReadFile(PanicOnWarnFile)
	return err == nil && strings.TrimSpace(string(setting)) != "0"
}

// CheckStrings refuses a probe that copies a string of unbounded length where that could panic this kernel.
// A script makes the test where it runs.
func CheckStrings(probe tracefs.Probe) error {
	if HasUnboundedString(probe) && PanicsOnWarning() {
		return ErrStringMayPanic
	}
	return nil
}

// HasUnboundedString reports whether the kernel copies a string of the program's up to its end.
func HasUnboundedString(probe tracefs.Probe) bool {
	return slices.ContainsFunc(probe.Args, func(arg tracefs.Arg) bool {
		fromProgram := arg.Fetch != "$comm" && !strings.HasPrefix(arg.Fetch, `\"`)
		return fromProgram && strings.Contains(arg.Type, "string")
	})
}
