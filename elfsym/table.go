package elfsym

import (
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"slices"
)

// entry is a symbol without its name: small, and free of pointers.
type entry struct {
	address Address
	size    uint64
	name    uint32 // offset in the table's names
	version uint16 // an element of .gnu.version
	role    role
	bind    uint8
	// skipped is how far address is from the symbol's value: a Thumb bit or a local entry.
	skipped uint8
	table   uint8 // index in File.tables
}

// role is a set of the things that an entry can be.
type role uint8

const (
	roleFunc role = 1 << iota
	roleIFunc
	roleLabel // untyped, in code: assembly without .type
	roleObject
	roleImport

	roleFunctions = roleFunc | roleIFunc
)

// table is one source of names.
type table struct {
	names *region
	// each visits the entries, skipping those whose name offset wanted rejects. wanted may be nil.
	each func(wanted func(name uint32) bool, visit func(entry)) error
	// versions names the version indexes of a dynamic table.
	versions map[uint16]string
	// complete is false for a table of exported names alone.
	complete bool
	index    nameIndex
}

// loadTables returns every source of names. The dynamic table is first, as it knows versions best.
func (f *File) loadTables() ([]*table, error) {
	var tables []*table
	if t := f.dynamic().table; t != nil {
		tables = append(tables, t)
	}
	debug := f.findDebug()
	for _, file := range []*elf.File{f.elf, debug.elf, debug.mini} {
		t, err := f.staticTable(file)
		if err != nil {
			return nil, f.corrupt(err)
		}
		if t != nil {
			tables = append(tables, t)
		}
	}
	if g := f.goTable(); g != nil && !slices.ContainsFunc(tables, namesGoCode) {
		tables = append(tables, &table{names: g.names, each: g.each, complete: true})
	}
	return tables, nil
}

func namesGoCode(t *table) bool {
	found := false
	// An error recurs in the caller's own search.
	_ = t.search([]string{"runtime.goexit"}, roleFunc, func(entry, []byte) { found = true })
	return found
}

func (f *File) corrupt(err error) error {
	return fmt.Errorf("cannot read the symbols of %s: %w", f.options.name, err)
}

// staticTable returns the .symtab of f itself or of one of its debug files.
func (f *File) staticTable(file *elf.File) (*table, error) {
	if file == nil {
		return nil, nil
	}
	s := file.SectionByType(elf.SHT_SYMTAB)
	if s == nil {
		return nil, nil
	}
	if uint64(s.Link) >= uint64(len(file.Sections)) || file.Sections[s.Link].Type != elf.SHT_STRTAB {
		return nil, errors.New(".symtab has no table of names")
	}
	records, err := sectionRegion(s)
	if err != nil {
		return nil, err
	}
	names, err := sectionRegion(file.Sections[s.Link])
	if err != nil {
		return nil, err
	}
	return &table{names: names, each: symtab{f, file.Sections, records, nil}.each, complete: true}, nil
}

// symtab decodes an array of ELF symbols.
type symtab struct {
	file     *File
	sections []*elf.Section
	records  *region
	versions []byte // .gnu.version, or nil
}

func (f *File) symbolSize() int {
	if f.elf.Class == elf.ELFCLASS32 {
		return elf.Sym32Size
	}
	return elf.Sym64Size
}

func (t symtab) each(wanted func(uint32) bool, visit func(entry)) error {
	order, size := t.file.elf.ByteOrder, t.file.symbolSize()
	return t.records.pass(func(at int64, piece []byte) int {
		count, first := len(piece)/size, int(at/int64(size))
		for i := range count {
			record := piece[i*size:][:size]
			name := order.Uint32(record)
			if name == 0 || wanted != nil && !wanted(name) {
				continue
			}
			e := t.decode(record)
			if e.role == 0 {
				continue
			}
			e.name = name
			if v := 2 * (first + i); v+2 <= len(t.versions) {
				e.version = order.Uint16(t.versions[v:])
			}
			visit(e)
		}
		return count * size
	})
}

