package flow

import (
	"strings"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/insn"
)

// callsGo reports whether inst calls a function whose name starts with prefix.
func (p *Program) callsGo(inst insn.Inst, prefix string) bool {
	if inst.Flow != insn.Call {
		return false
	}
	callee := p.regionAt(inst.Target)
	return callee != nil && strings.HasPrefix(callee.symbol.Name, prefix)
}

// nextControl returns the index of the first instruction from the i-th on, in the direction of step, that is not plain.
func (b *part) nextControl(i, step int) (int, bool) {
	for ; i >= 0 && i < len(b.insts); i += step {
		if b.insts[i].Flow != insn.Next {
			return i, true
		}
	}
	return 0, false
}

// retriesStackCheck reports whether the i-th instruction of b is the jump back to the start after the stack has grown.
func (p *Program) retriesStackCheck(f *function, b *part, i int) bool {
	if !f.isGo || b.insts[i].Flow != insn.Jump || b.insts[i].Target != f.main().start {
		return false
	}
	call, ok := b.nextControl(i-1, -1)
	return ok && p.callsGo(b.insts[call], "runtime.morestack")
}

// stackCheckEnd returns the index of the instruction after Go's stack check, or 0 if there is none.
func (p *Program) stackCheckEnd(f *function) (end int) {
	b := f.main()
	for f.isGo {
		branch, ok := b.nextControl(end, 1)
		if !ok || b.insts[branch].Flow != insn.Branch || branch+1 == len(b.insts) {
			break
		}
		target, ok := b.landing(b.insts[branch].Target)
		if !ok {
			break
		}
		if call, ok := b.nextControl(target, 1); !ok || !p.callsGo(b.insts[call], "runtime.morestack") {
			break
		}
		end = branch + 1
	}
	return end
}

// mayRestart reports whether a Go instruction may begin a sequence that the assembler made of one operation.
// On arm64 these use x27, and a preempted goroutine resumes at their start. A nil check loads it too, but alone.
func (p *Program) mayRestart(d insn.Detail) bool {
	const temporary = 27
	return p.arch.Name == "arm64" && d.Writes.Has(temporary) && (!d.Loads || d.Memory.Opaque)
}

// HasGoroutine reports whether the goroutine register is valid at the entry and exits of fn.
// It is not in C code, in assembly that takes the register for itself, or where Go reserves none.
func (p *Program) HasGoroutine(fn elfsym.Symbol) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.arch.Goroutine == "" || !p.file.IsGo(fn.Address) {
		return false
	}
	// Only on amd64 does the old convention leave the register free.
	freeInABI0 := p.arch.Name == "amd64"
	if freeInABI0 && fn.Suffix == ".abi0" {
		return false
	}
	if p.decoder == nil {
		return true
	}
	f, err := p.called(fn)
	if err != nil || f.incomplete != nil {
		return false
	}
	// A stripped file does not name the convention. Compiled code touches the register,
	// or thread-local storage, only to restore it just after a call to assembly.
	const restoreLength = 4
	goroutine := p.register(p.arch.Goroutine)
	sinceCall, called := restoreLength, false
	for b, i := range f.instructions() {
		if flow := b.insts[i].Flow; flow == insn.Call || flow == insn.IndirectCall {
			sinceCall, called = 0, true
			continue
		}
		sinceCall++
		d := b.inspect(i)
		if d.Writes.Has(goroutine) && (sinceCall > restoreLength || !freeInABI0) ||
			freeInABI0 && !called && d.Loads && d.Memory.Opaque {
			return false
		}
	}
	return true
}
