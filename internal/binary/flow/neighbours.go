package flow

import (
	"cmp"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/insn"
)

// Hand-written functions jump into the middle of others from the same source file, which the linker keeps together.
// Such jumps are sought in a function's own block and in those on either side.
const neighbourhood = insn.FarReach / 2

// jump is some bytes that look like a direct jump or call.
type jump struct{ from, to uint64 }

// mayBeAssembly is false for a function whose mangled name shows that a C++ or Rust compiler made it.
func mayBeAssembly(fn elfsym.Symbol) bool {
	return !strings.HasPrefix(fn.Linkage, "_Z") && !strings.HasPrefix(fn.Linkage, "_R") || fn.Name == fn.Linkage
}

// foreignLanding returns the lowest address after the start of f, and up to last, at which other code may enter it.
func (p *Program) foreignLanding(f *function, last uint64) (landing uint64, found bool) {
	b := f.main()
	if inner, ok := p.file.FunctionAt(elfsym.Address(last)); ok && uint64(inner.Address) > b.start {
		landing, found = uint64(inner.Address), true
	}
	consider := func(from, to uint64) {
		if b.start < to && to <= last && (!found || to < landing) && f.partAt(from) == nil && p.mayJump(from, to) {
			landing, found = to, true
		}
	}
	segment := p.image.segment(b.start)
	near := b.start - min(insn.NearReach, b.start-segment.Vaddr)
	p.decoder.NearJumps(p.image.bytes(near, last+insn.NearReach-near), near, consider)

	own := b.start / neighbourhood
	for block := max(own, 1) - 1; block <= own+1; block++ {
		jumps := p.farJumpsIn(max(block*neighbourhood, segment.Vaddr), (block+1)*neighbourhood)
		i, _ := slices.BinarySearchFunc(jumps, b.start+1, func(j jump, to uint64) int { return cmp.Compare(j.to, to) })
		for ; i < len(jumps) && jumps[i].to <= last; i++ {
			consider(jumps[i].from, jumps[i].to)
		}
	}
	return landing, found
}

// farJumpsIn lists, by target, what looks like a jump between start and end.
func (p *Program) farJumpsIn(start, end uint64) []jump {
	if start >= end {
		return nil
	}
	jumps, ok := p.farJumps[start]
	if ok {
		return jumps
	}
	code := p.image.bytes(start, end-start+insn.MaxSize)
	p.decoder.FarJumps(code, start, func(from, to uint64) { jumps = append(jumps, jump{from, to}) })
	slices.SortFunc(jumps, func(a, b jump) int { return cmp.Compare(a.to, b.to) })
	if len(p.farJumps) == maxBlocks {
		clear(p.farJumps)
	}
	p.farJumps[start] = jumps
	return jumps
}

// mayJump is false only if the bytes at from are known not to be part of a jump to the given target.
func (p *Program) mayJump(from, to uint64) bool {
	r := p.regionAt(from)
	if r == nil {
		r = p.unsizedAt(from)
	}
	if r == nil {
		return p.image.isCode(from)
	}
	b := p.analyse(r).main()
	i, ok := b.holding(from)
	return !ok || b.insts[i].Flow.Direct() && b.insts[i].Target == to
}
