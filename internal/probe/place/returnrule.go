package place

import (
	"debug/elf"
	"fmt"

	"github.com/uprobe/uprobe/internal/binary/flow"
	"github.com/uprobe/uprobe/internal/probe/target"
)

// returnRule decides where a kernel return probe is safe. Such a probe replaces a return address, and the kernel
// keeps the real ones in a list for each thread. So it breaks an unwinder, which reads the stack, and anything that
// moves a thread to another stack, which puts the list out of order.
type returnRule struct{ users *fileUsers }

// KernelReturnDanger returns why a kernel return probe at the site could kill its program, or "".
func KernelReturnDanger(site *target.Site, opts Options) (string, error) {
	program, err := site.File.Code()
	if err != nil {
		return "", err
	}
	return NewPlacer(opts).returnRule.danger(site, program), nil
}

// danger returns why a kernel return probe on the function could kill a process, or "".
func (r *returnRule) danger(site *target.Site, program *flow.Program) string {
	if site.File.IsGo(site.Address) {
		return "the Go runtime walks and moves stacks"
	}
	if why := program.ForbidsReturnProbe(site.Func); why != "" {
		return why
	}
	if r.users.mayHaveShadowStacks(site.File) {
		return "the program may have a shadow stack, which not every kernel updates for such a probe"
	}
	// A filter is inherited, so no file shows it, and any process that starts the program later may pass one on.
	if site.File.ELF().Machine == elf.EM_X86_64 && r.users.host.FiltersReturnProbes() {
		return "it may end in a system call that a seccomp filter forbids"
	}
	use := r.users.stackUse(site.File)
	switch {
	case use.unsafe != "":
		return use.unsafe
	case use.unwinds == "":
		return ""
	case use.interrupts != "":
		return fmt.Sprintf("a signal may unwind or switch stacks in any function: %s, and %s",
			use.interrupts, use.unwinds)
	}
	if why := program.MayUnwind(site.Func); why != "" {
		return why + ", and " + use.unwinds
	}
	return ""
}

// doubt returns why the function's own exits are better, though a kernel return probe can do no harm, or "".
func (r *returnRule) doubt(site *target.Site, program *flow.Program) string {
	if program.Recursive(site.Func) {
		return "it is recursive, and the kernel follows only 64 nested returns"
	}
	return ""
}
