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
	found := f.innermost(a)
	if len(found) == 0 {
		return Symbol{}, false
	}
	best := slices.MinFunc(found, func(x, y Symbol) int {
		return cmp.Or(falseFirst(x.Hidden, y.Hidden), compareAliases(x, y))
	})
	return best.named(), true
}

// FunctionsAt is like [File.FunctionAt], but returns every name, in no order and once for each table that has it.
func (f *File) FunctionsAt(a Address) []Symbol {
	found := f.innermost(a)
	for i := range found {
		found[i] = found[i].named()
	}
	return found
}

// innermost returns, of the symbols that hold the address, those that start last. They lack their Name.
func (f *File) innermost(a Address) (found []Symbol) {
	tables, err := f.tables()
	if err != nil {
		return nil
	}
	var start Address
	consider := func(e entry) {
		if a < e.address || a >= e.end() || e.address < start {
			return
		}
		t := tables[e.table]
		s := f.symbol(t, e, t.names.stringAt(int64(e.name)))
		if s.Linkage == "" || isMarker(s) {
			return
		}
		if s.Address > start {
			start, found = s.Address, found[:0]
		}
		found = append(found, s)
	}
	x := &f.index
	if x.asked.Add(1) <= streamedPasses/2 {
		eachFunction(tables, consider)
		return found
	}
	x.once.Do(func() { x.build(tables) })
	i := sort.Search(len(x.entries), func(i int) bool { return x.entries[i].address > a })
	for i--; i >= 0 && x.reach[i] > a && x.entries[i].address >= start; i-- {
		consider(x.entries[i])
	}
	return found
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
