package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"fmt"
	"reflect"
	"strings"

	"github.com/go-delve/delve/pkg/dwarf/godwarf"
)

// Kind is what a type is once typedefs and qualifiers are set aside.
type Kind uint8

// Opaque is a type that cannot be shown: one that is only declared, a vector, a function.
const (
	Opaque Kind = iota
	Void
	Int
	Bool
	Char
	Float
	Enum
	Pointer
	Struct
	Union
	Array
)

// maxTypeSize keeps arithmetic on sizes from overflowing.
const maxTypeSize = 1 << 40

// Type is a source type. Unlike godwarf's, it can span dwz's files, and what it points to is read only on demand.
type Type struct {
	Kind Kind
	// Name is as the source spells it. Tag is the name under any typedefs and qualifiers.
	Name, Tag   string
	Size, Align int64
	Signed      bool
	// Members include base classes, which have no name.
	Members []Member
	Labels  []Label
	// Elem is an Array's element, or the target of a Pointer that is not from DWARF: see [Type.Target].
	Elem *Type
	// Displacement is how far the target of such a Pointer lies from the address that it holds.
	Displacement int64
	// Count is an Array's length, or -1 if it is not fixed.
	Count int64
	// Reference marks a Pointer that C++ uses as its target.
	Reference bool
	// ByReference marks a C++ class that calls pass by its address, because copying it takes code.
	ByReference bool
	// GoKind is set for Go's types.
	GoKind reflect.Kind
	// Variants are those of a Rust enum, told apart by Discriminant if there are several.
	Variants     []Variant
	Discriminant *Member
	// Uninhabited marks a Rust type of which no value can exist, such as Infallible.
	Uninhabited bool
	// Standard marks a struct of Rust's own library.
	Standard bool

	data   *Data
	target reference
	// declared is set on a struct whose members are described elsewhere.
	declared *entry
}

// Member is a field of a struct. One with Bits starts Shift bits into the byte at Offset, in the machine's order.
type Member struct {
	Name        string
	Type        *Type
	Offset      int64
	Shift, Bits int64
}

// Label is a named constant.
type Label struct {
	Name   string
	Number uint64
}

// Variant is one form of a Rust enum. The Default one has no Number of its own.
type Variant struct {
	Member
	Number  uint64
	Default bool
}

// Target returns what a Pointer points to, or the first type argument of a generic Struct.
func (t *Type) Target() (target *Type, err error) {
	if t.target.file == nil {
		return cmp.Or(t.Elem, voidType), nil
	}
	err = t.data.ask(func() error {
		target = t.data.typeAt(t.target, 0)
		return nil
	})
	return target, err
}

// Defined returns the definition of a struct that its own unit only declares, if another unit has one. Otherwise it returns t.
func (t *Type) Defined() (defined *Type, err error) {
	if t.declared == nil {
		return t, nil
	}
	defined = t
	err = t.data.ask(func() error {
		if e, ok := t.data.findNamed(t.declared.qualifiedName(), nil, func(e entry) bool {
			return isNameScope(e.Tag) && e.AttrField(dwarf.AttrByteSize) != nil && !e.flag(dwarf.AttrDeclaration)
		}); ok {
			defined = t.data.typeAt(e.reference(), 0)
		}
		return nil
	})
	return defined, err
}

var voidType = &Type{Kind: Void, Name: "void", Align: 1}

func (d *Data) typeOf(e entry, depth int) *Type {
	holder := e.with(dwarf.AttrType)
	if r, ok := holder.target(dwarf.AttrType); ok {
		return d.typeAt(r, depth+1)
	}
	if holder.AttrField(dwarf.AttrType) != nil {
		return &Type{Name: "type in .debug_types", Align: 1}
	}
	return voidType
}

func (d *Data) typeAt(r reference, depth int) *Type {
	if t, ok := d.types[r]; ok {
		return t
	}
	if depth > maxNesting {
		fail("it is malformed (the type at %#x contains itself)", r.offset)
	}
	t := d.readType(r.read(), depth)
	if t.Size < 0 || t.Size > maxTypeSize || t.Align < 0 || t.Align > maxTypeSize {
		t = &Type{Name: t.Name}
	}
	t.Align = max(t.Align, 1)
	d.types[r] = t
	return t
}

func (d *Data) readType(e entry, depth int) *Type {
	if definition, ok := e.target(dwarf.AttrSignature); ok {
		return d.typeAt(definition, depth+1)
	}
	t := &Type{Tag: e.name()}
	t.Size, _ = e.number(dwarf.AttrByteSize)
	switch e.Tag {
	case dwarf.TagTypedef, dwarf.TagConstType, dwarf.TagVolatileType, dwarf.TagRestrictType, dwarf.TagAtomicType:
		*t = *d.typeOf(e, depth)
	case dwarf.TagBaseType:
		d.readBase(t, e)
	case dwarf.TagPointerType, dwarf.TagReferenceType, dwarf.TagRvalueReferenceType:
		t.Kind, t.Size, t.Reference = Pointer, int64(d.arch.WordSize), e.Tag != dwarf.TagPointerType
		if target, ok := e.target(dwarf.AttrType); ok {
			t.data, t.target = d, target
		}
		t.Align = t.Size
	case dwarf.TagEnumerationType:
		d.readEnum(t, e, depth)
	case dwarf.TagArrayType:
		t = d.readArray(e, depth)
	case dwarf.TagStructType, dwarf.TagClassType, dwarf.TagUnionType:
		d.readStruct(t, e, depth)
	case dwarf.TagSubroutineType, dwarf.TagUnspecifiedType:
		// A Go func value and C++'s nullptr are a word.
		if t.Size > 0 || t.Tag == "decltype(nullptr)" {
			t.Kind, t.Size, t.Align = Pointer, int64(d.arch.WordSize), int64(d.arch.WordSize)
		}
	}
	if kind, _ := e.number(godwarf.AttrGoKind); kind != 0 {
		t.GoKind = reflect.Kind(kind & 0x1f)
	}
	if align, ok := e.number(dwarf.AttrAlignment); ok {
		t.Align = align
	}
	t.Name = spell(e, 0)
	return t
}

