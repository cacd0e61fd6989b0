package compile

import (
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/model/value"
)

// This is what is known of Rust's library. sequence.go has its strings and slices, which need no view.

// rustView is [compiler.view] for Rust.
func (c *compiler) rustView(o object) (object, bool) {
	name := templateName(o.typ)
	switch {
	case o.typ.Kind == debuginfo.Pointer:
		return boxedNumber(o)
	case name == "Rc" || name == "Arc":
		return c.rustShared(o)
	case name == "Error":
		return c.ioError(o)
	case o.typ.Standard && (name == "PathBuf" || name == "OsString"):
		return c.osString(o)
	case o.typ.Standard && strings.HasPrefix(name, "NonZero"):
		return findMemberWhere(o, func(m debuginfo.Member) bool { return isNumber(m.Type) })
	}
	return c.rustDyn(o)
}

// osString views the bytes of a PathBuf or an OsString as text.
func (c *compiler) osString(o object) (object, bool) {
	vec, hasVec := findMemberWhere(o, func(m debuginfo.Member) bool { return templateName(m.Type) == "Vec" })
	if !hasVec {
		return o, false
	}
	bytes, ok := asSequence(vec)
	if !ok {
		return o, false
	}
	return c.counted(bytes.data, bytes.length), true
}

// boxedNumber follows a Box where no other pointer would be followed.
func boxedNumber(o object) (object, bool) {
	if templateName(o.typ) != "alloc::boxed::Box" {
		return o, false
	}
	target, err := o.typ.Target()
	if err != nil || !isNumber(target) && target.Kind != debuginfo.Array {
		return o, false
	}
	return owner(o, target, 0, ""), true
}

// rustShared views an Rc or an Arc, which points to two counts and then the value.
func (c *compiler) rustShared(o object) (object, bool) {
	pointer, ok := memberByPath(o, "ptr", "pointer")
	if !ok {
		return o, false
	}
	if view, isDyn := c.rustDyn(pointer); isDyn {
		return view, true
	}
	length, isSlice := ownMember(pointer, "length")
	if isSlice {
		pointer, ok = ownMember(pointer, "data_ptr")
	}
	if !ok || pointer.typ.Kind != debuginfo.Pointer {
		return o, false
	}
	counted, err := pointer.typ.Target()
	if err != nil || !slices.Contains([]string{"RcBox", "RcInner", "ArcInner"}, templateName(counted)) {
		return o, false
	}
	held, ok := ownMember(object{typ: counted}, "value", "data")
	if !ok {
		return o, false
	}
	view := owner(pointer, held.typ, held.offset, "")
	if !isSlice {
		return view, true
	}
	// The value's type is that of one element.
	first := c.pointee(view, held.typ)
	first.inPlace = true
	switch _, target, _ := strings.Cut(counted.Tag, "<"); {
	case strings.HasPrefix(target, "["):
		return c.listOf(c.asPointer(first), length, held.typ), true
	case slices.Contains(rustTexts, strings.TrimSuffix(target, ">")):
		return c.counted(c.asPointer(first), length), true
	}
	return o, false
}

// rustDyn views a pointer to a dyn value as its vtable, which tells the concrete type.
func (c *compiler) rustDyn(o object) (object, bool) {
	vtable, hasVtable := ownMember(o, "vtable")
	data, hasData := ownMember(o, "pointer")
	isDyn := hasVtable && hasData && vtable.typ.Kind == debuginfo.Pointer && strings.Contains(o.typ.Tag, "dyn ")
	if !isDyn || c.arch.WordSize != wordBytes || c.where.Debug == nil {
		return o, false
	}
	vtable.isVtable = true
	// An Rc or an Arc has its counts before the value.
	if strings.Contains(o.typ.Tag, "dyn core::error::Error") && !strings.HasPrefix(o.typ.Tag, "*const alloc::") {
		vtable.errorData = &data
	}
	return vtable, true
}

