package debuginfo

import (
	"bytes"
	"debug/dwarf"
	"fmt"
	"iter"
)

// Extensions that debug/dwarf has no names for.
const (
	attrMIPSLinkageName dwarf.Attr = 0x2007
	attrGNUVector       dwarf.Attr = 0x2107
	attrGNUDwoName      dwarf.Attr = 0x2130
	attrGNULocationView dwarf.Attr = 0x2137
	attrGNUEntryView    dwarf.Attr = 0x2138
	tagGNUParameterPack dwarf.Tag  = 0x4108
)

// reference is the position of an entry.
type reference struct {
	file   *file
	offset dwarf.Offset
}

// entry is a debugging information entry that knows its unit, so that it can follow references between files.
type entry struct {
	*dwarf.Entry
	unit *unit
}

func (r reference) read() entry {
	if r.file == nil || r.file.dwarf == nil {
		fail("it refers to a supplementary file that it does not name")
	}
	u, reader := r.file.unitHolding(r.offset), r.file.dwarf.Reader()
	reader.Seek(r.offset)
	e := r.file.next(reader)
	if u == nil || e == nil {
		fail("it is malformed (there is no entry at %#x)", r.offset)
	}
	return entry{e, u}
}

// next decodes an entry. If that fails in a split unit, it says which file is damaged.
func (f *file) next(reader *dwarf.Reader) *dwarf.Entry {
	e, err := reader.Next()
	if err != nil && f.split != nil {
		err = fmt.Errorf("in %s, %w", f.split.path, err)
	}
	return must(e, err)
}

func (e entry) reference() reference { return reference{e.unit.file, e.Offset} }

// target returns what an attribute refers to.
func (e entry) target(attr dwarf.Attr) (reference, bool) {
	field, f := e.AttrField(attr), e.unit.file
	if field == nil {
		return reference{}, false
	}
	switch v := field.Val.(type) {
	case dwarf.Offset:
		return reference{f, v}, true
	case int64:
		return reference{f.shared, dwarf.Offset(v)}, field.Class == dwarf.ClassReferenceAlt
	case uint32:
		return reference{f.shared, dwarf.Offset(v)}, true
	case uint64:
		offset, ok := f.signatures[v]
		if !ok && f.split != nil && f.split.pack != nil {
			return f.split.pack.typeWith(v)
		}
		return reference{f, offset}, ok
	}
	return reference{}, false
}

func (e entry) text(attr dwarf.Attr) string {
	var offset int64
	switch v := e.Val(attr).(type) {
	case string:
		return v
	case int64:
		offset = v
	case uint32:
		offset = int64(v)
	default:
		return ""
	}
	if e.unit.file.shared == nil {
		return ""
	}
	s, _, _ := bytes.Cut(e.unit.file.shared.section("str")[offset:], []byte{0})
	return string(s)
}

func (e entry) number(attr dwarf.Attr) (int64, bool) {
	switch v := e.Val(attr).(type) {
	case int64:
		return v, true
	case uint64:
		return int64(v), true
	}
	return 0, false
}

func (e entry) flag(attr dwarf.Attr) bool {
	set, _ := e.Val(attr).(bool)
	return set
}

// origin returns the abstract instance or declaration that e completes.
func (e entry) origin() (reference, bool) {
	if r, ok := e.target(dwarf.AttrAbstractOrigin); ok {
		return r, true
	}
	return e.target(dwarf.AttrSpecification)
}

// lineage yields e and then each entry that it inherits attributes from.
func (e entry) lineage() iter.Seq[entry] {
	return func(yield func(entry) bool) {
		for range maxNesting {
			r, ok := e.origin()
			if !yield(e) || !ok {
				return
			}
			e = r.read()
		}
		fail("it is malformed (the origins of the entry at %#x form a loop)", e.Offset)
	}
}

// with returns the entry of e's lineage that has attr, or else the last.
func (e entry) with(attr dwarf.Attr) entry {
	for e = range e.lineage() {
		if e.AttrField(attr) != nil {
			break
		}
	}
	return e
}

func (e entry) name() string { return e.with(dwarf.AttrName).text(dwarf.AttrName) }

func (e entry) ranges() [][2]uint64 {
	if e.AttrField(dwarf.AttrLowpc) == nil && e.AttrField(dwarf.AttrRanges) == nil {
		return nil
	}
	if e.unit.file.split != nil {
		return e.splitRanges()
	}
	return must(e.unit.file.dwarf.Ranges(e.Entry))
}

func (e entry) covers(pc uint64) bool {
	for _, r := range e.ranges() {
		if r[0] <= pc && pc < r[1] {
			return true
		}
	}
	return false
}

// walk visits what is below e, in order, and goes below an entry only if visit returns true.
// Children of e have depth 1.
func (e entry) walk(visit func(e entry, depth int) bool) {
	if !e.Children {
		return
	}
	reader := e.unit.file.dwarf.Reader()
	reader.Seek(e.Offset)
	e.unit.file.next(reader)
	// Entries deeper than wanted are decoded only to get past them.
	for depth, wanted := 1, 1; depth > 0; {
		next := e.unit.file.next(reader)
		switch {
		case next == nil || next.Offset >= e.unit.end:
			return
		case next.Tag == 0:
			depth--
			wanted = min(wanted, depth)
			continue
		}
		descend := depth == wanted && visit(entry{next, e.unit}, depth)
		if !next.Children {
			continue
		}
		if sibling, _ := next.Val(dwarf.AttrSibling).(dwarf.Offset); !descend && next.Offset < sibling && sibling < e.unit.end {
			reader.Seek(sibling)
			continue
		}
		depth++
		if descend {
			wanted = depth
		}
	}
}

func (e entry) children() (children []entry) {
	e.walk(func(child entry, _ int) bool {
		children = append(children, child)
		return child.Tag == tagGNUParameterPack
	})
	return children
}
