package elfsym

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"sort"
	"sync"
)

// The first word of a pclntab, by the Go release that introduced its layout (runtime/symtab.go).
const (
	go116Magic = 0xfffffffa
	go118Magic = 0xfffffff0
	go120Magic = 0xfffffff1
)

// goTable is the function table that the Go runtime keeps for tracebacks, which stripping leaves in place.
type goTable struct {
	order binary.ByteOrder
	magic uint32
	// address is the table's own, and namesAddress that of its names.
	address, namesAddress Address

	names *region
	count int
	// text is what function entries are relative to.
	text Address
	// functab holds count pairs of (entry, offset of the record) and the end, each of fieldSize bytes.
	functab   []byte
	fieldSize int
	idOffset  int // of funcID in a record
	// frames is nil before Go 1.18.
	frames *goFrameTables

	mu        sync.Mutex
	records   window
	wrapperID int // -1 until known
}

type goFunc struct {
	name uint32
	id   uint8
	// foreign marks C code, which Go's own linker lists too.
	foreign bool
}

func (f *File) loadGoTable() *goTable {
	for _, name := range []string{".gopclntab", ".data.rel.ro.gopclntab"} {
		if s := f.elf.Section(name); s != nil {
			return f.parseGoTable(Address(s.Addr))
		}
	}
	if !f.isGoProgram() {
		return nil
	}
	// An external linker merges the table into another section of a PIE.
	var found *goTable
	for _, magic := range []uint32{go120Magic, go118Magic, go116Magic} {
		header := make([]byte, 6)
		f.elf.ByteOrder.PutUint32(header, magic)
		f.searchData(header, 0, func(at Address) bool {
			found = f.parseGoTable(at)
			return found != nil
		})
		if found != nil {
			break
		}
	}
	return found
}

func (f *File) builtByGo() bool {
	if len(f.elf.Sections) > 0 {
		return f.elf.Section(".go.buildinfo") != nil || f.elf.Section(".note.go.buildid") != nil || f.elf.Section(".gopclntab") != nil
	}
	return f.searchData([]byte("\xff Go buildinf:"), elf.PF_W, func(at Address) bool { return at%16 == 0 })
}

// searchData offers the first few addresses that hold needle, in segments with
// the given flags, until one is accepted.
func (f *File) searchData(needle []byte, flags elf.ProgFlag, accept func(Address) bool) (accepted bool) {
	tries := 64
	for _, s := range f.segments {
		if s.Flags&flags != flags || accepted || tries == 0 {
			continue
		}
		_ = newRegion(f.Contents(), int64(s.Offset), int64(s.Size)).pass(func(at int64, piece []byte) int { // unreadable is not found
			for next := 0; !accepted && tries > 0; tries-- {
				i := bytes.Index(piece[next:], needle)
				if i < 0 {
					break
				}
				accepted = accept(s.Address + Address(at) + Address(next+i))
				next += i + 1
			}
			return max(0, len(piece)-len(needle)+1)
		})
	}
	return accepted
}

// parseGoTable returns nil unless a sound table lies at the address.
func (f *File) parseGoTable(at Address) *goTable {
	r, word := f.from(at), f.wordSize()
	header := make([]byte, 8+8*word)
	if _, err := r.ReadAt(header, 0); err != nil || int(header[7]) != word {
		return nil
	}
	field := func(i int) uint64 { return f.word(header[8+i*word:]) }
	g := &goTable{order: f.elf.ByteOrder, fieldSize: 4, wrapperID: -1}
	magic, offsets := g.order.Uint32(header), 3
	switch magic {
	case go120Magic:
		g.idOffset = 40
	case go118Magic:
		g.idOffset = 36
	case go116Magic:
		g.idOffset, g.fieldSize, offsets = word+32, word, 2
	default:
		return nil
	}
	count, names, namesEnd, functab := field(0), field(offsets), field(offsets+1), field(offsets+4)
	size := min(uint64(r.Size()), maxTableSize)
	functabSize := (2*count + 1) * uint64(g.fieldSize)
	if count == 0 || count > size || names > namesEnd || namesEnd > size || !within(functab, functabSize, size) {
		return nil
	}
	g.count, g.names = int(count), newRegion(r, int64(names), int64(namesEnd-names))
	g.magic, g.address, g.namesAddress = magic, at, at+Address(names)
	g.records.r = io.NewSectionReader(r, int64(functab), r.Size()-int64(functab))
	g.functab = make([]byte, functabSize)
	if _, err := g.records.r.ReadAt(g.functab, 0); err != nil {
		return nil
	}
	if magic != go116Magic { // where entries were absolute
		g.text = Address(field(2))
		if g.text == 0 {
			g.text = f.goModuleField(at, at+Address(names), goTextField)
		}
		g.frames = f.newGoFrameTables(at, header)
	}
	if !f.isCode(g.entry(0)) || !f.isCode(g.entry(g.count)-1) || magic != go116Magic && g.text == 0 {
		return nil
	}
	return g
}

