package elfsym

import (
	"debug/elf"
	"errors"
	"fmt"
)

// Relocation is a place that the loader writes to.
type Relocation struct {
	At Address
	// Size is the number of bytes written. Where the type is unfamiliar it is that of a word.
	Size int
	// Type is one of the machine's R_* constants. It is 0 in a RELR table, whose entries all add the load bias.
	Type uint32
	// Symbol is an index for [File.DynamicSymbol], or 0 for an address in this file.
	Symbol uint32
	// Addend is 0 in the formats that keep it in the relocated word.
	Addend Address
}

// These tags are missing from debug/elf.
const (
	tagRELRSize        elf.DynTag = 35
	tagRELR            elf.DynTag = 36
	tagAndroidREL      elf.DynTag = 0x6000000f
	tagAndroidRELSize  elf.DynTag = 0x60000010
	tagAndroidRELA     elf.DynTag = 0x60000011
	tagAndroidRELASize elf.DynTag = 0x60000012
	tagAndroidRELR     elf.DynTag = 0x6fffe000
	tagAndroidRELRSize elf.DynTag = 0x6fffe001
)

// relocationFormat decodes one table of relocations.
type relocationFormat func(f *File, table *region, visit func(Relocation)) error

// EachRelocation visits the relocations that are applied when the file is loaded. Like the loader, it finds them
// through PT_DYNAMIC, and reads the REL, RELA, RELR and Android's packed formats. It may visit one twice.
// After an error it has visited those that could be read.
func (f *File) EachRelocation(visit func(Relocation)) error {
	var problems error
	read := func(format relocationFormat, at, size uint64) {
		table := f.regionAt(Address(at), size)
		if uint64(table.r.Size()) < size {
			problems = errors.Join(problems, errTableCutShort)
		}
		problems = errors.Join(problems, format(f, table, visit))
	}
	if f.prog(elf.PT_DYNAMIC) == nil {
		// A static program applies its own, for its IFUNCs. Only their sections say where they are.
		for _, s := range f.elf.Sections {
			switch {
			case s.Flags&elf.SHF_ALLOC == 0:
			case s.Type == elf.SHT_REL:
				read(readREL, s.Addr, s.Size)
			case s.Type == elf.SHT_RELA:
				read(readRELA, s.Addr, s.Size)
			}
		}
	}
	tags := f.dynamic().tags
	pltFormat := readREL
	if elf.DynTag(tags[elf.DT_PLTREL]) == elf.DT_RELA {
		pltFormat = readRELA
	}
	for _, table := range []struct {
		address, size elf.DynTag
		format        relocationFormat
	}{
		{tagRELR, tagRELRSize, readRELR},
		{tagAndroidRELR, tagAndroidRELRSize, readRELR},
		{tagAndroidREL, tagAndroidRELSize, readAndroidPacked},
		{tagAndroidRELA, tagAndroidRELASize, readAndroidPacked},
		{elf.DT_REL, elf.DT_RELSZ, readREL},
		{elf.DT_RELA, elf.DT_RELASZ, readRELA},
		{elf.DT_JMPREL, elf.DT_PLTRELSZ, pltFormat},
	} {
		if size := tags[table.size]; size > 0 {
			read(table.format, tags[table.address], size)
		}
	}
	if problems != nil {
		return fmt.Errorf("cannot read the relocations of %s: %w", f.options.name, problems)
	}
	return nil
}

var errTableCutShort = errors.New("a table is cut short")

// eachRecord visits the records of a table, each of the given number of words.
func (f *File) eachRecord(table *region, words int, visit func(record []byte)) error {
	size := words * f.wordSize()
	return table.pass(func(_ int64, piece []byte) (used int) {
		for ; used+size <= len(piece); used += size {
			visit(piece[used:])
		}
		return used
	})
}

func readREL(f *File, table *region, visit func(Relocation)) error {
	word := f.wordSize()
	return f.eachRecord(table, 2, func(record []byte) {
		f.visitRelocation(f.word(record), f.word(record[word:]), 0, visit)
	})
}

func readRELA(f *File, table *region, visit func(Relocation)) error {
	word := f.wordSize()
	return f.eachRecord(table, 3, func(record []byte) {
		f.visitRelocation(f.word(record), f.word(record[word:]), f.word(record[2*word:]), visit)
	})
}

// readRELR reads a table in which an even entry is an address, and an odd one is a bitmap of the words that follow.
func readRELR(f *File, table *region, visit func(Relocation)) error {
	word := f.wordSize()
	var next Address
	return f.eachRecord(table, 1, func(record []byte) {
		entry := f.word(record)
		if entry&1 == 0 {
			visit(Relocation{At: Address(entry), Size: word})
			next = Address(entry) + Address(word)
			return
		}
		for bit := 1; bit < 8*word; bit++ {
			if entry>>bit&1 != 0 {
				visit(Relocation{At: next, Size: word})
			}
			next += Address(word)
		}
	})
}

// visitRelocation takes the fields of an Elf_Rela.
func (f *File) visitRelocation(at, info, addend uint64, visit func(Relocation)) {
	r := Relocation{At: Address(at), Size: f.wordSize(), Addend: Address(addend)}
	if f.elf.Class == elf.ELFCLASS32 {
		r.At, r.Addend = Address(uint32(at)), Address(uint32(addend))
		r.Type, r.Symbol = elf.R_TYPE32(uint32(info)), elf.R_SYM32(uint32(info))
	} else {
		r.Type, r.Symbol = elf.R_TYPE64(info), elf.R_SYM64(info)
	}
	if f.elf.Machine == elf.EM_X86_64 {
		switch elf.R_X86_64(r.Type) {
		case elf.R_X86_64_32, elf.R_X86_64_32S, elf.R_X86_64_PC32, elf.R_X86_64_SIZE32:
			r.Size = 4
		}
	}
	const typeNone = 0 // on every machine
	if r.Type != typeNone {
		visit(r)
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
	_ = f.EachRelocation(func(r Relocation) { // one that cannot be read is not found
		if r.Type == irelative && (r.Addend == resolver || r.Addend == 0 && f.pointerAt(r.At) == resolver) {
			slot, ok = r.At, true
		}
	})
	return slot, ok
}
