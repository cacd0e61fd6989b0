package elfsym

import "sort"

// GoFunction is what the Go runtime's own table says of a function. Stripping leaves that table in place.
type GoFunction struct {
	// Assembly marks a function written in assembly. Go 1.17 and earlier do not record it.
	Assembly bool
	// ArgsSize is the room that the parameters and results take on the stack, or negative if that is not declared.
	ArgsSize int
}

// GoFunctionAt describes the Go function that holds the address.
func (f *File) GoFunctionAt(a Address) (GoFunction, bool) {
	const assemblyFlag = 1 << 2 // FuncFlagAsm in internal/abi
	g := f.goTable()
	if _, ok := g.funcAt(a); !ok {
		return GoFunction{}, false
	}
	i := sort.Search(g.count, func(i int) bool { return g.entry(i+1) > a })
	g.mu.Lock()
	defer g.mu.Unlock()
	// A record starts with the entry, the name and the size of the arguments. The flags follow funcID.
	record := g.records.at(int64(g.field(2*i+1)%maxTableSize), g.idOffset+2)
	if record == nil {
		return GoFunction{}, false
	}
	return GoFunction{
		Assembly: record[g.idOffset+1]&assemblyFlag != 0,
		ArgsSize: int(int32(g.order.Uint32(record[g.fieldSize+4:]))),
	}, true
}
