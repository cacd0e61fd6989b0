package elfsym

import (
	"cmp"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
)

// addressIndex answers [File.FunctionAt] once it has been asked often enough to repay sorting.
type addressIndex struct {
	asked   atomic.Int64
	once    sync.Once
	entries []entry
	// reach[i] is the highest end among entries[:i+1], which bounds a walk back through nested functions.
	reach []Address
}

func (e entry) end() Address { return e.address + Address(max(e.size, 1)) }

// FunctionAt returns the innermost function or cold part that holds the address, by its best known name.
// A function of unknown size holds only its first byte.
func (f *File) FunctionAt(a Address) (Symbol, bool) {
	tables, err := f.tables()
	if err != nil {
		return Symbol{}, false
	}
	var best Symbol
	found := false
	consider := func(e entry) {
		if a < e.address || a >= e.end() || found && e.address < best.Address {
			return
		}
		t := tables[e.table]
		s := f.symbol(t, e, t.names.stringAt(int64(e.name)))
		if s.Linkage == "" || isMarker(s) {
			return
		}
		if !found || s.Address > best.Address || cmp.Or(falseFirst(s.Hidden, best.Hidden), compareAliases(s, best)) < 0 {
			best, found = s, true
		}
	}
	if x := &f.index; x.asked.Add(1) <= streamedPasses/2 {
		eachFunction(tables, consider)
	} else {
		x.once.Do(func() { x.build(tables) })
		i := sort.Search(len(x.entries), func(i int) bool { return x.entries[i].address > a })
		for i--; i >= 0 && x.reach[i] > a && (!found || x.entries[i].address == best.Address); i-- {
			consider(x.entries[i])
		}
	}
	return best.named(), found
}

func eachFunction(tables []*table, visit func(entry)) {
	for i, t := range tables {
		_ = t.each(nil, func(e entry) { // Lookup reports a corrupt table
			if e.role&roleFunctions != 0 {
				e.table = uint8(i)
				visit(e)
			}
		})
	}
}

func (x *addressIndex) build(tables []*table) {
	count := 0
	eachFunction(tables, func(entry) { count++ })
	x.entries, x.reach = make([]entry, 0, count), make([]Address, 0, count)
	eachFunction(tables, func(e entry) { x.entries = append(x.entries, e) })
	slices.SortFunc(x.entries, func(a, b entry) int { return cmp.Compare(a.address, b.address) })
	var reach Address
	for _, e := range x.entries {
		reach = max(reach, e.end())
		x.reach = append(x.reach, reach)
	}
}
