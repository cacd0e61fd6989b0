package compile

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/model/value"
)

// This is what is known of libstdc++ and libc++. Each list of names has libstdc++'s, and then those of libc++'s
// releases. sequence.go has libstdc++'s strings, which need no view.
var (
	vectorStart   = []string{"_M_start", "__begin_"}
	vectorEnd     = []string{"_M_finish", "__end_"}
	spanData      = []string{"_M_ptr", "__data", "__data_"}
	spanLength    = []string{"_M_extent_value", "__size", "__size_"}
	uniqueTarget  = []string{"_M_head_impl", "__value_", "__ptr_"}
	sharedTarget  = []string{"_M_ptr", "__ptr_"}
	optionalFlag  = []string{"_M_engaged", "__engaged_"}
	optionalValue = []string{"_M_value", "__val_"}
	// optionalStorage also has what lies over the value.
	optionalStorage = append(slices.Clip(optionalValue), "__null_state_")
	variantIndex    = []string{"_M_index", "__index"}
	// A variant's union has its first alternative, in a wrapper, and then a union of the rest.
	variantUnion   = []string{"_M_u", "__data"}
	variantFirst   = []string{"_M_first", "__head"}
	variantRest    = []string{"_M_rest", "__tail"}
	variantStorage = []string{"_M_storage", "__value"}
)

// cxxView is [compiler.view] for C++.
func (c *compiler) cxxView(o object) (object, bool) {
	switch templateName(o.typ) {
	case "basic_string":
		return c.libcxxString(o)
	case "basic_string_view", "span":
		return c.cxxSpan(o)
	case "vector":
		return c.cxxVector(o)
	case "unique_ptr":
		return cxxPointer(o, uniqueTarget)
	case "shared_ptr":
		return cxxPointer(o, sharedTarget)
	case "optional":
		return cxxOptional(o)
	case "variant":
		return cxxVariant(o)
	}
	return o, false
}

// findPointer finds a member that is a pointer, and the type of its target.
func findPointer(o object, names ...string) (pointer object, target *debuginfo.Type, ok bool) {
	pointer, ok = findMember(o, debuginfo.Pointer, names...)
	if !ok {
		return o, nil, false
	}
	target, err := pointer.typ.Target()
	return pointer, target, err == nil
}

func (c *compiler) cxxVector(o object) (object, bool) {
	start, elem, hasStart := findPointer(o, vectorStart...)
	end, _, hasEnd := findPointer(o, vectorEnd...)
	if !hasStart || !hasEnd || elem.Size == 0 {
		return o, false
	}
	length := end.part(c.elementType(&format{name: "uword"}), 0)
	length.countsFrom, length.stride = &start, elem.Size
	return c.listOf(start, length, elem), true
}

func (c *compiler) cxxSpan(o object) (object, bool) {
	data, elem, hasData := findPointer(o, spanData...)
	if !hasData {
		return o, false
	}
	if length, ok := findMember(o, debuginfo.Int, spanLength...); ok {
		return c.listOf(data, length, elem), true
	}
	// A fixed length is only in the name, as in span<int, 3UL>.
	lastArgument := o.typ.Tag[strings.LastIndex(o.typ.Tag, " ")+1:]
	count, err := strconv.ParseUint(strings.TrimRight(lastArgument, "UL>"), 10, 31)
	view := c.listOf(data, constant(&expr{number: count}), elem)
	view.capacity = int64(count)
	return view, err == nil
}

// libcxxString has two layouts, as a short string lies in the object itself.
func (c *compiler) libcxxString(o object) (object, bool) {
	short, hasShort := findMember(o, debuginfo.Struct, "__s")
	long, hasLong := findMember(o, debuginfo.Struct, "__l")
	if !hasShort || !hasLong {
		return o, false
	}
	inline, hasInline := findMember(short, debuginfo.Array, "__data_")
	shortLength, hasShortLength := findMember(short, debuginfo.Int, "__size_")
	data, elem, hasData := findPointer(long, "__data_")
	longLength, hasLongLength := findMember(long, debuginfo.Int, "__size_")
	if !hasInline || !hasShortLength || !hasData || !hasLongLength {
		return o, false
	}
	isLong, hasFlag := findMember(short, debuginfo.Int, "__is_long_")
	if !hasFlag {
		// Before release 15 the flag has no name. It is a bit of the short length, and overlaps the capacity.
		const lengthBits = 7
		isLong = shortLength
		isLong.bits, shortLength.bits = 1, lengthBits
		if shortLength.offset == short.offset {
			shortLength.shift = 1
		} else {
			isLong.shift = lengthBits
		}
	}
	layouts := oneOf(o, isLong, absent("short", 0), absent("long", 1))
	inLayout := func(index int, data, length object) object {
		data.within = append(slices.Clip(o.within), variantBound(layouts, index))
		length.within = data.within
		return c.listOf(data, length, elem)
	}
	view := inLayout(0, c.asPointer(inline), shortLength)
	view.capacity = inline.typ.Count
	view.otherwise = new(inLayout(1, data, longLength))
	return view, true
}

