package flow

import (
	"cmp"
	"debug/elf"
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/insn"
	"github.com/uprobe/uprobe/internal/probe/fetch"
)

// Destination is where a tail jump goes. At most one field is set; with none, no probe can tell.
type Destination struct {
	// Address is the target of a direct jump.
	Address elfsym.Address
	// Slot is the word that holds the target, as in the global offset table. A jump to a PLT stub has the stub's slot.
	Slot elfsym.Address
	// Pointer reads the target from the registers at the jump.
	Pointer *fetch.Expr
}

// Binding is what the file says about the contents of a slot.
type Binding struct {
	// Symbol is the name that the loader looks up in every file of the process, or "".
	Symbol string
	// Candidates are the functions of this file that the slot is expected to hold.
	Candidates []elfsym.Address
	// Unbound is what a lazily bound slot holds until its first use, or 0.
	Unbound elfsym.Address
}

// directDestination sees through the PLT, whose stubs only jump on.
func (p *Program) directDestination(target uint64) Destination {
	if !p.image.isStub(target) {
		return Destination{Address: elfsym.Address(target)}
	}
	return Destination{Slot: elfsym.Address(p.stubSlot(target))}
}

// indirectDestination describes the target of the indirect jump whose detail is d.
func (p *Program) indirectDestination(d insn.Detail) Destination {
	pointer, readable := p.jumpTarget(d)
	switch {
	case readable:
		return Destination{Pointer: &pointer}
	case d.Via == insn.NoRegister && d.Memory.Base == insn.NoRegister &&
		d.Memory.Index == insn.NoRegister && !d.Memory.Opaque:
		return Destination{Slot: elfsym.Address(d.Memory.Offset)}
	}
	return Destination{}
}

// stubSlot returns the address of the word that a PLT stub jumps through, or 0.
func (p *Program) stubSlot(stub uint64) uint64 {
	const stubSize = 24
	code := p.image.bytes(stub, stubSize)
	insts := p.decoder.Sweep(nil, code, stub)
	jump := slices.IndexFunc(insts, func(inst insn.Inst) bool { return inst.Flow != insn.Next })
	if jump < 0 || insts[jump].Flow != insn.IndirectJump {
		return 0
	}
	for _, ref := range p.decoder.References(nil, code, insts[:jump+1]) {
		if ref.Loaded {
			return ref.Address
		}
	}
	return 0
}

// Binding predicts what a slot will hold. Another file may define the same name, and a program
// may store something else there, so only a probe that reads the slot knows for certain.
func (p *Program) Binding(slot elfsym.Address) Binding {
	p.mu.Lock()
	defer p.mu.Unlock()
	var binding Binding
	stored := p.pointerAt(uint64(slot))
	if p.image.isStub(stored) {
		binding.Unbound = elfsym.Address(stored)
	}
	name, defined := p.boundAt(uint64(slot))
	binding.Symbol = name
	switch resolver, isIFunc := p.resolverOfSlot(uint64(slot)); {
	case isIFunc:
		binding.Candidates = p.implementationStarts(resolver)
	case defined != 0:
		binding.Candidates = p.definitionAt(defined)
	case name == "" && p.startsFunction(stored):
		binding.Candidates = []elfsym.Address{elfsym.Address(stored)}
	}
	return binding
}

// resolverOfSlot returns the IFUNC resolver whose choice the loader stores in the slot, if there is one.
func (p *Program) resolverOfSlot(slot uint64) (resolver uint64, ok bool) {
	relocation := p.links()[slot]
	if relocation.symbol != 0 {
		return 0, false
	}
	resolver = cmp.Or(relocation.addend, p.pointerAt(slot))
	_, ok = p.file.IFuncSlot(elfsym.Address(resolver))
	return resolver, ok
}

// Definition returns the functions that run when another file calls fn: fn itself, or all that an IFUNC chooses among.
func (p *Program) Definition(fn elfsym.Symbol) []elfsym.Address {
	p.mu.Lock()
	defer p.mu.Unlock()
	if fn.Kind == elfsym.IFunc && p.decoder != nil {
		return p.implementationStarts(uint64(fn.Address))
	}
	return []elfsym.Address{fn.Address}
}

func (p *Program) definitionAt(address uint64) []elfsym.Address {
	if r := p.regionAt(address); r != nil && r.named && r.symbol.Kind == elfsym.IFunc {
		return p.implementationStarts(address)
	}
	return []elfsym.Address{elfsym.Address(address)}
}

func (p *Program) implementationStarts(resolver uint64) (starts []elfsym.Address) {
	r := p.regionAt(resolver)
	if r == nil {
		return nil
	}
	for _, start := range p.choicesOf(r, 0).starts {
		p.implementations[start] = true
		starts = append(starts, elfsym.Address(start))
	}
	return starts
}

// Holder returns the function in which a jump to the address goes on, so that it leaves by that function's exits.
// In a stripped file the function has no name.
func (p *Program) Holder(at elfsym.Address) (elfsym.Symbol, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	address := uint64(at)
	if p.decoder == nil || !p.image.isCode(address) || p.image.isStub(address) {
		return elfsym.Symbol{}, false
	}
	r := p.regionAt(address)
	if r == nil {
		return elfsym.Symbol{}, false
	}
	main := p.analyse(r).main()
	if i, ok := main.landing(address); !ok || !main.live[i] {
		return elfsym.Symbol{}, false
	}
	if r.named {
		return r.symbol, true
	}
	return elfsym.Symbol{Address: elfsym.Address(r.start), Size: r.end - r.start, Local: true}, true
}

// PointedTo returns the functions whose addresses the file's writable data holds, as tables of methods do.
// They are the likely targets of a jump through a pointer.
func (p *Program) PointedTo() (starts []elfsym.Address) {
	p.mu.Lock()
	defer p.mu.Unlock()
	step := uint64(p.arch.WordSize)
	for _, segment := range p.file.ELF().Progs {
		if segment.Type != elf.PT_LOAD || segment.Flags&elf.PF_W == 0 || segment.Filesz > maxScanned {
			continue
		}
		first := (segment.Vaddr + step - 1) / step * step
		for at := first; at+step <= segment.Vaddr+segment.Filesz; at += step {
			if pointer := p.pointerAt(at); pointer != 0 && p.startsFunction(pointer) {
				starts = append(starts, elfsym.Address(pointer))
			}
		}
	}
	slices.Sort(starts)
	return slices.Compact(starts)
}
