package compile

import (
	"reflect"
	"slices"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/binary/gotypes"
	"github.com/uprobe/uprobe/internal/model/value"
)

// An interface is two words. The first leads to the descriptor of its dynamic type, through a method table unless
// the interface is empty. The second is the value or its address. tracefs cannot choose what to read by the type, so
// a probe reads what each likely type would need, and the reader picks by the type's hash.

func isEmptyInterface(t *debuginfo.Type) bool {
	return len(t.Members) > 0 && t.Members[0].Name == "_type"
}

// goInterface describes an interface by its dynamic type, and by what it holds where that is worth the reads.
func (s *valueBuilder) goInterface(o object, at position) value.Value {
	v := s.dynamicType(o, s.compiler.descriptorOf(o))
	if v.Kind == value.Missing || v.Members[0].Kind == value.Missing || s.detail == numbersOnly || !s.wantsRichForms() {
		return v
	}
	isAskedFor := s.scale > 1
	switch {
	case o.typ.Name == "error" && at.depth == 0:
		v.Rich = s.errorText(o, &v.Members[0])
	case isEmptyInterface(o.typ) && (at.depth == 0 || at.depth == 1 && isAskedFor):
		v.Rich = s.heldValue(o, &v.Members[0])
	}
	return v
}

// dynamicType describes an interface by the hash in a descriptor or a method table.
func (s *valueBuilder) dynamicType(o, described object) value.Value {
	v := value.Value{Kind: value.Interface, Members: []value.Value{missing(value.UnknownType)}}
	table, reason := o.part(s.compiler.wordType(), 0).operand()
	if reason == "" {
		v.At, reason = s.reads.pointer(table)
	}
	if reason != "" {
		return missing(reason)
	}
	names := s.compiler.where.GoTypes.Names(!isEmptyInterface(o.typ))
	if names == nil {
		return v
	}
	const hashBytes = 4
	hash := described.part(sized(debuginfo.Int, "u32", hashBytes), gotypes.HashWord*int64(s.compiler.arch.WordSize))
	name := s.extra(hash, len(o.through)+1)
	if name.Kind != value.Missing {
		name.Kind, name.Types = value.TypeName, (*value.TypeNames)(names)
	}
	v.Members[0] = name
	return v
}

// extra describes something that does not count as a part of the value that is shown. checked is as in a position.
func (s *valueBuilder) extra(o object, checked int) value.Value {
	o.within = nil // the value itself has these checks
	s.parts++
	return s.value(o, position{depth: maxNesting, followed: true, checked: checked})
}

// descriptorOf returns the descriptor of an interface's dynamic type. A method table has the hash too, but not if
// it was made at run time.
func (c *compiler) descriptorOf(o object) object {
	descriptor := c.tableOf(o)
	if !isEmptyInterface(o.typ) {
		descriptor = c.tableOf(descriptor.part(c.wordType(), int64(c.arch.WordSize)))
	}
	return descriptor
}

// tableOf returns the runtime's own data that a word points to. It needs no witness, as no type has the hash 0.
func (c *compiler) tableOf(o object) object {
	const leastSize = 24
	defer c.reads.trust()()
	return c.pointee(o.part(c.wordType(), 0), &debuginfo.Type{Size: leastSize})
}

// held returns what an interface holds if its dynamic type is t.
func (c *compiler) held(o object, t gotypes.Type) object {
	word := int64(c.arch.WordSize)
	if t.Direct {
		return o.part(t.Type, word)
	}
	return c.pointee(o.part(c.wordType(), word), t.Type)
}

// choiceByType starts a rich form that depends on the dynamic type which name describes.
func choiceByType(name *value.Value) *value.Value {
	return &value.Value{Kind: value.Variant, Through: name.Through, At: name.At}
}

func addChoice(choice *value.Value, number uint64, form value.Value) {
	choice.Labels = append(choice.Labels, value.Label{Number: number})
	choice.Members = append(choice.Members, form)
}

// heldKinds are the kinds whose value an empty interface shows, each with the format that reads it.
var heldKinds = []struct {
	kind   reflect.Kind
	format string
}{
	{reflect.String, "str"}, {reflect.Bool, "bool"}, {reflect.Float32, "f32"}, {reflect.Float64, "f64"},
	{reflect.Int, "sword"}, {reflect.Int8, "s8"}, {reflect.Int16, "s16"}, {reflect.Int32, "s32"}, {reflect.Int64, "s64"},
	{reflect.Uint, "uword"}, {reflect.Uint8, "u8"}, {reflect.Uint16, "u16"}, {reflect.Uint32, "u32"},
	{reflect.Uint64, "u64"}, {reflect.Uintptr, "xword"},
}

