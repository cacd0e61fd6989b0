package elfsym

import (
	"cmp"
	"slices"
	"sort"
)

// VariableAt returns the variable that holds an address, by its best known name.
// One of unknown size holds only its first byte.
func (f *File) VariableAt(a Address) (Symbol, bool) {
	tables, err := f.tables()
	if err != nil {
		return Symbol{}, false
	}
	entries := f.variables()
	after := sort.Search(len(entries), func(i int) bool { return entries[i].address > a })
	var found []Symbol
	for i := after - 1; i >= 0 && entries[i].address == entries[after-1].address; i-- {
		e := entries[i]
		if a >= e.end() {
			continue
		}
		t := tables[e.table]
		if s := f.symbol(t, e, t.names.stringAt(int64(e.name))); s.Linkage != "" && !isMarker(s) {
			found = append(found, s)
		}
	}
	if len(found) == 0 {
		return Symbol{}, false
	}
	return slices.MinFunc(found, compareAliases).named(), true
}

// loadVariables returns them in the order of their addresses.
func (f *File) loadVariables() (entries []entry) {
	tables, _ := f.tables() // Lookup reports a corrupt table
	for i, t := range tables {
		_ = t.each(nil, func(e entry) {
			if e.role == roleObject && e.address != 0 { // the names of versions are objects at 0
				e.table = uint8(i)
				entries = append(entries, e)
			}
		})
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.address, b.address) })
	return entries
}