// goTextField is the word of moduledata that holds runtime.text, which is not the start of .text when C code is
// linked in.
const goTextField = 22

// goModuleField reads a pointer from the runtime's moduledata, or returns 0.
func (f *File) goModuleField(table, names, field Address) Address {
	if fields := f.goModuleFields(table, names, field, 1); fields != nil {
		return fields[0]
	}
	return 0
}

// goModuleFields reads count words of the runtime's moduledata, the first of which is a pointer, or returns nil.
// That structure begins with pointers to the table and to its names.
func (f *File) goModuleFields(table, names, first, count Address) (fields []Address) {
	word := Address(f.wordSize())
	// In a PIE, some linkers leave pointers to the loader and store zeros.
	relocated := map[Address]Address{}
	pointer := func(at Address) Address {
		if to, ok := relocated[at]; ok {
			return to
		}
		return f.pointerAt(at)
	}
	isModule := func(at Address) bool {
		if pointer(at) != table || pointer(at+word) != names || pointer(at+first*word) == 0 {
			return false
		}
		for i := range count {
			fields = append(fields, pointer(at+(first+i)*word))
		}
		return true
	}
	if s := f.elf.Section(".go.module"); s != nil && isModule(Address(s.Addr)) {
		return fields
	}
	var module Address
	_ = f.EachRelocation(func(r Relocation) { // one that cannot be read is not found
		if r.Addend == table {
			module = r.At
		}
	})
	if module != 0 {
		_ = f.EachRelocation(func(r Relocation) {
			if r.Addend != 0 && r.At >= module && r.At < module+(first+count)*word {
				relocated[r.At] = r.Addend
			}
		})
		if isModule(module) {
			return fields
		}
	}
	needle := make([]byte, 8)
	if word == 4 {
		f.elf.ByteOrder.PutUint32(needle, uint32(table))
	} else {
		f.elf.ByteOrder.PutUint64(needle, uint64(table))
	}
	f.searchData(needle[:word], elf.PF_W, isModule)
	return fields
}

func (g *goTable) field(i int) uint64 {
	if g.fieldSize == 8 {
		return g.order.Uint64(g.functab[8*i:])
	}
	return uint64(g.order.Uint32(g.functab[4*i:]))
}

func (g *goTable) entry(i int) Address { return g.text + Address(g.field(2*i)) }

// record reads the runtime's _func for function i.
func (g *goTable) record(i int) (goFunc, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	b := g.records.at(int64(g.field(2*i+1)%maxTableSize), g.idOffset+1)
	if b == nil {
		return goFunc{}, false
	}
	afterEntry := b[g.fieldSize:]
	return goFunc{name: g.order.Uint32(afterEntry), id: b[g.idOffset], foreign: g.order.Uint32(afterEntry[12:]) == 0 /* no pcsp */}, true
}

func (g *goTable) each(wanted func(uint32) bool, visit func(entry)) error {
	for i := range g.count {
		fn, ok := g.record(i)
		start, end := g.entry(i), g.entry(i+1)
		if !ok || end < start {
			return io.ErrUnexpectedEOF
		}
		if wanted == nil || wanted(fn.name) {
			visit(entry{address: start, size: uint64(end - start), name: fn.name, role: roleFunc, bind: uint8(elf.STB_GLOBAL)})
		}
	}
	return nil
}

// funcAt returns the Go function that holds the address. g may be nil.
func (g *goTable) funcAt(a Address) (goFunc, bool) {
	if g == nil || a < g.entry(0) || a >= g.entry(g.count) {
		return goFunc{}, false
	}
	fn, ok := g.record(sort.Search(g.count, func(i int) bool { return g.entry(i+1) > a }))
	return fn, ok && !fn.foreign
}

// isWrapper relies on the wrappers' funcID being the highest, as its number changes between releases.
func (g *goTable) isWrapper(fn goFunc) bool {
	if fn.id == 0 {
		return false
	}
	g.mu.Lock()
	highest := g.wrapperID
	g.mu.Unlock()
	if highest < 0 {
		for i := range g.count {
			other, _ := g.record(i)
			highest = max(highest, int(other.id))
		}
		g.mu.Lock()
		g.wrapperID = highest
		g.mu.Unlock()
	}
	return int(fn.id) == highest
}

// IsGo reports whether the code at the address is Go or Go assembly, rather than C
// linked into the same file. In a Go program whose function table cannot be
// read, such as one from before Go 1.16, it is true everywhere.
func (f *File) IsGo(a Address) bool {
	g := f.goTable()
	if g == nil {
		return f.isGoProgram()
	}
	_, ok := g.funcAt(a)
	return ok
}
