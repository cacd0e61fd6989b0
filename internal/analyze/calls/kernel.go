package calls

import (
	"slices"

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
		return model.StartsPage(entry.Caller.Address) && entry.Caller.Address != open.Entry.Caller.Address
	}
	return entry.Probe.Func != open.Entry.Probe.Func
}

func (p *Pairer) tooDeep(c *Call) bool {
	return c.kernelDepth > KernelReturnLimit && c.kernelReturn
}

// restoreStack puts the open calls' callers back where a saved walk shows the trampoline.
// Under a filter some of those calls were never seen, so it cannot tell whose a trampoline is.
func (p *Pairer) restoreStack(t *thread, hit *model.Hit) {
	if hit.Stack.Status() != model.StackUnchecked || p.table.Filtered || hit.Probe.SP == "" {
		return
	}
	frames := hit.Stack.Frames()
	restored := p.frames[:0]
	owners := t.stack
	for i := 1; i < len(frames); i++ {
		if !isTrampoline(&frames[i]) {
			continue
		}
		var owner *Call
		owner, owners = p.nextPending(owners)
		if owner == nil || owner.Entry.Caller.Address == 0 {
			break
		}
		if len(restored) == 0 {
			restored = append(restored, frames...)
		}
		restored[i] = owner.Entry.Caller
	}
	if len(restored) > 0 {
		p.frames = restored
		hit.Stack = p.stacks.Intern(restored, hit.Stack.Status())
	}
}

// nextPending returns the innermost of the open calls that has a return probe pending, and the calls around its frame.
func (p *Pairer) nextPending(open []*Call) (pending *Call, outer []*Call) {
	for i, c := range slices.Backward(open) {
		if !c.kernelReturn || p.tooDeep(c) {
			continue
		}
		for i > 0 && open[i-1].Entry.Position == c.Entry.Position { // tail calls share a return address
			i--
		}
		return c, open[:i]
	}
	return nil, nil
}

// isTrampoline reports a frame that starts a page and is in no function.
func isTrampoline(frame *model.Frame) bool {
	return frame.MayBeTrampoline() || model.StartsPage(frame.Address) && frame.Unnamed()
}

// kernelReturns marks, by probe, the entries of calls that a kernel return probe ends.
func kernelReturns(table *model.Table) []bool {
	probed := map[int]bool{}
	for i := range table.Probes {
		if probe := &table.Probes[i]; probe.Role == model.RoleExit && probe.KernelReturn {
			probed[probe.Func] = true
		}
	}
	marks := make([]bool, len(table.Probes))
	for i := range table.Probes {
		probe := &table.Probes[i]
		marks[i] = probe.Role == model.RoleEntry && probe.Result == 0 && probed[probe.Func]
	}
	return marks
}
