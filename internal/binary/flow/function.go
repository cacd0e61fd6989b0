package flow

import (
	"iter"
	"math"
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/insn"
)

const (
	// maxDecoded bounds the instructions kept between questions.
	maxDecoded = 1 << 16
	maxParts   = 64
)

// function is all the code that a call runs before it leaves, callees apart.
type function struct {
	// parts starts with the one that is called.
	parts []*part
	isGo  bool
	// incomplete says why some of the function's code may be missing, or is nil.
	incomplete error
	// overlaps means that a jump lands inside an instruction, so that no boundary but the start is certain.
	overlaps bool
	// firstLanding is the lowest address above the start that anything in the function may jump to.
	firstLanding uint64
	// landings lists every address that anything in the function may jump to.
	landings []uint64
	// tables holds the addresses of the function's jump tables.
	tables            []uint64
	tableLeadsToStart bool
	// takesLabels means that the function computes an address inside itself.
	takesLabels bool

	pending []uint64
}

func (f *function) main() *part { return f.parts[0] }

func (f *function) partAt(address uint64) *part {
	for _, b := range f.parts {
		if b.holds(address) {
			return b
		}
	}
	return nil
}

// instructions yields the live instructions of every part, by index.
func (f *function) instructions() iter.Seq2[*part, int] {
	return func(yield func(*part, int) bool) {
		for _, b := range f.parts {
			for i, live := range b.live {
				if live && !yield(b, i) {
					return
				}
			}
		}
	}
}

func (f *function) giveUp(err error) {
	if f.incomplete == nil {
		f.incomplete = err
	}
}

func (f *function) noteLanding(address uint64) {
	f.landings = append(f.landings, address)
	if address > f.main().start {
		f.firstLanding = min(f.firstLanding, address)
	}
}

// analyse follows control from the start of r.
func (p *Program) analyse(r *region) *function {
	key := [2]uint64{r.start, r.end}
	if f, ok := p.functions[key]; ok {
		return f
	}
	if p.decoded > maxDecoded {
		clear(p.functions)
		p.decoded = 0
	}
	f := &function{isGo: p.file.IsGo(elfsym.Address(r.start)), firstLanding: math.MaxUint64, pending: []uint64{r.start}}
	p.addPart(f, r)
	for examined := 0; examined < len(f.parts); examined++ {
		p.followPending(f)
		p.followUnseenJumps(f, f.parts[examined])
		p.followPending(f)
	}
	p.functions[key] = f
	return f
}

func (p *Program) addPart(f *function, r *region) bool {
	if len(f.parts) == maxParts {
		f.giveUp(uncheckablef("%s is in more than %d parts", p.place(f.main().start), maxParts))
		return false
	}
	f.parts = append(f.parts, p.decode(r))
	return true
}

func (p *Program) followPending(f *function) {
	for len(f.pending) > 0 {
		address := f.pending[len(f.pending)-1]
		f.pending = f.pending[:len(f.pending)-1]
		b := f.partAt(address)
		if b == nil {
			r := p.partHolding(f, address)
			if r == nil || !p.addPart(f, r) {
				continue
			}
			b = f.parts[len(f.parts)-1]
		}
		if i, ok := b.landing(address); ok {
			p.follow(f, b, i)
		} else if address >= b.decodedEnd() {
			f.giveUp(p.undecodable(b))
		} else {
			f.overlaps = true
			f.giveUp(uncheckablef("the jump to %s lands inside an instruction, or data lies among the code",
				p.place(address)))
		}
	}
}

// follow marks the instructions from the i-th until control stops passing to the next.
func (p *Program) follow(f *function, b *part, i int) {
	for ; i < len(b.insts); i++ {
		inst := &b.insts[i]
		if b.live[i] || inst.Flow == insn.Data {
			return
		}
		b.live[i] = true
		if inst.Flow == insn.Next {
			continue
		}
		if inst.Flow.Direct() && (inst.Flow != insn.Call || b.holds(inst.Target)) {
			f.noteLanding(inst.Target)
			f.pending = append(f.pending, inst.Target)
		}
		if !inst.Flow.Continues() {
			return
		}
	}
	if b.decodedEnd() != b.end {
		f.giveUp(p.undecodable(b))
	}
}

func (p *Program) undecodable(b *part) error {
	return uncheckablef("%s is not a known instruction", p.quote(b.decodedEnd()))
}

// followUnseenJumps accounts for code in b that is reached through a table, by an unwinder or by Go's recover.
func (p *Program) followUnseenJumps(f *function, b *part) {
	indirect := false
	for i, inst := range b.insts {
		if inst.Flow == insn.IndirectJump && (b.live[i] || b != f.main() || b.description.HasHandlers) {
			indirect = indirect || !b.open || b.isComputed(i)
		}
		if f.isGo && inst.Flow == insn.Call && !b.live[i] && p.callsGo(inst, "runtime.deferreturn") {
			p.follow(f, b, i)
		}
	}
	if !indirect && !b.description.HasHandlers && !p.isFragment(b.region) {
		return
	}
	if !p.isAllCode(b) {
		f.giveUp(uncheckablef("%s jumps to places that cannot be told from the data or unknown instructions in it",
			p.place(b.start)))
		return
	}
	for i, inst := range b.insts {
		if !b.live[i] && inst.Flow != insn.Trap && (inst.Flow != insn.Next || !b.inspect(i).Idle) {
			p.follow(f, b, i)
		}
	}
	if indirect {
		p.followTables(f, b)
	}
}

// partHolding returns the part of f that a jump to target enters, or nil if that is another function.
func (p *Program) partHolding(f *function, target uint64) *region {
	// To avoid a processor's erratum, an arm64 linker moves one instruction away and jumps back from there.
	if veneer := (&region{start: target, end: target + 8}); p.arch.FixedWidth && p.isVeneer(f, veneer) {
		return veneer
	}
	r := p.regionAt(target)
	switch {
	case r == nil, p.image.isStub(target), p.implementations[r.start]:
		return nil
	case r.named && r.symbol.Kind == elfsym.Cold, !r.named && (p.inFrame(r, target) || p.jumpsBack(f, r)):
		return r
	}
	return nil
}

func (p *Program) isVeneer(f *function, r *region) bool {
	moved := p.decode(r).insts
	if len(moved) != 2 || moved[0].Flow != insn.Next || moved[1].Flow != insn.Jump {
		return false
	}
	i, ok := f.main().holding(moved[1].Target - 1)
	return ok && f.main().insts[i].Target == r.start
}

// jumpsBack reports whether r jumps into the middle of f, as no other compiled function would.
func (p *Program) jumpsBack(f *function, r *region) bool {
	p.scratch = p.decoder.Sweep(p.scratch[:0], p.image.bytes(r.start, r.end-r.start), r.start)
	main := f.main()
	return slices.ContainsFunc(p.scratch, func(inst insn.Inst) bool {
		return inst.Flow.Direct() && inst.Target != main.start && main.holds(inst.Target)
	})
}