func (d *Data) readBase(t *Type, e entry) {
	const address, boolean, complexFloat, float, signed, signedChar, unsigned, unsignedChar, utf = 1, 2, 3, 4, 5, 6, 7, 8, 16 // DW_ATE_*
	encoding, _ := e.number(dwarf.AttrEncoding)
	t.Align, t.Signed = t.Size, encoding == signed || encoding == signedChar
	switch encoding {
	case boolean:
		t.Kind = Bool
	case float:
		t.Kind = Float
	case complexFloat:
		part := &Type{Kind: Float, Name: "float", Size: t.Size / 2, Align: max(t.Size/2, 1)}
		t.Kind, t.Align, t.Members = Struct, part.Align, []Member{{Name: "real", Type: part}, {Name: "imag", Type: part, Offset: part.Size}}
	case utf:
		t.Kind = Char
	case address, signed, signedChar, unsigned, unsignedChar:
		t.Kind = Int
		if t.Tag == "char" {
			t.Kind = Char
		}
	}
	if t.Size == 0 { // Rust's ()
		t.Kind, t.Uninhabited = Struct, t.Tag == "!"
	}
}

func (d *Data) readEnum(t *Type, e entry, depth int) {
	base := d.typeOf(e, depth)
	t.Kind, t.Signed, t.Size = Enum, base.Signed, cmp.Or(t.Size, base.Size)
	t.Align = t.Size
	for _, child := range e.children() {
		if n, ok := child.number(dwarf.AttrConstValue); ok && child.Tag == dwarf.TagEnumerator {
			t.Labels = append(t.Labels, Label{child.text(dwarf.AttrName), uint64(n)})
			t.Signed = t.Signed || n < 0 && base.Kind == Void
		}
	}
}

func (d *Data) readArray(e entry, depth int) *Type {
	t, dimensions := d.typeOf(e, depth), dimensionsOf(e)
	for i := len(dimensions) - 1; i >= 0; i-- {
		count := dimensions[i]
		if count > maxTypeSize/max(t.Size, 1) || t.Kind == Array && t.Count < 0 {
			return &Type{}
		}
		t = &Type{Kind: Array, Name: t.Name + "[]", Elem: t, Count: count, Size: max(count, 0) * t.Size, Align: t.Align}
	}
	if len(dimensions) == 0 || e.flag(attrGNUVector) {
		return &Type{Size: t.Size}
	}
	return t
}

func dimensionsOf(array entry) (counts []int64) {
	for _, child := range array.children() {
		if child.Tag != dwarf.TagSubrangeType || len(counts) == maxNesting {
			continue
		}
		count := int64(-1)
		if n, ok := child.Val(dwarf.AttrCount).(int64); ok {
			count = n
		} else if last, ok := child.Val(dwarf.AttrUpperBound).(int64); ok {
			count = last + 1
		}
		counts = append(counts, max(count, -1))
	}
	return counts
}

// spell writes a type's name without reading the types that it is made of.
func spell(e entry, depth int) string {
	name, inner := e.text(dwarf.AttrName), "void"
	keyword := map[dwarf.Tag]string{dwarf.TagStructType: "struct ", dwarf.TagUnionType: "union ", dwarf.TagEnumerationType: "enum "}[e.Tag]
	switch {
	case keyword != "" && (name == "" || e.unit.language() == C):
		return keyword + cmp.Or(name, "{...}")
	case name != "" || depth > 16:
		return name
	}
	if r, ok := e.target(dwarf.AttrType); ok {
		inner = spell(r.read(), depth+1)
	}
	switch e.Tag {
	case dwarf.TagPointerType:
		return strings.Replace(inner+" *", "* *", "**", 1)
	case dwarf.TagReferenceType:
		return inner + " &"
	case dwarf.TagRvalueReferenceType:
		return inner + " &&"
	case dwarf.TagSubroutineType:
		return inner + " (...)"
	case dwarf.TagConstType:
		if !strings.HasSuffix(inner, "*") && !strings.HasPrefix(inner, "const ") {
			return "const " + inner
		}
	case dwarf.TagArrayType:
		for _, count := range dimensionsOf(e) {
			inner += strings.Replace(fmt.Sprintf("[%d]", count), "-1", "", 1)
		}
	}
	return inner
}