func cxxPointer(o object, names []string) (object, bool) {
	pointer, target, ok := findPointer(o, names...)
	if !ok {
		return o, false
	}
	if defined, err := target.Defined(); err == nil {
		target = defined
	}
	view := owner(pointer, target, 0, "nullptr")
	// One that owns an array does not know its length.
	view.owns = !strings.HasPrefix(afterElementName(o.typ.Tag), "[")
	return view, true
}

// afterElementName returns what follows the name of the first type argument: "[]>" for shared_ptr<pair<A, B>[]>.
func afterElementName(tag string) string {
	depth := 0
	for i, r := range tag {
		switch {
		case depth == 1 && strings.ContainsRune("[,>", r):
			return tag[i:]
		case r == '<':
			depth++
		case r == '>':
			depth--
		}
	}
	return ""
}

const (
	emptyOptional = value.Nullopt
	// valueless is the last variant of a variant's view. An exception has left it with no value.
	valueless = "valueless"
	// heldVariant is the index, in an optional's view, of the variant that has the value. It has no name.
	heldVariant = 1
)

func isOptional(t *debuginfo.Type) bool {
	return len(t.Variants) == heldVariant+1 && t.Variants[0].Name == emptyOptional && t.Variants[heldVariant].Name == ""
}

func cxxOptional(o object) (object, bool) {
	isHeld, hasFlag := findMember(o, debuginfo.Bool, optionalFlag...)
	held, hasValue := findMemberWhere(o, func(m debuginfo.Member) bool { return slices.Contains(optionalValue, m.Name) })
	// Both libraries have these in a base class.
	if !hasFlag || !hasValue || o.typ.Members[0].Name != "" {
		return o, false
	}
	return oneOf(o, isHeld, absent(emptyOptional, 0), debuginfo.Variant{Member: memberOf(o, held, ""), Number: 1}), true
}

func cxxVariant(o object) (object, bool) {
	index, hasIndex := findMember(o, debuginfo.Int, variantIndex...)
	rest, hasMore := findMember(o, debuginfo.Union, variantUnion...)
	var variants []debuginfo.Variant
	for hasMore && len(rest.typ.Members) > 0 {
		held, ok := firstAlternative(rest)
		if !ok {
			return o, false
		}
		name := strings.TrimPrefix(templateName(held.typ), "basic_")
		variants = append(variants, debuginfo.Variant{Member: memberOf(o, held, name), Number: uint64(len(variants))})
		rest, hasMore = ownMember(rest, variantRest...)
	}
	if !hasIndex || len(variants) == 0 {
		return o, false
	}
	return oneOf(o, index, append(withDistinctNames(variants), absent(valueless, math.MaxUint64))...), true
}

func firstAlternative(union object) (held object, ok bool) {
	held, ok = ownMember(union, variantFirst...)
	if ok {
		held, ok = findMemberWhere(held, func(m debuginfo.Member) bool { return slices.Contains(variantStorage, m.Name) })
	}
	if !ok || templateName(held.typ) != "__aligned_membuf" {
		return held, ok
	}
	t, err := held.typ.Target() // libstdc++ keeps a type that has a destructor in an array of bytes
	return held.part(t, 0), err == nil && t.Kind != debuginfo.Void
}

// withDistinctNames names by its index an alternative whose type's name does not tell it from the others.
func withDistinctNames(variants []debuginfo.Variant) []debuginfo.Variant {
	uses := map[string]int{}
	for _, v := range variants {
		uses[v.Name]++
	}
	for i := range variants {
		if name := variants[i].Name; name == "" || uses[name] > 1 {
			variants[i].Name = strconv.Itoa(i)
		}
	}
	return variants
}
