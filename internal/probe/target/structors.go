package target

import (
	"slices"

	"github.com/uprobe/uprobe/elfsym"
)

// A C++ compiler makes up to three functions of one constructor or destructor, told apart by a
// digit: D0 destroys and frees, D1 destroys a whole object, D2 a base. Each may call a later one.

// withoutForwarders drops the variants that pass their call on to another, which would count it again.
func withoutForwarders(file *File, found []elfsym.Symbol) []elfsym.Symbol {
	variants := map[string][]elfsym.Symbol{}
	for _, fn := range found {
		if fn.Name != fn.Linkage && fn.Suffix == "" {
			variants[fn.Name] = append(variants[fn.Name], fn)
		}
	}
	forwards := map[elfsym.Address]bool{}
	for _, group := range variants {
		const maxVariants = 6 // more are Rust's instantiations, or static namesakes
		if len(group) > maxVariants {
			continue
		}
		for _, fn := range group {
			if slices.ContainsFunc(group, func(later elfsym.Symbol) bool { return forwardsTo(file, fn, later) }) {
				forwards[fn.Address] = true
			}
		}
	}
	return slices.DeleteFunc(found, func(fn elfsym.Symbol) bool { return forwards[fn.Address] })
}

func forwardsTo(file *File, fn, later elfsym.Symbol) bool {
	if fn.Address == later.Address || !isLaterVariant(fn.Linkage, later.Linkage) {
		return false
	}
	program, err := file.Code()
	return err == nil && program.CallsDirectly(fn, later.Address)
}

// isLaterVariant reports two linkage names that differ only in the digit after a C or D, the second's being higher.
func isLaterVariant(first, later string) bool {
	i := 0
	for i < len(first) && i < len(later) && first[i] == later[i] {
		i++
	}
	return i > 0 && i < len(first) && len(first) == len(later) && (first[i-1] == 'C' || first[i-1] == 'D') &&
		first[i] < later[i] && first[i+1:] == later[i+1:]
}

// withoutOwnCopies drops the copies of a constructor or destructor inside its other variants, which are probed anyway.
func withoutOwnCopies(copies []Site, found []elfsym.Symbol) []Site {
	return slices.DeleteFunc(copies, func(inlined Site) bool {
		holder := inlined.Func
		return holder.Name == inlined.Name && slices.ContainsFunc(found, func(later elfsym.Symbol) bool {
			return later.Address != holder.Address && isLaterVariant(holder.Linkage, later.Linkage)
		})
	})
}
