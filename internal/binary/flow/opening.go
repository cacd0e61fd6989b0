package flow

import (
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/insn"
)

// Spill is the store of an argument's register, still as the caller left it, in the function's frame.
type Spill struct {
	// Size bytes of Register go to Offset from Base, which is SP or the frame pointer as the prologue leaves it.
	Register, Base string
	Offset, Size   int64
}

// Opening is what a function does with its arguments before it first branches or calls.
type Opening struct {
	Spills []Spill
	// FloatSpills are those of floating-point registers, which they do not name.
	FloatSpills []Spill
	// Bases has the offsets from the entry's SP at which SP and any frame pointer come to stand.
	Bases map[string]int64
}

// Opening reads the first instructions of fn, as far as it understands them.
func (p *Program) Opening(fn elfsym.Symbol) Opening {
	p.mu.Lock()
	defer p.mu.Unlock()
	o := Opening{Bases: map[string]int64{p.arch.SP: 0}}
	if p.decoder == nil {
		return o
	}
	f, err := p.called(fn)
	if err != nil {
		return o
	}
	var written insn.Registers
	next, floatsAreCallers := uint64(fn.Address), true
	for b, i := range f.instructions() {
		inst, code := b.insts[i], b.bytesOf(i)
		detail := p.decoder.Inspect(code, inst.Address)
		// Once the frame is in use, SP falls only for a callee's arguments.
		leavesFrame := detail.Grows != 0 && o.Spills != nil
		if inst.Address != next || inst.Flow != insn.Next || !detail.Known || leavesFrame {
			break
		}
		o.Spills = append(o.Spills, p.spillsOf(code, detail, written)...)
		size, keepsFloats := p.decoder.SavesFloat(code)
		floatsAreCallers = floatsAreCallers && keepsFloats
		if base := p.frameBase(detail.Memory); size > 0 && floatsAreCallers && base != "" && detail.Grows == 0 {
			o.FloatSpills = append(o.FloatSpills, Spill{Base: base, Offset: detail.Memory.Offset, Size: size})
		}
		// A frame pointer points to where the caller's is saved.
		fp := p.register(p.arch.FramePointer)
		storesFP := detail.Stores && !written.Has(fp) && p.decoder.Transfer(code, inst.Address).Reads.Has(fp)
		if storesFP && p.frameBase(detail.Memory) == p.arch.SP {
			o.Bases[p.arch.FramePointer] = o.Bases[p.arch.SP] + detail.Memory.Offset
		}
		o.Bases[p.arch.SP] -= detail.Grows
		written |= detail.Writes
		next = inst.End()
	}
	return o
}

// frameBase returns SP or the frame pointer for an operand at a constant distance from it, and otherwise "".
func (p *Program) frameBase(m insn.Memory) string {
	for _, name := range []string{p.arch.SP, p.arch.FramePointer} {
		if m.Base == p.register(name) && m.Index == insn.NoRegister && !m.Opaque {
			return name
		}
	}
	return ""
}

func (p *Program) spillsOf(code []byte, detail insn.Detail, written insn.Registers) (spills []Spill) {
	base := p.frameBase(detail.Memory)
	if base == "" || detail.Grows != 0 {
		return nil
	}
	saved, size := p.decoder.Saves(code)
	for i, register := range saved {
		name, _ := p.arch.Register(uint64(register))
		if slices.Contains(p.arch.C.Args, name) && !written.Has(register) {
			spills = append(spills, Spill{name, base, detail.Memory.Offset + int64(i)*size, size})
		}
	}
	return spills
}
