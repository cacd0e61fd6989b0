package flow

import (
	"errors"
	"fmt"
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/insn"
)

// maxStandInDistance is how many instructions away a stand-in is sought.
const maxStandInDistance = 8

// CheckOrMove returns the instruction at an address if [Program.Check] accepts it. Otherwise it returns a stand-in:
// a neighbour that runs exactly when that instruction does, with everything in needs the same.
// If there is none, the error is that of Check.
func (p *Program) CheckOrMove(at elfsym.Address, needs Needs) (Point, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	address := uint64(at)
	refusal := p.check(address)
	if refusal == nil {
		return Point{Address: at}, nil
	}
	r := p.regionAt(address)
	if r == nil || p.decoder == nil || errors.Is(refusal, ErrUncheckable) || p.checkPlace(address) != nil {
		return Point{}, refusal
	}
	f := p.analyse(r)
	b := f.main()
	i, ok := b.holding(address)
	if !ok || b.insts[i].Address != address || !b.live[i] {
		return Point{}, refusal
	}
	walk := p.newEntryWalk(f, needs)
	for _, step := range []int{1, -1} {
		if j, ok := walk.standIn(i, step); ok {
			return Point{
				Address:  elfsym.Address(b.insts[j].Address),
				Emulated: b.inspect(j).Emulated,
				Why:      fmt.Sprintf("`%s` cannot be probed, as %s", p.text(address), p.refusal(b, i, b.inspect(i))),
			}, nil
		}
	}
	return Point{}, refusal
}

// standIn looks for a stand-in for the i-th instruction: forwards if step is 1, and backwards if it is -1.
func (w *entryWalk) standIn(i, step int) (index int, found bool) {
	b := w.f.main()
	for range maxStandInDistance {
		passed := min(i, i+step)
		if passed < 0 || passed+1 >= len(b.insts) || !w.isOnlyWayToNext(b, passed) {
			break
		}
		d := b.inspect(passed)
		// The site may be in a frame, where any store could be to a variable.
		if d.Grows != 0 || d.Stores && w.needs.Memory || w.obstacle(passed, d, 0, false) != "" {
			break
		}
		i += step
		d = b.inspect(i)
		if w.program.refusal(b, i, d) == "" && (!w.f.isGo || !w.program.mayRestart(d)) {
			return i, true
		}
	}
	return 0, false
}

// isOnlyWayToNext reports whether the instruction after the i-th runs exactly when the i-th does.
func (w *entryWalk) isOnlyWayToNext(b *part, i int) bool {
	next := b.insts[i].End()
	if !b.live[i] || b.insts[i].Flow != insn.Next || w.blindAnywhere || w.blindInFrame {
		return false
	}
	if slices.Contains(w.f.landings, next) {
		return false
	}
	if mayBeAssembly(b.symbol) {
		_, entered := w.program.foreignLanding(w.f, next)
		return !entered
	}
	return true
}
