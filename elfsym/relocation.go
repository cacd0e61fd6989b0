package elfsym

import "debug/elf"

type relocation struct {
	at, addend Address
	kind       uint32
}

// eachRelocation visits the loader's relocations in sections of one type. Those of SHT_REL have no addend.
func (f *File) eachRelocation(sectionType elf.SectionType, visit func(relocation)) {
	word := f.wordSize()
	size := 2 * word
	if sectionType == elf.SHT_RELA {
		size += word
	}
	for _, s := range f.elf.Sections {
		if s.Type != sectionType || s.Flags&elf.SHF_ALLOC == 0 {
			continue
		}
		_ = newRegion(f.os, int64(s.Offset), int64(s.FileSize)).pass(func(_ int64, piece []byte) (used int) { // unreadable is not found
			for ; used+size <= len(piece); used += size {
				r := relocation{at: Address(f.word(piece[used:])), kind: uint32(f.word(piece[used+word:]))}
				if word == 4 {
					r.kind = elf.R_TYPE32(r.kind)
				}
				if sectionType == elf.SHT_RELA {
					r.addend = Address(f.word(piece[used+2*word:]))
				}
				visit(r)
			}
			return used
		})
	}
}

// pointerAt returns the word that the file stores at an address, or 0.
func (f *File) pointerAt(at Address) Address {
	b := make([]byte, f.wordSize())
	if _, err := f.ReadAt(b, at); err != nil {
		return 0
	}
	return Address(f.word(b))
}

// IFuncSlot returns the address of a word in which the loader stores the choice
// of the IFUNC whose resolver is given. There is one only if the file itself calls the IFUNC.
func (f *File) IFuncSlot(resolver Address) (slot Address, ok bool) {
	irelative, known := map[elf.Machine]uint32{
		elf.EM_X86_64:  uint32(elf.R_X86_64_IRELATIVE),
		elf.EM_386:     uint32(elf.R_386_IRELATIVE),
		elf.EM_AARCH64: uint32(elf.R_AARCH64_IRELATIVE),
	}[f.elf.Machine]
	if !known {
		return 0, false
	}
	f.eachRelocation(elf.SHT_RELA, func(r relocation) {
		if r.kind == irelative && r.addend == resolver {
			slot, ok = r.at, true
		}
	})
	f.eachRelocation(elf.SHT_REL, func(r relocation) {
		if r.kind == irelative && f.pointerAt(r.at) == resolver {
			slot, ok = r.at, true
		}
	})
	return slot, ok
}
