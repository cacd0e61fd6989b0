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
