package flow

import (
	"debug/elf"
	"fmt"

	"github.com/uprobe/uprobe/elfsym"
)

// link is what the loader writes to a word.
type link struct {
	// symbol is an index into the dynamic symbols, or 0 for an address in this file.
	symbol uint32
	addend uint64
}

func (p *Program) word(b []byte) uint64 {
	if p.arch.WordSize == 4 {
		return uint64(p.arch.Order.Uint32(b))
	}
	return p.arch.Order.Uint64(b)
}

// readLinks maps each relocated word to what the loader writes there, unless the word itself says that.
func (p *Program) readLinks() map[uint64]link {
	links := map[uint64]link{}
	_ = p.file.EachRelocation(func(r elfsym.Relocation) { // callers treat what is missing as unknown
		if r.Symbol != 0 || r.Addend != 0 {
			links[uint64(r.At)] = link{symbol: r.Symbol, addend: uint64(r.Addend)}
		}
	})
	return links
}

// readRelocatedCode returns the set of the bytes of code that the loader changes.
func (p *Program) readRelocatedCode() (map[uint64]bool, error) {
	_, tagged := p.file.DynamicValue(elf.DT_TEXTREL)
	flags, _ := p.file.DynamicValue(elf.DT_FLAGS)
	if !tagged && elf.DynFlag(flags)&elf.DF_TEXTREL == 0 {
		return nil, nil // the loader does not make this file's code writable
	}
	relocated := map[uint64]bool{}
	err := p.file.EachRelocation(func(r elfsym.Relocation) {
		for i := range uint64(r.Size) {
			at := uint64(r.At) + i
			if s := p.image.segment(at); s != nil && s.Flags&elf.PF_X != 0 {
				relocated[at] = true
			}
		}
	})
	return relocated, err
}

// relocationRefusal says why the loader's work forbids a probe on the instruction from start to end, or is "".
func (p *Program) relocationRefusal(start, end uint64) string {
	relocated, err := p.relocatedCode()
	if err != nil {
		return fmt.Sprintf("the loader may change it (%v)", err)
	}
	for at := start; at < end; at++ {
		if relocated[at] {
			return "the loader changes it, and the kernel would run it as it is in the file"
		}
	}
	return ""
}

// dynamicSymbol returns a symbol's name, and its address if this file defines it.
func (p *Program) dynamicSymbol(index uint32) (name string, address uint64) {
	symbol, ok := p.dynamicSymbols[index]
	if !ok {
		symbol.Name, symbol.Address = p.file.DynamicSymbol(index)
		p.dynamicSymbols[index] = symbol
	}
	return symbol.Name, uint64(symbol.Address)
}

// pointerAt returns the address that a word holds once the file is loaded, or 0 if that is in another file.
func (p *Program) pointerAt(at uint64) uint64 {
	stored := p.image.bytes(at, uint64(p.arch.WordSize))
	if len(stored) < p.arch.WordSize {
		return 0
	}
	if value := p.word(stored); value != 0 {
		return value
	}
	// Some linkers leave the word zero, and the value in its relocation alone.
	l := p.links()[at]
	if l.symbol == 0 {
		return l.addend
	}
	if _, address := p.dynamicSymbol(l.symbol); address != 0 {
		return address + l.addend
	}
	return 0
}

// boundAt names the symbol that the loader binds to a slot.
func (p *Program) boundAt(slot uint64) (name string, address uint64) {
	if l := p.links()[slot]; l.symbol != 0 {
		return p.dynamicSymbol(l.symbol)
	}
	return "", 0
}

// stubTarget names the symbol that a stub in the procedure linkage table leads to.
func (p *Program) stubTarget(stub uint64) (name string, address uint64) {
	return p.boundAt(p.stubSlot(stub))
}
