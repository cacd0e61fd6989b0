package plan

import (
	"errors"
	"os"
	"strings"

	"github.com/uprobe/uprobe/tracefs"
)

// PanicsOnWarning reports whether a kernel warning would bring this machine down.
func PanicsOnWarning() bool {
	setting, err := os.ReadFile("/proc/sys/kernel/panic_on_warn")
	return err == nil && strings.TrimSpace(string(setting)) != "0"
}

// CheckStrings refuses a probe that copies a string of unbounded length where that could panic the kernel.
func CheckStrings(probe tracefs.Probe) error {
	for _, arg := range probe.Args {
		fromProgram := arg.Fetch != "$comm" && !strings.HasPrefix(arg.Fetch, `\"`)
		if fromProgram && strings.Contains(arg.Type, "string") && PanicsOnWarning() {
			return errors.New("the kernel's :string can log a warning near 4096 bytes, and panic_on_warn is set here; read a bounded buffer instead, as in --arg 's=arg1:bytes[64]'")
		}
	}
	return nil
}