// heldValue returns the rich form of an empty interface: the number or string that it holds.
func (s *valueBuilder) heldValue(o object, name *value.Value) *value.Value {
	byKind := choiceByType(name)
	// The kind lies in the word that was read for the hash.
	byKind.At = value.Field{Read: name.At.Read, Offset: name.At.Offset + gotypes.KindByte, Size: 1, Bits: gotypes.KindBits}
	describe := func(t *debuginfo.Type) (value.Value, bool) {
		return s.ifItFits(func() value.Value {
			target := s.compiler.held(o, gotypes.Type{Type: t})
			target.extent = max(t.Size, wordBytes) // it is aligned, and the word is shared with the wider kinds
			return s.extra(target, len(o.through))
		})
	}
	for _, held := range heldKinds {
		if form, ok := describe(s.compiler.elementType(&format{name: held.format})); ok {
			addChoice(byKind, uint64(held.kind), form)
		}
	}
	duration, hasDuration := s.compiler.where.GoTypes.Library(goDuration)
	if !hasDuration || duration.Ambiguous {
		return byKind
	}
	form, ok := describe(sized(debuginfo.Int, "s64", 8))
	if !ok || form.Kind != value.Int {
		return byKind
	}
	form.Kind = value.GoDuration
	byType := choiceByType(name)
	addChoice(byType, uint64(duration.Hash), form)
	byType.Members = append(byType.Members, *byKind)
	return byType
}

// ifItFits builds a value that is of no use in part. If some part has no room, it takes all the reads back.
func (s *valueBuilder) ifItFits(build func() value.Value) (value.Value, bool) {
	before := *s.reads
	v := build()
	if !lacksRead(&v) {
		return v, true
	}
	before.refused = s.reads.refused
	*s.reads = before
	return v, false
}

func lacksRead(v *value.Value) bool {
	for i := range v.Members {
		if lacksRead(&v.Members[i]) {
			return true
		}
	}
	return v.Reason == noRoom || v.Reason == tooDeep
}

// assertion describes the check that an interface holds the type which a selection names.
func (s *valueBuilder) assertion(b bound) value.Value {
	holder := s.plain().value(*b.holder, position{})
	if holder.Kind == value.Missing {
		return holder
	}
	name := &holder.Members[0]
	if name.Kind == value.Missing {
		return *name
	}
	name.Kind, name.Types, name.Reason, name.Labels = value.Enum, nil, value.OtherType, []value.Label{{Number: b.index}}
	return holder
}

// interfaceTest compiles a comparison of an interface with text, which may be a type's name or what it holds.
func (c *compiler) interfaceTest(cond *condition, left object, stringSize int) (value.Filter, error) {
	names := (*value.TypeNames)(c.where.GoTypes.Names(!isEmptyInterface(left.typ)))
	if isAboutTypeAlone(cond, names) {
		stringSize = 0
	}
	holder, err := c.forFilter(left, cond.left, stringSize)
	if err != nil {
		return value.Filter{}, err
	}
	return heldTextTest(cond, *holder), nil
}

func isAboutTypeAlone(cond *condition, names *value.TypeNames) bool {
	return isOrdering(cond.op) || cond.op != value.Glob && names != nil && names.Has(cond.right.text, false)
}

// heldTextTest compares any value with text. An error whose text is not read leaves the test undecided, unless
// the test may be about types: then the name of its type stands for its text.
func heldTextTest(cond *condition, v value.Value) value.Filter {
	f := value.Filter{Op: cond.op, Left: &v, Text: []byte(cond.right.text)}
	if v.Kind != value.Interface || v.Rich == nil || len(v.Rich.Members) == 0 {
		return f
	}
	name := v.Members[0]
	isError := v.Rich.Members[0].Kind == value.Message
	switch {
	case isAboutTypeAlone(cond, name.Types):
		v.Rich = nil
	case !isError || name.Types != nil && name.Types.Has(cond.right.text, true):
		v.Rich = new(withDefault(*v.Rich, name))
	}
	return f
}

// withDefault returns a choice that gives a form where it gave none.
func withDefault(choice, form value.Value) value.Value {
	if choice.Kind != value.Variant {
		return choice
	}
	if last := len(choice.Labels); last < len(choice.Members) {
		form = withDefault(choice.Members[last], form)
	}
	choice.Members = append(slices.Clone(choice.Members[:len(choice.Labels)]), form)
	return choice
}

// goLength returns len of a map or a channel. Every release has kept that in the first word.
func (c *compiler) goLength(o object) (object, bool) {
	isCounted := func(o object) bool { return o.typ.GoKind == reflect.Map || o.typ.GoKind == reflect.Chan }
	if !isCounted(o) {
		o = c.throughPointer(o)
	}
	if !isCounted(o) {
		return o, false
	}
	length := c.pointee(o, c.elementType(&format{name: "sword"}))
	length.zeroIfNull = true
	return length, true
}
