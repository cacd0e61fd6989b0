package code

import (
	"bytes"
	"debug/elf"

	"github.com/uprobe/uprobe/internal/code/insn"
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

func (p *Program) readLinks() map[uint64]link {
	links := map[uint64]link{}
	word := p.arch.WordSize
	for _, s := range p.file.ELF().Sections {
		if s.Flags&elf.SHF_ALLOC == 0 || s.Type != elf.SHT_RELA && s.Type != elf.SHT_REL {
			continue
		}
		size, symbolShift := 2*word, 32
		if s.Type == elf.SHT_RELA {
			size += word
		}
		if word == 4 {
			symbolShift = 8
		}
		for data := p.image.bytes(s.Addr, s.Size); len(data) >= size; data = data[size:] {
			l := link{symbol: uint32(p.word(data[word:]) >> symbolShift)}
			if s.Type == elf.SHT_RELA {
				l.addend = p.word(data[2*word:])
			}
			links[p.word(data)] = l
		}
	}
	return links
}

func hasTextRelocations(headers *elf.File) bool {
	tag, _ := headers.DynValue(elf.DT_TEXTREL)
	flags, _ := headers.DynValue(elf.DT_FLAGS)
	return len(tag) > 0 || len(flags) > 0 && flags[0]&uint64(elf.DF_TEXTREL) != 0
}

// isRelocated reports whether the loader changes an instruction.
func (p *Program) isRelocated(inst insn.Inst) bool {
	for at := inst.Address; p.textRelocations && at < inst.End(); at++ {
		if _, ok := p.links()[at]; ok {
			return true
		}
	}
	return false
}

// dynamicSymbol returns a symbol's name, and its address if this file defines it.
func (p *Program) dynamicSymbol(index uint32) (name string, address uint64) {
	const maxName = 1024
	headers := p.file.ELF()
	table := headers.SectionByType(elf.SHT_DYNSYM)
	if table == nil || int64(table.Link) >= int64(len(headers.Sections)) {
		return "", 0
	}
	size, valueAt, sectionAt := uint64(elf.Sym64Size), 8, 6
	if p.arch.WordSize == 4 {
		size, valueAt, sectionAt = elf.Sym32Size, 4, 14
	}
	entry := p.image.bytes(table.Addr+uint64(index)*size, size)
	if uint64(len(entry)) < size {
		return "", 0
	}
	text := p.image.bytes(headers.Sections[table.Link].Addr+uint64(p.arch.Order.Uint32(entry)), maxName)
	text, _, _ = bytes.Cut(text, []byte{0})
	if p.arch.Order.Uint16(entry[sectionAt:]) != uint16(elf.SHN_UNDEF) {
		address = p.word(entry[valueAt:])
	}
	return string(text), address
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
	const stubSize = 24
	code := p.image.bytes(stub, stubSize)
	insts := p.decoder.Sweep(nil, code, stub)
	for i, inst := range insts {
		if inst.Flow == insn.Next {
			continue
		}
		for _, ref := range p.decoder.References(nil, code, insts[:i+1]) {
			if name, address := p.boundAt(ref.Address); name != "" {
				return name, address
			}
		}
		break
	}
	return "", 0
}
