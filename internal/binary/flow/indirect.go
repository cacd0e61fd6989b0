package flow

import (
	"iter"
	"slices"

	"github.com/uprobe/uprobe/internal/binary/cfi"
	"github.com/uprobe/uprobe/internal/binary/insn"
)

const (
	maxTableEntries = 1 << 14
	// lookBehind is how many instructions before a jump are searched for how it was prepared.
	lookBehind = 12
)

// followTables finds where the indirect jumps of b may land. Nothing states a table's length, so each address
// that b mentions is read as one for as long as it points at code: this may find too many landings, but not too few.
func (p *Program) followTables(f *function, b *part) {
	var mentioned []uint64
	for _, ref := range p.decoder.References(nil, b.code, b.insts) {
		if ref.Address != f.main().start && f.partAt(ref.Address) != nil {
			f.takesLabels = true
			f.noteLanding(ref.Address)
		}
		mentioned = append(mentioned, ref.Address)
	}
	slices.Sort(mentioned)
	mentioned = slices.Compact(mentioned)
	for i, table := range mentioned {
		size := uint64(maxTableEntries * p.arch.WordSize)
		if i+1 < len(mentioned) {
			size = min(size, mentioned[i+1]-table)
		}
		if p.followTable(f, table, size) {
			f.tables = append(f.tables, table)
		}
	}
}

// followTable tries each layout that compilers use, and reports whether one leads into f.
func (p *Program) followTable(f *function, table, size uint64) bool {
	if p.followEntries(f, table, size, uint64(p.arch.WordSize), p.pointerAt) {
		return true
	}
	offsetsFrom := func(base uint64) bool {
		return p.followEntries(f, table, size, 4, func(at uint64) uint64 {
			if entry := p.image.bytes(at, 4); len(entry) == 4 {
				return base + uint64(int32(p.arch.Order.Uint32(entry)))
			}
			return 0
		})
	}
	return offsetsFrom(table) || p.got != 0 && offsetsFrom(p.got)
}

func (p *Program) followEntries(f *function, table, size, step uint64, entry func(at uint64) uint64) (inside bool) {
	// After an entry that is not the function's, what follows is probably another table.
	const maxStrays = 64
	strays, toStart := 0, false
	for at := table; at+step <= table+size && strays < maxStrays; at += step {
		target := entry(at)
		switch {
		case target == f.main().end: // a case that cannot happen
		case f.partAt(target) != nil:
			f.noteLanding(target)
			inside = inside || strays == 0 && target != f.main().start
			toStart = toStart || strays == 0 && target == f.main().start
		case !p.image.isCode(target):
			strays = maxStrays
		case strays == 0 && p.isColdCase(f, target):
			f.pending = append(f.pending, target)
			inside = true
		default:
			strays++
		}
	}
	f.tableLeadsToStart = f.tableLeadsToStart || inside && toStart
	return inside
}

// isColdCase reports whether an entry of a table leads to a part of f.
func (p *Program) isColdCase(f *function, target uint64) bool {
	r := p.regionAt(target)
	switch {
	case r == nil:
		return false
	case r.named && r.symbol.Name != f.main().symbol.Name:
		return false
	case !p.isFragment(r) && (r.named || !p.jumpsBack(f, r)):
		return false
	}
	_, ok := p.decode(r).landing(target)
	return ok
}

// leadingTo yields the index of each instruction in the short straight run before the i-th, nearest first.
func (b *part) leadingTo(i int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for j := i - 1; j >= max(0, i-lookBehind); j-- {
			if flow := b.insts[j].Flow; flow != insn.Next && flow != insn.Branch || !yield(j) {
				return
			}
		}
	}
}

// isComputed reports whether an indirect jump's target comes from an index or a sum, rather than from a plain pointer.
func (b *part) isComputed(i int) bool {
	jump := b.inspect(i)
	if jump.Untracked || jump.Via == insn.NoRegister {
		return jump.Untracked || jump.Memory.Index != insn.NoRegister
	}
	for j := range b.leadingTo(i) {
		if d := b.inspect(j); d.Writes.Has(jump.Via) {
			return d.Adds || d.Memory.Index != insn.NoRegister
		}
	}
	return false
}

// tableOf finds the array that the i-th instruction indexes, where the code shows that.
func (b *part) tableOf(i int, operand insn.Memory) (address uint64, ok bool) {
	if operand.Base == insn.NoRegister {
		return uint64(operand.Offset), true
	}
	j, ok := b.writerOf(i, operand.Base)
	if !ok {
		return 0, false
	}
	refs := b.decoder.References(nil, b.bytesOf(j), b.insts[j:j+1])
	if len(refs) != 1 || refs[0].Loaded {
		return 0, false
	}
	return refs[0].Address + uint64(operand.Offset), true
}

// writerOf finds what sets a register for the i-th instruction: one just before it, or else the only one in b.
func (b *part) writerOf(i int, register insn.Register) (writer int, ok bool) {
	for j := range b.leadingTo(i) {
		if b.inspect(j).Writes.Has(register) {
			return j, true
		}
	}
	writers := 0
	for j := range b.insts {
		if b.inspect(j).Writes.Has(register) {
			writer = j
			writers++
		}
	}
	return writer, writers == 1
}

// frameAtJump returns the frame that is still in place at the i-th instruction, if there is known to be one.
func (p *Program) frameAtJump(b *part, i int) (cfi.Frame, bool) {
	if !p.inFrame(b.region, b.insts[i].Address) {
		return cfi.Frame{}, false
	}
	frame, _ := b.frameAt(b.insts[i].Address)
	// Some compilers do not describe epilogues: the frame has gone if its register changed and its description did not.
	for j := range b.leadingTo(i) {
		d := b.inspect(j)
		if p.onSP(frame) && d.Grows < 0 || !frame.Computed && d.Writes.Has(insn.Register(frame.Register)) {
			if before, _ := b.frameAt(b.insts[j].Address); before == frame {
				return cfi.Frame{}, false
			}
		}
	}
	return frame, true
}
