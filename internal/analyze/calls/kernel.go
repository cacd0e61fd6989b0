package calls

import (
	"strings"

	"github.com/uprobe/uprobe/internal/model"
)

// What follows from how kernel return probes work: they replace the return address with that of a trampoline.

const (
	// KernelReturnLimit is how many return probes the kernel keeps pending for a thread. It skips further ones silently.
	KernelReturnLimit = 64
	// maxCalleePop is how many bytes of arguments a 32-bit function may pop as it returns.
	maxCalleePop = 256
)

// jumpedFrom reports whether an entry at the position of an open call is that call's tail call, rather than a
// new call after it was unwound. The open call has a kernel return probe, so its jumps are not probed.
func (p *Pairer) jumpedFrom(open *Call, entry *model.Hit) bool {
	switch {
	case p.tooDeep(open):
		return false
	case entry.Caller.Address != 0:
		return entry.Caller.StartsPage() && entry.Caller.Address != open.Entry.Caller.Address
	}
	return entry.Probe.Func != open.Entry.Probe.Func
}

func (p *Pairer) tooDeep(c *Call) bool {
	return c.kernelDepth > KernelReturnLimit && c.kernelReturn
}

// restoreStack puts the open calls' callers back where a stack shows the trampoline.
// Under a filter some of those calls were never seen, so it cannot tell whose a trampoline is.
func (p *Pairer) restoreStack(t *thread, hit *model.Hit) {
	if p.table.Filtered || hit.Probe.SP == "" {
		return
	}
	next := len(t.stack) - 1
	for i := 1; i < len(hit.Stack); i++ {
		if !isTrampoline(hit.Stack[i]) {
			continue
		}
		for next >= 0 && (!t.stack[next].kernelReturn || p.tooDeep(t.stack[next])) {
			next--
		}
		if next < 0 || t.stack[next].Entry.Caller.Address == 0 {
			return
		}
		owner := &t.stack[next].Entry
		hit.Stack[i] = owner.Caller
		for next >= 0 && t.stack[next].Entry.Position == owner.Position { // tail calls share a return address
			next--
		}
	}
}

// isTrampoline reports a frame that starts a page and is in no function.
func isTrampoline(frame model.Frame) bool {
	return frame.MayBeTrampoline() || frame.StartsPage() && strings.Contains(frame.Name, "+0x")
}

// kernelReturns marks, by site, the entries of calls that a kernel return probe ends.
func kernelReturns(table *model.Table) []bool {
	probed := map[int]bool{}
	for i := range table.Probes {
		if site := &table.Probes[i]; site.Role == model.RoleExit && site.KernelReturn {
			probed[site.Func] = true
		}
	}
	marks := make([]bool, len(table.Probes))
	for i := range table.Probes {
		site := &table.Probes[i]
		marks[i] = site.Role == model.RoleEntry && site.Result == 0 && probed[site.Func]
	}
	return marks
}