func (t symtab) decode(record []byte) (e entry) {
	f, order := t.file, t.file.elf.ByteOrder
	var rest []byte
	if len(record) == elf.Sym32Size {
		e.address, e.size, rest = Address(order.Uint32(record[4:])), uint64(order.Uint32(record[8:])), record[12:]
	} else {
		e.address, e.size, rest = Address(order.Uint64(record[8:])), order.Uint64(record[16:]), record[4:]
	}
	info, other, section := rest[0], rest[1], elf.SectionIndex(order.Uint16(rest[2:]))
	e.bind = uint8(elf.ST_BIND(info))
	switch kind := elf.ST_TYPE(info); {
	case section == elf.SHN_UNDEF: // even with a value: that is a PLT stub
		e.role = roleImport
	case kind == elf.STT_OBJECT:
		e.role = roleObject
	case !f.isCode(e.address):
	case kind == elf.STT_FUNC:
		e.role = roleFunc
	case kind == elf.STT_GNU_IFUNC:
		e.role = roleIFunc
	case kind == elf.STT_NOTYPE && int(section) < len(t.sections) && t.sections[section].Flags&elf.SHF_EXECINSTR != 0:
		e.role = roleLabel
	}
	if e.role&roleFunctions == 0 {
		return e
	}
	switch f.elf.Machine {
	case elf.EM_ARM:
		e.skipped = uint8(e.address & 1)
		e.address &^= 1
	case elf.EM_PPC64:
		// Callers in the same file skip the code that sets up the TOC pointer (ELFv2 ABI, 3.4.1).
		if power := other >> 5; power >= 2 && power <= 6 {
			e.skipped = 1 << power
			e.address += Address(e.skipped)
			e.size -= min(e.size, uint64(e.skipped))
		}
	}
	return e
}

// search visits the entries in the given roles whose names hold every word, and
// perhaps a few others. The name is valid during the call only.
func (t *table) search(words []string, roles role, visit func(entry, []byte)) error {
	var wanted func(uint32) bool
	var name func(uint32) []byte
	each := t.each
	if len(words) == 0 {
		names, err := t.names.all()
		if err != nil {
			return err
		}
		name = func(at uint32) []byte { return nameAt(names, int64(at)) }
	} else {
		pass, indexed := namePass(t.names.pass), t.indexed()
		if indexed {
			pass = t.index.passFor(words)
		}
		found, err := findNames(t.names.r.Size(), pass, words)
		if err != nil || len(found.spans) == 0 {
			return err
		}
		wanted, name = found.mayHold, found.name
		if indexed {
			each = t.index.eachIn(found.spans)
		}
	}
	// Names may overlap, so a small file could otherwise name terabytes.
	budget := 64*t.names.r.Size() + 64<<20
	err := each(wanted, func(e entry) {
		if e.role&roles == 0 || budget < 0 {
			return
		}
		if text := name(e.name); len(text) > 0 {
			budget -= int64(len(text))
			visit(e, text)
		}
	})
	if budget < 0 {
		return errors.New("its names overlap far more than any linker's")
	}
	return err
}

// foundNames is the few strings of a table that matter to one search. A symbol
// may point into the middle of one, since linkers merge common endings.
type foundNames struct {
	spans []span
	text  []byte
	// blocks has a bit for each 1<<blockShift bytes of the table that a span touches.
	blocks []uint64
}

type span struct{ start, end, inText uint32 }

const blockShift = 6

// namePass shows pieces of a table of names to visit, in order, as [region.pass] does.
type namePass func(visit func(at int64, piece []byte) (used int)) error

func findNames(size int64, pass namePass, words []string) (*foundNames, error) {
	found := &foundNames{blocks: make([]uint64, size>>blockShift/64+1)}
	needles := make([][]byte, len(words))
	for i, word := range words {
		needles[i] = []byte(word)
	}
	longest := slices.MaxFunc(needles, func(a, b []byte) int { return cmp.Compare(len(a), len(b)) })
	err := pass(func(at int64, piece []byte) int {
		piece = piece[:bytes.LastIndexByte(piece, 0)+1]
		for next := 0; next < len(piece); {
			i := bytes.Index(piece[next:], longest)
			if i < 0 {
				break
			}
			start := bytes.LastIndexByte(piece[:next+i], 0) + 1
			next += i + bytes.IndexByte(piece[next+i:], 0) + 1
			name := piece[start : next-1]
			lacks := func(needle []byte) bool { return !bytes.Contains(name, needle) }
			if len(name) < maxNameSize && !slices.ContainsFunc(needles, lacks) {
				found.add(uint32(at)+uint32(start), name)
			}
		}
		return len(piece)
	})
	return found, err
}

func (n *foundNames) add(start uint32, name []byte) {
	end := start + uint32(len(name))
	n.spans = append(n.spans, span{start, end, uint32(len(n.text))})
	n.text = append(n.text, name...)
	for block := start >> blockShift; block <= end>>blockShift; block++ {
		n.blocks[block/64] |= 1 << (block % 64)
	}
}

func (n *foundNames) mayHold(at uint32) bool {
	block := at >> blockShift
	return int(block/64) < len(n.blocks) && n.blocks[block/64]&(1<<(block%64)) != 0
}

func (n *foundNames) name(at uint32) []byte {
	i, _ := slices.BinarySearchFunc(n.spans, at, func(s span, at uint32) int { return cmp.Compare(s.end, at) })
	if i == len(n.spans) || at < n.spans[i].start {
		return nil
	}
	s := n.spans[i]
	return n.text[s.inText:][at-s.start : s.end-s.start]
}