// concreteType describes the name of the type that a vtable is for. Where the vtable's file is loaded is not read:
// that would take an address that differs from site to site, and sites with different reads cannot share an event.
func (s *valueBuilder) concreteType(o object) value.Value {
	c := s.compiler
	slots, err := o.typ.Target()
	if err != nil {
		return missing(value.UnknownVtable)
	}
	names, err := c.where.Debug.RustVtables(value.VtableKey)
	if err != nil {
		c.note("The types behind dyn are not shown: %v.", err)
		return missing(value.UnknownVtable)
	}
	defer s.reads.trust()() // no name has the key that a failed read would give, but by chance
	word := c.elementType(&format{name: "uword"})
	function := c.pointee(o, slots).part(word, debuginfo.VtableSlot(slots.Count)*word.Size)
	slot := s.extra(function, len(o.through))
	address, reason := c.number(o, word.Size)
	switch {
	case reason != "":
		return missing(reason)
	case slot.Kind == value.Missing:
		return slot
	}
	v := value.Value{
		Kind: value.RustType, At: address, More: []value.Field{slot.At}, Through: slot.Through,
		Types: (*value.TypeNames)(names),
	}
	if o.errorData != nil && s.stringSize > 0 && v.Types.Has(debuginfo.StringError, false) {
		s.addMessage(&v, *o.errorData)
	}
	return v
}

// addMessage makes a dyn Error show its text when it was made from a string.
func (s *valueBuilder) addMessage(v *value.Value, data object) {
	t := s.compiler.rustString()
	if t == nil {
		return
	}
	text, fits := s.ifItFits(func() value.Value { return s.extra(s.compiler.pointee(data, t), len(data.through)) })
	if fits && text.Kind == value.String {
		v.Text, v.Members = debuginfo.StringError, []value.Value{text}
	}
}

// rustString returns the type String, or nil. A program that makes none itself has no description of it.
func (c *compiler) rustString() *debuginfo.Type {
	if t, err := c.where.Debug.RustString(); err == nil && t != nil {
		return t
	}
	if c.scope == nil || !isCheckedRust(c.scope.Producer) {
		return nil
	}
	vec := &debuginfo.Type{Kind: debuginfo.Struct, Size: 3 * wordBytes, Align: wordBytes, Members: []debuginfo.Member{
		{Name: "pointer", Type: pointerTo(sized(debuginfo.Int, "u8", 1), wordBytes, 0), Offset: wordBytes},
		{Name: "len", Type: c.elementType(&format{name: "uword"}), Offset: 2 * wordBytes},
	}}
	return &debuginfo.Type{
		Kind: debuginfo.Struct, Name: "String", Tag: "String", Size: vec.Size, Align: vec.Align,
		Members: []debuginfo.Member{{Name: "vec", Type: vec}},
	}
}

// A 64-bit io::Error is one word. Its lowest bits say what it is: an address, or a number in the upper half.
const (
	errorMessageTag, errorCustomTag, errorOsTag, errorKindTag = 0, 1, 2, 3
	errorTagBits, errorNumberOffset                           = 2, 4
)

// ioError finds the types of the four forms in the enum ErrorData, which a marker beside the word refers to.
func (c *compiler) ioError(o object) (object, bool) {
	word, hasWord := memberByPath(o, "repr", "__0", "pointer")
	marker, hasMarker := memberByPath(o, "repr", "__1")
	if !hasWord || !hasMarker || word.typ.Size != wordBytes || !c.littleEndian() {
		return o, false
	}
	forms, err := marker.typ.Target()
	if err != nil || templateName(forms) != "ErrorData" {
		return o, false
	}
	holds := map[string]*debuginfo.Type{}
	for i, form := range forms.Variants {
		holds[form.Name] = payload(object{typ: forms}, i).typ
	}
	kind, message, custom := holds["Simple"], holds["SimpleMessage"], holds["Custom"]
	if kind == nil || message == nil || custom == nil {
		return o, false
	}
	custom, err = custom.Target()
	form := func(name string, tag uint64, t *debuginfo.Type, offset int64) debuginfo.Variant {
		return debuginfo.Variant{Member: memberOf(o, word.part(t, offset), name), Number: tag}
	}
	tag := word.part(sized(debuginfo.Int, "u8", 1), 0)
	tag.bits = errorTagBits
	view := oneOf(o, tag,
		form("Os", errorOsTag, errnoType(), errorNumberOffset),
		form("Kind", errorKindTag, kind, errorNumberOffset),
		form("Error", errorMessageTag, message, 0),
		form("Custom", errorCustomTag, pointerTo(custom, wordBytes, -errorCustomTag), 0),
	)
	view.isSound = true
	return view, err == nil
}
