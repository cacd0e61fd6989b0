package target

import (
	"slices"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
)

// A C++ method that is called through a second or virtual base is reached by a thunk, which adjusts "this".
// GCC may copy the method into the thunk instead of jumping to it, and DWARF does not record that copy.

// readThunks lists a file's thunks by the linkage name of their method.
func readThunks(file *elfsym.File) map[string][]elfsym.Symbol {
	thunks := map[string][]elfsym.Symbol{}
	found, _ := file.Matching("_ZT[hvc]*") // a corrupt table was reported when the method was looked up
	for _, thunk := range found {
		// The adjustments hold no capital, and a method's name starts with N, or Z in a local class.
		if i := strings.IndexAny(thunk.Linkage[len("_ZT"):], "NZ"); i >= 0 && thunk.Suffix == "" {
			method := "_Z" + thunk.Linkage[len("_ZT")+i:]
			thunks[method] = append(thunks[method], thunk)
		}
	}
	return thunks
}

// thunkCopies returns the thunks of the methods in found that do the work themselves, and that none of copies covers.
func thunkCopies(file *File, found []elfsym.Symbol, copies []Site) (sites []Site) {
	for _, method := range found {
		if !strings.HasPrefix(method.Linkage, "_Z") {
			continue
		}
		for _, thunk := range file.thunks()[method.Linkage] {
			program, err := file.Code()
			if err != nil || !program.Decodes() {
				return nil
			}
			forwards := slices.ContainsFunc(found, func(fn elfsym.Symbol) bool {
				return !isPart(fn) && program.CallsDirectly(thunk, fn.Address)
			})
			covered := slices.ContainsFunc(copies, func(inlined Site) bool {
				return inlined.Func.Address == thunk.Address
			})
			if !forwards && !covered {
				sites = append(sites, Site{Kind: Entry, Name: method.Name, Func: thunk, Address: thunk.Address, Optional: true})
			}
		}
	}
	return sites
}
