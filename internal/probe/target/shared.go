package target

import (
	"slices"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
)

// A linker or compiler may fold functions whose code is identical into one. A probe there sees the calls of all.
// The symbol table shows that just as it shows aliases, which are only more names for one function.

// markFolded marks a site approximate if its code belongs to several functions.
func (r *resolver) markFolded(site *Site) {
	if site.Kind == USDT || site.IFunc || site.Func.Name == "" {
		return
	}
	names := site.File.foldedAt(site.Func.Address)
	if len(names) > 0 {
		site.Approximate = true
		r.notes.under("Functions that share their code are counted together, as approximate", strings.Join(names, " = "))
	}
}

// foldedAt returns the names of the functions that start at an address, or nil if there is only one function.
func (f *File) foldedAt(address elfsym.Address) []string {
	names, asked := f.folded[address]
	if !asked && !f.IsGo(address) {
		names = f.findFolded(address)
		f.folded[address] = names
	}
	return names
}

func (f *File) findFolded(address elfsym.Address) []string {
	var mangled, plain []string
	for _, fn := range f.FunctionsAt(address) {
		switch {
		case fn.Hidden || fn.Size == 0 || fn.Kind != elfsym.Func:
		case strings.HasPrefix(fn.Linkage, "_ZT") || strings.HasPrefix(fn.Linkage, "_ZG"): // thunks and other helpers
		case fn.Name+fn.Suffix != fn.Linkage:
			// The variants of a constructor or destructor have one name in the source.
			mangled = append(mangled, fn.Name)
		case !fn.Weak && !strings.HasPrefix(fn.Name, "_"):
			// C libraries make their aliases weak, or give them reserved names or the 64 of large files.
			plain = append(plain, fn.Name)
		}
	}
	slices.Sort(mangled)
	mangled = slices.Compact(mangled)
	if len(mangled) > 1 {
		return mangled
	}
	slices.Sort(plain)
	plain = slices.Compact(plain)
	plain = slices.DeleteFunc(slices.Clone(plain), func(name string) bool {
		return strings.Contains(name, "64") && slices.Contains(plain, strings.Replace(name, "64", "", 1))
	})
	names := slices.Concat(mangled, plain)
	if len(names) < 2 || len(mangled) == 0 && f.areAliases(names, address) {
		return nil
	}
	return names
}

// areAliases reports whether the debug information shows the names to be those of one function.
func (f *File) areAliases(names []string, address elfsym.Address) bool {
	data, _ := f.DebugInfo() // what cannot be read shows nothing
	if data == nil {
		return false
	}
	defined, known := data.CountDefined(names, address)
	return known && defined < 2
}
