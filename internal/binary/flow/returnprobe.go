package flow

import (
	"strings"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/insn"
)

const (
	returnsTwice    = "returns more than once"
	switchesStacks  = "switches stacks"
	readsCaller     = "reads its return address, which the probe replaces"
	hasNoCaller     = "is entered without a return address"
	popsItsArgument = "removes its own arguments from the stack, so its return cannot be matched to its entry"
)

// knownMisfit says what a function of this name does that a kernel return probe cannot follow, or is "".
func knownMisfit(linkage string) string {
	name := strings.TrimPrefix(strings.TrimLeft(linkage, "_"), "libc_")
	switch name {
	case "setjmp", "sigsetjmp", "getcontext", "savectx", "vfork", "clone", "clone3", "ITM_beginTransaction":
		return returnsTwice
	case "swapcontext", "setcontext", "morestack", "jump_fcontext", "ontop_fcontext":
		return switchesStacks
	case "dlopen", "dlmopen", "dlsym", "dlvsym", "dlopen_mode", "dl_iterate_phdr", "backtrace", "mcount", "fentry__",
		"dl_mcount_wrapper", "dl_mcount_wrapper_check", "Unwind_RaiseException", "Unwind_Resume", "Unwind_Resume_or_Rethrow",
		"Unwind_ForcedUnwind", "Unwind_Backtrace":
		return readsCaller
	case "restore", "restore_rt", "start_context", "startcontext", "dl_start_user":
		if name != linkage {
			return hasNoCaller
		}
	}
	switch {
	case linkage == "_start", strings.HasPrefix(name, "dl_runtime_"):
		return hasNoCaller
	case strings.Contains(name, ".get_pc_thunk."):
		return readsCaller
	}
	return ""
}

// ForbidsReturnProbe says why a kernel return probe on fn is wrong in any program, or returns "".
func (p *Program) ForbidsReturnProbe(fn elfsym.Symbol) (why string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.file.IsGo(fn.Address) {
		return "the Go runtime walks and moves its stack"
	}
	if walker := p.frameWalkerBelow(p.regionOf(fn)); walker != "" {
		return "it can reach " + walker + ", which follows frame pointers to its callers' return addresses"
	}
	// A tail call hands on the replaced return address.
	queue := []*region{p.regionOf(fn)}
	seen := map[uint64]bool{0: true, uint64(fn.Address): true}
	for next := 0; next < min(len(queue), maxCallees); next++ {
		if why := p.misfit(queue[next]); why != "" && next == 0 {
			return "it " + why
		} else if why != "" {
			return "it jumps to " + p.place(queue[next].start) + ", which " + why
		}
		if p.decoder == nil {
			break
		}
		for _, c := range p.outgoingOf(queue[next]).callees {
			if !c.tail {
				continue
			}
			if why := knownMisfit(c.bound); why != "" {
				return "it jumps to " + c.bound + ", which " + why
			}
			if r := p.regionAt(c.address); r != nil && !seen[c.address] {
				seen[c.address] = true
				queue = append(queue, r)
			}
		}
	}
	return ""
}

// frameWalkerBelow names a function that r is seen to reach and that takes up the chain of frame pointers, as
// __builtin_return_address(1) does, or returns "". The chain leads to r's return address only if r is part of it.
func (p *Program) frameWalkerBelow(r *region) string {
	if p.decoder == nil || !p.keepsFramePointer(r) {
		return ""
	}
	queue := []*region{r}
	seen := map[uint64]bool{0: true, r.start: true}
	for next := 0; next < min(len(queue), maxCallees); next++ {
		if next > 0 && p.readsSavedFramePointer(queue[next]) {
			return p.place(queue[next].start)
		}
		for _, c := range p.outgoingOf(queue[next]).callees {
			if callee := p.regionAt(c.address); callee != nil && !seen[c.address] {
				seen[c.address] = true
				queue = append(queue, callee)
			}
		}
	}
	return ""
}

func (p *Program) keepsFramePointer(r *region) bool {
	for b, i := range p.analyse(r).instructions() {
		if d := b.inspect(i); d.Writes.Has(p.framePointer) && !d.Loads && p.pointsAtFrame(b, b.insts[i].End()) {
			return true
		}
	}
	return false
}

func (p *Program) readsSavedFramePointer(r *region) bool {
	for b, i := range p.analyse(r).instructions() {
		d := b.inspect(i)
		atFrame := d.Memory.Base == p.framePointer && d.Memory.Index == insn.NoRegister && d.Memory.Offset == 0
		if d.Loads && atFrame && !d.Writes.Has(p.framePointer) && p.pointsAtFrame(b, b.insts[i].Address) {
			return true
		}
	}
	return false
}

// pointsAtFrame reports whether the frame pointer's register may be in use as one, rather than hold some variable.
// x86 describes the frame by it then. arm64 keeps the register for that use alone.
func (p *Program) pointsAtFrame(b *part, address uint64) bool {
	frame, described := b.frameAt(address)
	return p.arch.ReturnPop == 0 || !described || !p.onSP(frame)
}

func (p *Program) misfit(r *region) string {
	if why := knownMisfit(r.symbol.Linkage); why != "" {
		return why
	}
	if r.start == p.file.ELF().Entry || r.symbol.Kind == elfsym.Cold {
		return hasNoCaller
	}
	if p.decoder == nil {
		return ""
	}
	if frame, ok := r.frameAt(r.start); ok && (frame.Outermost || r.description.IsSignalFrame() || p.inFrame(r, r.start)) {
		return hasNoCaller
	}
	for b, i := range p.analyse(r).instructions() {
		switch d := b.inspect(i); {
		case d.Pops != 0:
			return popsItsArgument
		case p.switchesStack(b.region, b.insts[i], d):
			return switchesStacks
		case d.CopiesLink, d.Loads && p.isReturnAddress(b, i, d.Memory):
			return readsCaller
		}
	}
	return ""
}

// isReturnAddress reports whether the i-th instruction's operand is the slot where a call left its return address.
func (p *Program) isReturnAddress(b *part, i int, operand insn.Memory) bool {
	if p.arch.ReturnPop == 0 || operand.Index != insn.NoRegister || operand.Base != p.sp && operand.Base != p.framePointer {
		return false
	}
	if frame, ok := b.frameAt(b.insts[i].Address); ok {
		return !frame.Computed && frame.Register == uint64(operand.Base) && operand.Offset == frame.Offset-p.arch.ReturnPop
	}
	if operand.Base == p.framePointer {
		return operand.Offset == int64(p.arch.WordSize)
	}
	var shift int64
	for j := range i {
		d := b.inspect(j)
		if !d.Known {
			return false
		}
		shift += d.Grows
	}
	return operand.Offset == shift
}

// switchesStack tells a switch of stacks from the ways in which compilers restore SP: from the frame or a register
// after a variable-length array, which needs a frame pointer, or to a depth that the frame description states.
func (p *Program) switchesStack(r *region, inst insn.Inst, d insn.Detail) bool {
	if !d.ReplacesSP {
		return false
	}
	before, described := r.frameAt(inst.Address)
	if !described || d.Loads && d.Memory.Base != p.framePointer {
		return true
	}
	after, _ := r.frameAt(inst.End())
	return p.onSP(before) && (!p.onSP(after) || after.Offset >= before.Offset)
}
