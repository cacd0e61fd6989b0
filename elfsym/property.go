package elfsym

import "debug/elf"

const noteProperties = 5 // NT_GNU_PROPERTY_TYPE_0, owner "GNU"

// SupportsShadowStack reports whether the file is marked as fit to run with a shadow stack: x86-64's SHSTK or
// arm64's Guarded Control Stack. The C library turns one on only if a program and all its libraries are.
func (f *File) SupportsShadowStack() bool {
	switch f.elf.Machine {
	case elf.EM_X86_64:
		const features, shadowStack = 0xc0000002, 1 << 1 // GNU_PROPERTY_X86_FEATURE_1_AND
		return f.property(features)&shadowStack != 0
	case elf.EM_AARCH64:
		const features, guardedControlStack = 0xc0000000, 1 << 2 // GNU_PROPERTY_AARCH64_FEATURE_1_AND
		return f.property(features)&guardedControlStack != 0
	}
	return false
}

// property returns the first four bytes of a GNU property, or 0 if the file lacks it.
func (f *File) property(wanted uint32) uint32 {
	const headerSize, valueSize = 8, 4
	order, word := f.elf.ByteOrder, uint64(f.wordSize())
	for _, p := range f.elf.Progs {
		if p.Type != elf.PT_NOTE && p.Type != elf.PT_GNU_PROPERTY {
			continue
		}
		notes, _ := readNotes(p.Open(), order, p.Align, "GNU", noteProperties) // the loader skips a broken note too
		for _, note := range notes {
			for len(note) >= headerSize+valueSize {
				if order.Uint32(note) == wanted {
					return order.Uint32(note[headerSize:])
				}
				padded := (uint64(order.Uint32(note[4:])) + word - 1) &^ (word - 1)
				note = note[min(headerSize+padded, uint64(len(note))):]
			}
		}
	}
	return 0
}
