package flow

import (
	"errors"
	"fmt"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/insn"
)

// BackEdges returns the jumps from inside fn to its own first instruction. After one of them, a probe at the
// entry fires for another round of a loop and not for a call. It fails if one cannot be found or probed.
func (p *Program) BackEdges(fn elfsym.Symbol) ([]Exit, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.decoder == nil {
		return nil, nil
	}
	f, err := p.called(fn)
	if err != nil {
		return nil, err
	}
	if f.tableLeadsToStart {
		return nil, errors.New("a jump table leads back to its first instruction")
	}
	var edges []Exit
	for b, i := range f.instructions() {
		if !p.isBackEdge(f, b, i) {
			continue
		}
		edge := Exit{Loop: true}
		if b.insts[i].Flow == insn.Branch {
			edge.Guard = p.conditionGuard(b, i, true)
			if edge.Guard == nil {
				return nil, fmt.Errorf("%s loops on a condition that a probe cannot read", p.quote(b.insts[i].Address))
			}
		}
		if err := p.placeExit(f, b, i, &edge); err != nil {
			return nil, err
		}
		edges = append(edges, edge)
	}
	if len(edges) > 0 && f.incomplete != nil {
		return nil, fmt.Errorf("its loops cannot all be found: %w", f.incomplete)
	}
	return edges, nil
}

// isBackEdge reports whether the i-th instruction of b jumps to the start of f for another round of a loop.
// Go's jump there after growing the stack does not count, as the entry's probe comes after the stack check.
func (p *Program) isBackEdge(f *function, b *part, i int) bool {
	inst := b.insts[i]
	jumps := inst.Flow == insn.Jump || inst.Flow == insn.Branch
	return jumps && inst.Target == f.main().start && !p.retriesStackCheck(f, b, i) && !p.callsItself(f, b, i)
}

// callsItself reports whether the i-th instruction of b is a tail call of f itself. That follows an epilogue, whereas
// a compiler sets up a frame once for all the rounds of a loop. Without a frame, nothing tells the two apart.
func (p *Program) callsItself(f *function, b *part, i int) bool {
	if inst := b.insts[i]; inst.Flow != insn.Jump || inst.Target != f.main().start || f.isGo {
		return false
	}
	if _, inFrame := p.frameAtJump(b, i); inFrame {
		return false
	}
	for j := range b.leadingTo(i) {
		if b.inspect(j).Grows < 0 || p.inFrame(b.region, b.insts[j].Address) {
			return true
		}
	}
	return false
}
