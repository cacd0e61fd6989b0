package place

import "github.com/uprobe/uprobe/internal/model"

// prefersLongNop reports whether a probe is best put on the 10-byte nop that its function starts with.
// The kernel then sends the thread through a trampoline, which no unwinder can get past.
func (w siteWork) prefersLongNop(probe *Probe) bool {
	if probe.Role != model.RoleHit || !w.opts.Cheap || probe.Caveat != "" || !w.program.StartsWithLongNop(w.site.Func) {
		return false
	}
	users := w.placer.users
	use := users.stackUse(w.site.File)
	signalMayUnwind := use.unsafe != "" || use.unwinds != "" && use.interrupts != ""
	return !signalMayUnwind && !users.mayHaveShadowStacks(w.site.File) && users.host.ProbesLongNops()
}
