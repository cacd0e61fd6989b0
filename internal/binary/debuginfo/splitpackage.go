package debuginfo

import "slices"

// indexSections say where the compilation units and the type units of a package are.
var indexSections = []string{"cu_index", "tu_index"}

// indexColumns names the sections that an index's columns stand for (DW_SECT_*), by its version. GNU's is 2.
var indexColumns = map[uint32]map[uint32]string{
	2: {1: "info", 3: "abbrev", 5: "loc", 6: "str_offsets"},
	5: {1: "info", 3: "abbrev", 5: "loclists", 6: "str_offsets", 8: "rnglists"},
}

// splitPackage is a .dwp file: the sections of many .dwo files end to end, with one table of strings.
type splitPackage struct {
	path   string
	holder *file
	// err says why there is no holder.
	err   error
	types map[uint64]*file
}

func (d *Data) packageAt(path string) *splitPackage {
	p := d.packages[path]
	if p == nil {
		p = &splitPackage{path: path, types: map[uint64]*file{}}
		p.err = attempt(func() { p.holder = must(d.readSplitFile(path, slices.Concat(splitSections, indexSections))) })
		d.packages[path] = p
	}
	if p.err != nil {
		panic(failure{p.err})
	}
	return p
}

func (p *splitPackage) unitFor(skeleton *unit) *unit {
	sections, ok := p.sectionsOf("cu_index", skeleton.splitID())
	if !ok {
		fail("it lacks the unit %s, so it is incomplete or from another build", skeleton.dwoName())
	}
	return openSplit(sections, &splitSource{path: p.path, holder: p.holder, pack: p, skeleton: skeleton}).unitFor(skeleton)
}

// typeWith returns the type that has a signature.
func (p *splitPackage) typeWith(signature uint64) (reference, bool) {
	f := p.types[signature]
	if f == nil {
		sections, ok := p.sectionsOf("tu_index", signature)
		if !ok || sections["info"] == nil { // version 4 has them in .debug_types
			return reference{}, false
		}
		f = openSplit(sections, &splitSource{path: p.path, holder: p.holder, pack: p})
		p.types[signature] = f
	}
	offset, ok := f.signatures[signature]
	return reference{f, offset}, ok
}

// sectionsOf returns a unit's part of each section (DWARF 5, 7.3.5.3).
func (p *splitPackage) sectionsOf(indexName string, id uint64) (sections map[string][]byte, ok bool) {
	const headerSize, idSize, cellSize = 16, 8, 4
	index, order := p.holder.sections[indexName], p.holder.elf.ByteOrder
	if len(index) == 0 {
		return nil, false
	}
	cell := func(table []byte, i uint64) uint64 { return uint64(order.Uint32(table[i*cellSize:])) }
	names := indexColumns[order.Uint32(index)]
	if names == nil {
		names = indexColumns[uint32(order.Uint16(index))] // DWARF 5's version takes two bytes
	}
	if names == nil {
		fail("its index is of an unknown version")
	}
	columns, units, slots := cell(index, 1), cell(index, 2), cell(index, 3)
	ids := index[headerSize:]
	rows := ids[slots*idSize:]
	heading := rows[slots*cellSize:]
	offsets := heading[columns*cellSize:]
	sizes := offsets[units*columns*cellSize:]

	slot, step := id, id>>32|1
	for range slots {
		slot &= slots - 1
		row := cell(rows, slot)
		if row == 0 {
			break
		}
		if order.Uint64(ids[slot*idSize:]) != id {
			slot += step
			continue
		}
		sections = map[string][]byte{"str": p.holder.sections["str"]}
		for column := range columns {
			if name := names[uint32(cell(heading, column))]; name != "" {
				at := (row-1)*columns + column
				sections[name] = slices.Clip(slices.Clip(p.holder.sections[name])[cell(offsets, at):][:cell(sizes, at)])
			}
		}
		return sections, true
	}
	return nil, false
}
