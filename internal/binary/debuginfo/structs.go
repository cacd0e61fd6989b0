package debuginfo

import (
	"bytes"
	"cmp"
	"debug/dwarf"
	"slices"
	"strings"

	"github.com/go-delve/delve/pkg/dwarf/leb128"
	"github.com/go-delve/delve/pkg/dwarf/op"
)

func (d *Data) readStruct(t *Type, e entry, depth int) {
	const passByReference = 4 // DW_CC_pass_by_reference
	if e.flag(dwarf.AttrDeclaration) {
		t.data, t.declared = d, &e
		d.assumeKnownLayout(t, e)
		return
	}
	t.Kind = Struct
	if e.Tag == dwarf.TagUnionType {
		t.Kind = Union
	}
	if e.unit.language() == Rust {
		crate, _, _ := strings.Cut(e.qualifiedName(), "::")
		t.Standard = crate == "core" || crate == "alloc" || crate == "std"
	}
	children := e.children()
	for _, child := range children {
		switch child.Tag {
		case dwarf.TagMember, dwarf.TagInheritance:
			if m, ok := d.readMember(child, depth); ok {
				t.Members = append(t.Members, m)
				t.Uninhabited = t.Uninhabited || m.Type.Uninhabited && t.Kind == Struct
				t.ByReference = t.ByReference || m.Type.ByReference || m.Type.Kind == Array && m.Type.Elem.ByReference
				if m.Offset%m.Type.Align == 0 && t.Size%m.Type.Align == 0 || m.Bits > 0 { // otherwise it is packed
					t.Align = max(t.Align, m.Type.Align)
				}
			}
		case dwarf.TagTemplateTypeParameter:
			if target, ok := child.target(dwarf.AttrType); ok && t.data == nil {
				t.data, t.target = d, target
			}
		case dwarf.TagVariantPart:
			d.readVariants(t, child, depth)
		}
	}
	// gcc lists no members for a transparent union, such as connect's address, which is passed as a pointer.
	if len(children) == 0 && t.Size > 1 && e.unit.language() == C {
		t.Kind = Opaque
		if e.Tag == dwarf.TagUnionType && t.Size == int64(d.arch.WordSize) {
			t.Kind, t.Align = Pointer, t.Size
		}
	}
	if len(t.Members) > 0 && t.Members[0].Type.Kind == Opaque {
		d.assumeKnownLayout(t, e)
	}
	if convention, ok := e.number(dwarf.AttrCalling); ok {
		t.ByReference = convention == passByReference
	} else {
		t.ByReference = t.ByReference || copyingTakesCode(t.Tag, children)
	}
}

// assumeKnownLayout describes libstdc++'s string, all or part of which clang leaves to the library's own DWARF.
func (d *Data) assumeKnownLayout(t *Type, e entry) {
	if !strings.HasPrefix(t.Tag, "basic_string<char,") || !strings.HasPrefix(e.qualifiedName(), "std::__cxx11::") {
		return
	}
	word := int64(d.arch.WordSize)
	t.Kind, t.Size, t.Align, t.ByReference, t.data, t.declared = Struct, 2*word+16, word, true, nil, nil
	t.Members = []Member{
		{Name: "_M_p", Type: &Type{Kind: Pointer, Name: "char *", Size: word, Align: word, Elem: &Type{Kind: Char, Name: "char", Size: 1, Align: 1}}},
		{Name: "_M_string_length", Type: &Type{Kind: Int, Name: "size_t", Size: word, Align: word}, Offset: word},
	}
}

// readMember returns false for a static member and a virtual base, which have no fixed offset.
func (d *Data) readMember(e entry, depth int) (m Member, ok bool) {
	if e.flag(dwarf.AttrDeclaration) || e.flag(dwarf.AttrExternal) {
		return m, false
	}
	switch at := e.Val(dwarf.AttrDataMemberLoc).(type) {
	case int64:
		m.Offset = at
	case []byte:
		if len(at) == 0 || op.Opcode(at[0]) != op.DW_OP_plus_uconst {
			return m, false
		}
		offset, _ := leb128.DecodeUnsigned(bytes.NewBuffer(at[1:]))
		m.Offset = int64(offset)
	}
	m.Name, m.Type = e.text(dwarf.AttrName), d.typeOf(e, depth)
	m.Bits, _ = e.number(dwarf.AttrBitSize)
	if m.Bits != 0 {
		position, _ := e.number(dwarf.AttrDataBitOffset)
		if fromTop, old := e.number(dwarf.AttrBitOffset); old {
			size, _ := e.number(dwarf.AttrByteSize)
			position = fromTop
			if d.littleEndian() {
				position = cmp.Or(size, m.Type.Size)*8 - fromTop - m.Bits
			}
		}
		m.Offset, m.Shift = m.Offset+position>>3, position&7
	}
	return m, m.Offset >= 0 && m.Offset <= maxTypeSize && m.Bits >= 0 && m.Bits <= 128
}

func (d *Data) readVariants(t *Type, part entry, depth int) {
	for _, child := range part.children() {
		if child.Tag == dwarf.TagMember {
			if m, ok := d.readMember(child, depth); ok {
				t.Discriminant = &m
			}
			continue
		}
		number, numbered := child.number(dwarf.AttrDiscrValue)
		for _, inner := range child.children() {
			if m, ok := d.readMember(inner, depth); ok {
				t.Variants = append(t.Variants, Variant{m, uint64(number), !numbered})
			}
		}
	}
	t.Uninhabited = !slices.ContainsFunc(t.Variants, func(v Variant) bool { return !v.Type.Uninhabited })
}

// copyingTakesCode applies the C++ ABI's rule to the members that gcc lists: anything virtual, a destructor
// or a copy or move constructor that the class provides, or having only deleted ones.
func copyingTakesCode(class string, children []entry) bool {
	const defaultedInClass = 1
	class, _, _ = strings.Cut(class, "<")
	deleted, usable := false, false
	for _, e := range children {
		if virtual, _ := e.number(dwarf.AttrVirtuality); virtual != 0 {
			return true
		}
		name := e.text(dwarf.AttrName)
		copies := e.Tag == dwarf.TagSubprogram && name == class && takesOwnClass(e, class)
		if !copies && !strings.HasPrefix(name, "~") {
			continue
		}
		switch defaulted, _ := e.number(dwarf.AttrDefaulted); {
		case e.flag(dwarf.AttrDeleted):
			deleted = deleted || copies
		case defaulted == defaultedInClass || e.flag(dwarf.AttrArtificial):
			usable = usable || copies
		default:
			return true
		}
	}
	return deleted && !usable
}

func takesOwnClass(constructor entry, class string) bool {
	var parameters []entry
	for _, e := range constructor.children() {
		if e.Tag == dwarf.TagFormalParameter && !e.flag(dwarf.AttrArtificial) {
			parameters = append(parameters, e)
		}
	}
	if len(parameters) != 1 {
		return false
	}
	e, byReference := parameters[0], false
	for range maxNesting {
		r, ok := e.target(dwarf.AttrType)
		if !ok || e.Tag == dwarf.TagPointerType {
			break
		}
		e = r.read()
		byReference = byReference || e.Tag == dwarf.TagReferenceType || e.Tag == dwarf.TagRvalueReferenceType
	}
	name, _, _ := strings.Cut(e.text(dwarf.AttrName), "<")
	return byReference && name == class
}
