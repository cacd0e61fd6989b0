package flow

import (
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/insn"
)

// Callee is a function that another calls or jumps to.
type Callee struct {
	// Address is 0 for a function in another file.
	Address elfsym.Address
	// Bound is the name by which the loader finds it, or "" if the code holds its address.
	Bound string
}

// Callees returns what a function and its cold parts call directly, in the order of the code, and the addresses of
// the calls whose targets are known only when they run.
func (p *Program) Callees(fn elfsym.Symbol) (direct []Callee, indirect []elfsym.Address, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.decoder == nil {
		return nil, nil, p.undecodedMachine("a function's callees cannot be found")
	}
	f := p.analyse(p.regionOf(fn))
	for b, i := range f.instructions() {
		to, unknown := p.leadsTo(f, b, i)
		callee := Callee{Address: elfsym.Address(to.address), Bound: to.bound}
		switch {
		case callee == Callee{}:
			if unknown != "" && p.leavesByPointer(f, b, i) {
				indirect = append(indirect, elfsym.Address(b.insts[i].Address))
			}
		case !slices.Contains(direct, callee):
			direct = append(direct, callee)
		}
	}
	return direct, indirect, f.incomplete
}

// leavesByPointer tells a call whose target is unknown from the jump of a switch, which stays in its function.
func (p *Program) leavesByPointer(f *function, b *part, i int) bool {
	switch b.insts[i].Flow {
	case insn.Call, insn.Jump, insn.Branch, insn.IndirectCall:
		return true
	case insn.IndirectJump:
		return len(f.tables) == 0 && !f.takesLabels
	}
	return false
}

// IsTrivial reports whether a library function only works on memory or text, or only ends the process.
func IsTrivial(name string) bool { return slices.Contains(harmless, name) }
