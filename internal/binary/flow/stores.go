package flow

import (
	"math/bits"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/insn"
)

// Store is an instruction that may do `*To = Value`. Both are registers, by their DWARF numbers.
type Store struct {
	Address   elfsym.Address
	To, Value uint64
}

// PointerStores returns the instructions of fn that store one register at the very address in another.
// A function that gives a result through a pointer does so at one of them, unless it leaves that to a callee.
func (p *Program) PointerStores(fn elfsym.Symbol) ([]Store, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.decoder == nil {
		return nil, p.undecodedMachine("a function's stores cannot be found")
	}
	f, err := p.called(fn)
	if err != nil {
		return nil, err
	}
	var stores []Store
	for b, i := range f.instructions() {
		address := b.insts[i].Address
		code := b.code[address-b.start:]
		detail := p.decoder.Inspect(code, address)
		memory := detail.Memory
		isPlain := memory.Base != insn.NoRegister && memory.Index == insn.NoRegister && memory.Offset == 0
		if !detail.Stores || detail.Grows != 0 || !isPlain || memory.Opaque {
			continue
		}
		values := uint64(p.decoder.Transfer(code, address).Reads &^ (1 << memory.Base))
		if bits.OnesCount64(values) == 1 {
			stores = append(stores, Store{elfsym.Address(address), uint64(memory.Base), uint64(bits.TrailingZeros64(values))})
		}
	}
	return stores, nil
}
