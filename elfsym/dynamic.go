package elfsym

import (
	"debug/elf"
	"io"
	"slices"
)

const (
	maxDynamicSize = 1 << 20
	versionHidden  = 0x8000
)

// dynamic is what the loader reads. It comes from the program headers, so it survives the loss of section headers.
type dynamic struct {
	tags           map[elf.DynTag]uint64
	names          *region
	needed         []string
	soname         string
	rpath, runpath string
	table          *table
}

func (f *File) prog(kind elf.ProgType) *elf.Prog {
	if i := slices.IndexFunc(f.elf.Progs, func(p *elf.Prog) bool { return p.Type == kind }); i >= 0 {
		return f.elf.Progs[i]
	}
	return nil
}

func (f *File) loadDynamic() *dynamic {
	d := &dynamic{}
	p := f.prog(elf.PT_DYNAMIC)
	if p == nil {
		return d
	}
	data, _ := io.ReadAll(io.LimitReader(p.Open(), maxDynamicSize))
	tags, word := map[elf.DynTag]uint64{}, f.wordSize()
	var needed []uint64
	for ; len(data) >= 2*word && f.word(data) != uint64(elf.DT_NULL); data = data[2*word:] {
		tag, value := elf.DynTag(f.word(data)), f.word(data[word:])
		tags[tag] = value
		if tag == elf.DT_NEEDED {
			needed = append(needed, value)
		}
	}
	names := f.regionAt(Address(tags[elf.DT_STRTAB]), tags[elf.DT_STRSZ])
	d.tags, d.names = tags, names
	text := func(tag elf.DynTag) string {
		if at, ok := tags[tag]; ok {
			return names.stringAt(int64(at))
		}
		return ""
	}
	d.soname, d.rpath, d.runpath = text(elf.DT_SONAME), text(elf.DT_RPATH), text(elf.DT_RUNPATH)
	for _, at := range needed[:min(len(needed), maxLibraries)] {
		d.needed = append(d.needed, names.stringAt(int64(at)))
	}
	if at, ok := tags[elf.DT_SYMTAB]; ok {
		count := f.dynamicSymbolCount(tags)
		symbols := symtab{file: f, sections: f.elf.Sections, records: f.regionAt(Address(at), count*uint64(f.symbolSize()))}
		if at, ok := tags[elf.DT_VERSYM]; ok {
			symbols.versions, _ = f.regionAt(Address(at), 2*count).all()
		}
		d.table = &table{names: names, each: symbols.each}
		if at, ok := tags[elf.DT_VERDEF]; ok {
			d.table.versions = f.versionNames(Address(at), names)
		}
	}
	return d
}

// regionAt returns up to size bytes at an address: no more than the file holds.
func (f *File) regionAt(at Address, size uint64) *region {
	r := f.from(at)
	return newRegion(r, 0, int64(min(size, uint64(r.Size()), maxTableSize)))
}

func (f *File) dynamicSymbolCount(tags map[elf.DynTag]uint64) uint64 {
	if s := f.elf.SectionByType(elf.SHT_DYNSYM); s != nil {
		return s.FileSize / uint64(f.symbolSize())
	}
	// Without sections, only the hash tables tell.
	at, gnu := tags[elf.DT_GNU_HASH]
	if !gnu {
		at = tags[elf.DT_HASH]
	}
	hash := f.from(Address(at))
	w, words := window{r: hash}, hash.Size()/4
	word := func(i int64) int64 {
		if b := w.at(4*i, 4); b != nil {
			return int64(f.elf.ByteOrder.Uint32(b))
		}
		return 0
	}
	if !gnu {
		return uint64(word(1))
	}
	firstHashed, buckets := word(1), 4+word(2)*int64(f.wordSize()/4)
	chains := min(buckets+word(0), words)
	var last int64
	for i := buckets; i < chains; i++ {
		last = max(last, word(i))
	}
	if last < firstHashed {
		return uint64(firstHashed)
	}
	for i := chains + last - firstHashed; i < words && word(i)&1 == 0; i++ { // the low bit ends a chain
		last++
	}
	return uint64(last + 1)
}

// versionNames reads the chain of Verdef records.
func (f *File) versionNames(at Address, names *region) map[uint16]string {
	const recordSize, baseFlag, maxVersions = 20, 1, 4096
	versions, order, w := map[uint16]string{}, f.elf.ByteOrder, window{r: f.from(at)}
	var offset int64
	for range maxVersions {
		record := w.at(offset, recordSize)
		if record == nil {
			break
		}
		flags, index := order.Uint16(record[2:]), order.Uint16(record[4:])
		aux, next := order.Uint32(record[12:]), order.Uint32(record[16:])
		if name := w.at(offset+int64(aux), 4); name != nil && flags&baseFlag == 0 {
			versions[index] = names.stringAt(int64(order.Uint32(name)))
		}
		if next == 0 {
			break
		}
		offset += int64(next)
	}
	return versions
}

// DynamicValue returns the value of a tag in PT_DYNAMIC. Unlike [elf.File.DynValue], it needs no section headers.
func (f *File) DynamicValue(tag elf.DynTag) (value uint64, ok bool) {
	value, ok = f.dynamic().tags[tag]
	return value, ok
}

// DynamicSymbol returns the name of a [Relocation]'s symbol, and its address if this file defines it.
// The name is "" if there is no such symbol.
func (f *File) DynamicSymbol(index uint32) (name string, address Address) {
	table, ok := f.DynamicValue(elf.DT_SYMTAB)
	if !ok {
		return "", 0
	}
	record := make([]byte, f.symbolSize())
	if _, err := f.ReadAt(record, Address(table)+Address(index)*Address(len(record))); err != nil {
		return "", 0
	}
	name = f.dynamic().names.stringAt(int64(f.elf.ByteOrder.Uint32(record)))
	if symbol := (symtab{file: f}).decode(record); symbol.role != roleImport {
		address = symbol.address
	}
	return name, address
}

// Needed returns the names of the libraries that the file links directly.
func (f *File) Needed() []string { return slices.Clone(f.dynamic().needed) }

// Soname returns the name by which programs link this library, or "".
func (f *File) Soname() string { return f.dynamic().soname }

// Imports returns the linkage names that the file takes from other files.
func (f *File) Imports() []string {
	var names []string
	if t := f.dynamic().table; t != nil {
		_ = t.search(nil, roleImport, func(_ entry, name []byte) { names = append(names, string(name)) }) // Lookup reports a corrupt table
	}
	return names
}
