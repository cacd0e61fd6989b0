package flow

import (
	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/insn"
)

// UsesArgument reports whether some path through fn certainly reads what its caller left in a register.
// Unlike [Program.TakesRegister], it follows branches, and takes nothing from an instruction that it does not know.
func (p *Program) UsesArgument(fn elfsym.Symbol, name string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	flow := p.valueFlow(fn, p.arch.C)
	if flow == nil || len(flow.steps) == 0 {
		return false
	}
	register := p.register(name)
	seen := make([]bool, len(flow.steps))
	for pending := []int{0}; len(pending) > 0; pending = pending[1:] {
		step := &flow.steps[pending[0]]
		if seen[pending[0]] {
			continue
		}
		seen[pending[0]] = true
		if step.Uses.Has(register) {
			return true
		}
		if !step.Writes.Has(register) && step.flow != insn.IndirectJump { // a switch's targets are a guess
			pending = append(pending, step.next...)
		}
	}
	return false
}

// UsesStackArgument reports whether fn certainly reads its caller's frame at or beyond an offset from the entry's SP.
func (p *Program) UsesStackArgument(fn elfsym.Symbol, offset int64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.decoder == nil {
		return false
	}
	f, err := p.called(fn)
	if err != nil {
		return false
	}
	for b, i := range f.instructions() {
		address := b.insts[i].Address
		detail := p.decoder.Inspect(b.bytesOf(i), address)
		if detail.Stores || detail.Idle || p.frameBase(detail.Memory) == "" {
			continue
		}
		last := detail.Memory.Offset
		if p.arch.FixedWidth { // sizes are exact there, and a pair reads two arguments
			last += detail.Memory.Size - 1
		}
		frame, ok := b.frameAt(address)
		fromCFA := ok && !frame.Computed && frame.Register == uint64(detail.Memory.Base)
		if fromCFA && last-frame.Offset+p.arch.EntryCFA >= offset {
			return true
		}
	}
	return false
}
