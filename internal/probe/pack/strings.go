package pack

import (
	"errors"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/tracefs"
)

// ErrStringMayPanic refuses a string of unbounded length where a kernel warning brings the machine down.
var ErrStringMayPanic = errors.New("the kernel's :string can log a warning near 4096 bytes, and panic_on_warn is set here; " +
	"read a bounded buffer instead, as in --arg 's=arg1:bytes[64]'")

// CheckStrings refuses a probe that copies a string of unbounded length where that could panic the kernel.
// A script makes the test where it runs.
func CheckStrings(probe tracefs.Probe, kernel host.Kernel) error {
	if HasUnboundedString(probe) && kernel.PanicsOnWarning() {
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
