package elfsym

// GoTypeData says where a Go program describes its types to its own runtime. Stripping leaves that in place.
type GoTypeData struct {
	// The descriptors and their names lie from Start up to End.
	Start, End Address
	// Links is the address of LinkCount 32-bit offsets from Start. Each leads to a type that has no name, such as *T.
	Links     Address
	LinkCount int
}

// GoTypes finds the type data of a Go program. It reports false if there is none, or if its place is not known.
func (f *File) GoTypes() (GoTypeData, bool) {
	// These are words of moduledata (runtime/symtab.go). Releases have put up to three more after the two bounds.
	const typesField, coverageFields, mostBetween, sliceWords = 35, 2, 3, 3
	g := f.goTable()
	if g == nil {
		return GoTypeData{}, false
	}
	first := Address(typesField)
	if g.magic == go120Magic {
		first += coverageFields
	}
	fields := f.goModuleFields(g.address, g.namesAddress, first, 2+mostBetween+2*sliceWords)
	if fields == nil {
		return GoTypeData{}, false
	}
	isSlice := func(words []Address) bool { return words[1] == words[2] && words[1] < maxTableSize }
	for between := range mostBetween + 1 {
		textSections, links := fields[2+between:], fields[2+between+sliceWords:]
		if isSlice(textSections) && isSlice(links) && links[1] > 0 {
			data := GoTypeData{Start: fields[0], End: fields[1], Links: links[0], LinkCount: int(links[1])}
			return data, f.holds(data.Start, uint64(data.End-data.Start)) && f.holds(data.Links, 4*uint64(links[1]))
		}
	}
	return GoTypeData{}, false
}

// holds reports whether the file has size bytes at an address.
func (f *File) holds(at Address, size uint64) bool {
	return size <= uint64(f.from(at).Size()) && size <= maxTableSize
}
