package elfsym

import (
	"debug/elf"
	"slices"
)

// IsProgram tells a program from a library. A file that is both, such as glibc's libc, counts as a library.
func (f *File) IsProgram() bool {
	if f.elf.Type == elf.ET_EXEC {
		return true
	}
	if f.Soname() != "" {
		return false
	}
	flags, _ := f.DynamicValue(elf.DT_FLAGS_1)
	return elf.DynFlag1(flags)&elf.DF_1_PIE != 0 ||
		slices.ContainsFunc(f.elf.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}
