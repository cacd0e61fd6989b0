package target

import (
	"slices"

	"github.com/uprobe/uprobe/elfsym"
)

// markShort marks approximate every site of the functions that are known to have calls which no site sees.
func markShort(sites []Site, short []elfsym.Symbol) {
	names, addresses := map[string]bool{}, map[elfsym.Address]bool{}
	for _, fn := range short {
		names[fn.Name], addresses[fn.Address] = true, true
	}
	for i := range sites {
		site := &sites[i]
		// The address finds the aliases, which the debug information does not know.
		site.Approximate = site.Approximate || names[site.Name] || addresses[site.Address]
	}
}

// splitFunctions returns the .part clones. GCC makes one in order to inline the rest of its function.
func splitFunctions(found []elfsym.Symbol) []elfsym.Symbol {
	return slices.DeleteFunc(slices.Clone(found), func(fn elfsym.Symbol) bool { return !isPart(fn) })
}

// inlinedAmong returns those of the functions that the file shows to be inlined somewhere.
func (r *resolver) inlinedAmong(file *File, found []elfsym.Symbol) []elfsym.Symbol {
	if r.opts.NoInlines {
		return nil
	}
	var inlined, others []elfsym.Symbol
	for _, fn := range found {
		switch {
		case fn.Kind != elfsym.Func: // what is inlined under an IFUNC's name goes on to call it
		case file.IsGo(fn.Address) && file.goInlined() != nil:
			if file.goInlined()[fn.Linkage] {
				inlined = append(inlined, fn)
			}
		default:
			others = append(others, fn)
		}
	}
	if len(others) == 0 {
		return inlined
	}
	data, err := file.DebugInfo()
	if data != nil {
		others, err = data.InlinedAmong(others)
		inlined = append(inlined, others...)
	}
	if err != nil {
		r.notes.addf("It is not known which functions were inlined: %v", err)
	}
	return inlined
}
