package elfsym

import (
	"bufio"
	"encoding/binary"
	"io"
	"sort"
	"sync"
)

// GoFrame is what the Go runtime's table says of the stack just before an instruction runs.
type GoFrame struct {
	// Function is the function's name, and Entry its first instruction.
	Function string
	Entry    Address
	// Size is how far the stack pointer has fallen since Entry.
	Size int
	// Outermost marks a function at which the runtime's own tracebacks end, such as runtime.goexit.
	Outermost bool
	// SwitchesStacks marks a function that sets the stack pointer in a way that Size does not follow.
	SwitchesStacks bool
}

// GoPosition is a place in Go source.
type GoPosition struct {
	Function, File string
	Line           int
}

// Fields of the runtime's _func, counted in 32-bit words.
const (
	goFuncName        = 1
	goFuncPCSP        = 4
	goFuncPCFile      = 5
	goFuncPCLine      = 6
	goFuncPCDataCount = 7
	goFuncUnit        = 8
)

// goFrameTables are the parts of a pclntab that only tracebacks need.
type goFrameTables struct {
	// quantum is the unit in which the tables count instruction bytes.
	quantum uint64
	// units maps a compilation unit's file numbers to offsets in files. values holds the tables by instruction.
	units, values *io.SectionReader
	files         *region
	// funcData finds the address that a function's references to its inline tree count from.
	funcData func() Address
	// The size of the runtime's inlinedCall, and the offset in it of the name, which parentPc follows.
	callSize, callName int
}

// newGoFrameTables reads the header of a table from Go 1.18 or later (pcHeader in runtime/symtab.go).
func (f *File) newGoFrameTables(at Address, header []byte) *goFrameTables {
	const (
		quantumByte                                           = 6
		namesField, unitsField, filesField, valuesField, last = 3, 4, 5, 6, 7
	)
	table := f.from(at)
	offset := func(field int) int64 { return int64(f.word(header[8+field*f.wordSize():]) % maxTableSize) }
	part := func(field int) *io.SectionReader {
		return io.NewSectionReader(table, offset(field), max(0, offset(min(field+1, last))-offset(field)))
	}
	t := &goFrameTables{quantum: uint64(header[quantumByte]), units: part(unitsField), values: part(valuesField)}
	files := part(filesField)
	t.files = newRegion(files, 0, files.Size())

	var funcDataField Address // gofunc in moduledata
	if f.elf.ByteOrder.Uint32(header) == go118Magic {
		funcDataField, t.callSize, t.callName = 38, 20, 12
	} else {
		funcDataField, t.callSize, t.callName = 40, 16, 4
	}
	names := at + Address(offset(namesField))
	t.funcData = sync.OnceValue(func() Address { return f.goModuleField(at, names, funcDataField) })
	return t
}

// goRecord reads the _func of one function. What cannot be read is 0, which stands for no table.
type goRecord struct {
	*goTable
	entry, end Address
	position   int64
}

func (f *File) goRecordAt(a Address) (goRecord, bool) {
	g := f.goTable()
	if _, ok := g.funcAt(a); !ok || g.frames == nil {
		return goRecord{}, false
	}
	i := sort.Search(g.count, func(i int) bool { return g.entry(i+1) > a })
	return goRecord{goTable: g, entry: g.entry(i), end: g.entry(i + 1), position: int64(g.field(2*i + 1))}, true
}

func (r goRecord) bytes(offset int64) (field [4]byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	copy(field[:], r.records.at(r.position+offset, len(field)))
	return field
}

func (r goRecord) word(index int64) uint32 {
	field := r.bytes(4 * index)
	return r.order.Uint32(field[:])
}

// trailer returns the last fixed fields, and the index of the first word after them.
func (r goRecord) trailer() (flags, funcDataCount byte, next int64) {
	field := r.bytes(int64(r.idOffset))
	return field[1], field[3], int64(r.idOffset)/4 + 1
}

