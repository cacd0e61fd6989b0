package place

import (
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/flow"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/target"
)

// prefersLongNop reports whether a probe is best put on the 10-byte nop that its function starts with.
// The kernel then sends the thread through a trampoline, which no unwinder can get past.
func (w siteWork) prefersLongNop(probe *Probe) bool {
	if probe.Role != model.RoleHit || !w.opts.Cheap || probe.Caveat != "" || !w.program.StartsWithLongNop(w.site.Func) {
		return false
	}
	users := w.placer.users
	use := users.stackUse(w.site.File)
	signalMayUnwind := use.unsafe != "" || use.unwinds != "" && use.interrupts != ""
	if signalMayUnwind || users.mayHaveShadowStacks(w.site.File) || users.mindTrampoline(w.site.File) {
		return false
	}
	return users.host.ProbesLongNops()
}

// mindTrampoline asks [flow.MindsTrampoline] of a file and of its libraries, once.
func (u *fileUsers) mindTrampoline(file *target.File) bool {
	minds, known := u.trampolines[file]
	if !known {
		paths, unknown := u.libraries(file)
		minds = unknown != "" || flow.MindsTrampoline(file.File) || slices.ContainsFunc(paths, libraryMindsTrampoline)
		u.trampolines[file] = minds
	}
	return minds
}

func libraryMindsTrampoline(path string) bool {
	library, err := elfsym.Open(path)
	if err != nil {
		return true
	}
	defer library.Close()
	return flow.MindsTrampoline(library)
}
