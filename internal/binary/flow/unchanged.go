package flow

import (
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/arch"
	"github.com/uprobe/uprobe/internal/binary/insn"
)

// LeavesAlone reports whether a register certainly holds at each of fn's returns what it did at the entry:
// no instruction writes it, and no other code runs in between.
func (p *Program) LeavesAlone(fn elfsym.Symbol, name string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	flow := p.valueFlow(fn, arch.Convention{})
	if flow == nil || p.register(name) == insn.NoRegister {
		return false
	}
	staysInside := []insn.Flow{insn.Next, insn.Jump, insn.Branch, insn.Return}
	return !slices.ContainsFunc(flow.steps, func(step flowStep) bool {
		return step.leaves || step.Writes.Has(p.register(name)) || !slices.Contains(staysInside, step.flow)
	})
}