// valueAt looks an instruction up in a table of pairs: a change of the value, and for how many bytes that holds.
func (r goRecord) valueAt(table uint32, a Address) (value int64, ok bool) {
	if table == 0 || r.frames.quantum == 0 {
		return 0, false
	}
	pairs := bufio.NewReaderSize(io.NewSectionReader(r.frames.values, int64(table), maxTableSize), 512)
	value = -1
	for end := r.entry; end <= a; {
		change, err := binary.ReadVarint(pairs)
		if err != nil || change == 0 && end != r.entry {
			return 0, false
		}
		length, err := binary.ReadUvarint(pairs)
		if err != nil || length > uint64(r.end-r.entry) {
			return 0, false
		}
		value += change
		end += Address(length * r.frames.quantum)
	}
	return value, true
}

// GoFrameAt describes the frame of the Go function that holds the address. It needs Go 1.18 or later.
func (f *File) GoFrameAt(a Address) (GoFrame, bool) {
	const topFrameFlag, spWriteFlag = 1 << 0, 1 << 1 // FuncFlag in internal/abi
	r, ok := f.goRecordAt(a)
	if !ok {
		return GoFrame{}, false
	}
	size, ok := r.valueAt(r.word(goFuncPCSP), a)
	if !ok || size < 0 {
		return GoFrame{}, false
	}
	flags, _, _ := r.trailer()
	return GoFrame{
		Function:       r.names.stringAt(int64(r.word(goFuncName))),
		Entry:          r.entry,
		Size:           int(size),
		Outermost:      flags&topFrameFlag != 0,
		SwitchesStacks: flags&spWriteFlag != 0,
	}, true
}

// GoPositions returns the source position of the Go code at an address, and then that of each call through which
// it was inlined. It needs no DWARF, but Go 1.18 or later. It returns nil if the position is not known.
func (f *File) GoPositions(a Address) []GoPosition {
	const maxInlining = 200
	r, ok := f.goRecordAt(a)
	if !ok {
		return nil
	}
	indexes := r.inlineIndexes()
	var positions []GoPosition
	for range maxInlining {
		index, ok := r.valueAt(indexes, a)
		if !ok || index < 0 {
			return append(positions, r.positionAt(a, r.word(goFuncName)))
		}
		name, callSite, ok := f.goInlinedCall(r, index)
		if !ok {
			break
		}
		positions = append(positions, r.positionAt(a, name))
		a = callSite
	}
	return nil
}

// goInlinedCall reads one element of a function's inline tree.
func (f *File) goInlinedCall(r goRecord, index int64) (name uint32, callSite Address, ok bool) {
	const inlineTreeData = 3 // FUNCDATA_InlTree in internal/abi
	_, funcDataCount, pcData := r.trailer()
	base := r.frames.funcData()
	if funcDataCount <= inlineTreeData || base == 0 {
		return 0, 0, false
	}
	tree := base + Address(r.word(pcData+int64(r.word(goFuncPCDataCount))+inlineTreeData))
	call := make([]byte, r.frames.callSize)
	if n, _ := f.ReadAt(call, tree+Address(index)*Address(len(call))); n < len(call) {
		return 0, 0, false
	}
	name = r.order.Uint32(call[r.frames.callName:])
	callSite = r.entry + Address(r.order.Uint32(call[r.frames.callName+4:]))
	// Should a later Go move the field in moduledata, this is no tree, and will hardly point at the start of a name.
	startsName := name > 0 && r.names.stringAt(int64(name)-1) == ""
	return name, callSite, startsName && callSite < r.end
}

func (r goRecord) positionAt(a Address, name uint32) GoPosition {
	position := GoPosition{Function: r.names.stringAt(int64(name))}
	file, hasFile := r.valueAt(r.word(goFuncPCFile), a)
	line, hasLine := r.valueAt(r.word(goFuncPCLine), a)
	if !hasFile || !hasLine || file < 0 {
		return position
	}
	var offset [4]byte
	if _, err := r.frames.units.ReadAt(offset[:], 4*(int64(r.word(goFuncUnit))+file)); err != nil {
		return position
	}
	position.File = r.frames.files.stringAt(int64(r.order.Uint32(offset[:])))
	position.Line = int(line)
	return position
}
