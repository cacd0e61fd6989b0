package pack

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/tracefs"
)

const panicOnWarnFile = "/proc/sys/kernel/panic_on_warn"

var errStringMayPanic = errors.New("the kernel's :string can log a warning near 4096 bytes, and panic_on_warn is set here; " +
	"read a bounded buffer instead, as in --arg 's=arg1:bytes[64]'")

// PanicsOnWarning reports whether a kernel warning would bring this machine down.
func PanicsOnWarning() bool {
	setting, err := os.ReadFile(panicOnWarnFile)
	return err == nil && strings.TrimSpace(string(setting)) != "0"
}

// CheckStrings refuses a probe that copies a string of unbounded length where that could panic this kernel.
// A script makes the test where it runs, by [KernelConditions].
func CheckStrings(probe tracefs.Probe) error {
	if hasUnboundedString(probe) && PanicsOnWarning() {
		return errStringMayPanic
	}
	return nil
}

func hasUnboundedString(probe tracefs.Probe) bool {
	return slices.ContainsFunc(probe.Args, func(arg tracefs.Arg) bool {
		fromProgram := arg.Fetch != "$comm" && !strings.HasPrefix(arg.Fetch, `\"`)
		return fromProgram && strings.Contains(arg.Type, "string")
	})
}
