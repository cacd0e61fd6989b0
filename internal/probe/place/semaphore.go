package place

import (
	"errors"
	"fmt"
	"slices"

	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/internal/text/cmdline"
)

// ErrManualSemaphore refuses a USDT probe whose semaphore would be left to a kernel that cannot count it.
var ErrManualSemaphore = errors.New("the kernel cannot count its semaphore, " +
	"which is not in the file or is laid out as lld and mold do: " +
	"the probe would miss new processes, or leave its breakpoint in them for good. " +
	"Use a one-run verb with -p or a command, or link with -z separate-loadable-segments")

// checkSemaphore refuses a site whose semaphore neither the kernel nor the run can raise.
func (p *Placer) checkSemaphore(site *target.Site) error {
	if site.USDT == nil || site.USDT.ManualSemaphore == 0 {
		return nil
	}
	if !p.opts.RaisesSemaphores {
		return ErrManualSemaphore
	}
	const conflict = "its semaphore can be raised only with ptrace, which %s needs too; " +
		"link with -z separate-loadable-segments"
	if debugger := cmdline.Debugger(p.opts.Scope.Command); debugger != "" {
		return fmt.Errorf(conflict, debugger)
	}
	if slices.Contains(cmdline.Programs(p.opts.Scope.Command), "strace") {
		return fmt.Errorf(conflict, "strace")
	}
	if checksForLeaks(site.File) {
		return fmt.Errorf(conflict, "the program's leak sanitizer")
	}
	return nil
}

func checksForLeaks(file *target.File) bool {
	return slices.ContainsFunc([]string{"__asan_init", "__lsan_init"}, func(name string) bool {
		defined, _ := file.Lookup(name) // not finding it is the usual case
		return len(defined) > 0 || slices.Contains(file.Imports(), name)
	})
}
