package compile

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/model/value"
)

// variant describes a Rust enum that holds data, or a view that has variants.
func (s *valueBuilder) variant(o object, at position) value.Value {
	v := s.compiler.tag(o)
	if v.Kind == value.Missing {
		return v
	}
	if s.detail < everything || at.depth > maxNesting || s.parts <= 0 {
		return missing(noRoom)
	}
	at.depth++
	for i, index := range variantOrder(o.typ) {
		held, name := payload(o, index), v.Members[i].Name
		if held.typ.Kind != debuginfo.Void {
			v.Members[i] = s.value(held, at)
			v.Members[i].Name = name
		}
	}
	return v
}

// variantOrder returns the indexes of a type's variants in the order of a [value.Variant]: the default one is last.
// It leaves out those that cannot exist, as rustc describes them like the one that does.
func variantOrder(t *debuginfo.Type) []int {
	var numbered, fallback []int
	for i, variant := range t.Variants {
		switch {
		case variant.Type.Uninhabited && !t.Uninhabited:
		case variant.Default:
			fallback = []int{i}
		default:
			numbered = append(numbered, i)
		}
	}
	return append(numbered, fallback...)
}

// tag describes which variant o is, and nothing of what that holds.
func (c *compiler) tag(o object) value.Value {
	v := value.Value{Kind: value.Variant}
	if d := o.typ.Discriminant; d != nil {
		var reason string
		v.At, reason = c.number(o.member(*d), d.Type.Size)
		if reason != "" {
			return missing(reason)
		}
	}
	for _, i := range variantOrder(o.typ) {
		variant := o.typ.Variants[i]
		v.Members = append(v.Members, value.Value{Kind: value.Absent, Name: variant.Name})
		if !variant.Default {
			v.Labels = append(v.Labels, value.Label{Number: fit(variant.Number, v.At)})
		}
	}
	return v
}

// checkedTag is [compiler.tag] behind the checks of the way to o.
func (s *valueBuilder) checkedTag(o object) value.Value {
	o.onlyTag = true
	return s.plain().value(o, position{})
}

// payload returns what o holds if it is the variant at an index: the 5 of Some(5).
func payload(o object, index int) object {
	held := o.member(o.typ.Variants[index].Member)
	if fields := members(held); len(fields) == 1 && fields[0].name == "0" {
		return fields[0].object
	}
	return held
}

// variantBound returns the condition that o is the variant at an index.
func variantBound(o object, index int) bound {
	o.within = nil // what has this bound has those too
	return bound{variantOf: &o, index: uint64(index), reason: value.OtherVariant}
}

func (s *valueBuilder) variantAssertion(b bound) value.Value {
	return asserting(s.checkedTag(*b.variantOf), slices.Index(variantOrder(b.variantOf.typ), int(b.index)), b.reason)
}

// asserting returns a copy of a Variant that can be read only if it is the member at an index.
func asserting(v value.Value, index int, reason string) value.Value {
	v.Members = slices.Repeat([]value.Value{missing(reason)}, len(v.Members))
	if 0 <= index && index < len(v.Members) {
		v.Members[index] = value.Value{Kind: value.Struct}
	}
	return v
}

// selectVariant returns what o holds, which can be read only while it is the variant at an index.
func selectVariant(o object, index int) object {
	condition := variantBound(o, index)
	if isOptional(o.typ) {
		condition.reason = value.EmptyOptional
	}
	held := payload(o, index)
	held.within = append(held.within, condition)
	return held
}

// heldByOptional returns the value of an optional's view, and anything else as it is.
func heldByOptional(o object) object {
	if isOptional(o.typ) {
		return selectVariant(o, heldVariant)
	}
	return o
}

// variantCalled finds a name among those of some variants, or returns -1. A number is a position, as in std::get.
func variantCalled(name string, names []string) int {
	name = name[strings.LastIndex(name, ":")+1:]
	if i := slices.Index(names, name); i >= 0 && name != "" {
		return i
	}
	if i, err := strconv.Atoi(name); err == nil && 0 <= i && i < len(names) && names[len(names)-1] == valueless {
		return i
	}
	return -1
}

func variantNames(t *debuginfo.Type) (names []string) {
	for _, variant := range t.Variants {
		names = append(names, variant.Name)
	}
	return names
}

func memberNames(v *value.Value) (names []string) {
	for i := range v.Members {
		names = append(names, v.Members[i].Name)
	}
	return names
}

// isVariantTest reports a test of which variant a value is, as opposed to one of what an optional holds.
func isVariantTest(cond *condition, names []string) bool {
	holdsUnnamed := slices.Contains(names, "")
	return !holdsUnnamed || cond.right == nil || cond.right.op == opName && variantCalled(cond.right.text, names) >= 0
}

// variantTest compiles ret == Err as tests of the number that tells the variants of v apart.
// An optional by itself is tested for having a value.
func variantTest(cond *condition, v *value.Value) (value.Filter, error) {
	if v.Kind == value.Missing {
		return value.Filter{Op: value.Equal, Left: v, Right: &value.Value{Kind: value.Int}}, nil
	}
	names := memberNames(v)
	right := cmp.Or(cond.right, &expr{op: opName, text: emptyOptional})
	index := variantCalled(cmp.Or(right.text, right.source), names)
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	switch {
	case cond.op != value.Equal && cond.op != value.NotEqual || cond.mask != nil || cond.right == nil && index < 0:
		return value.Filter{}, namef("%s is one of %s, so test it with == or !=, or test what it holds, as in %[1]s.%[3]s",
			cond.left.source, strings.Join(names, ", "), names[len(names)-1])
	case index < 0:
		return value.Filter{}, namef("%s has no variant %s%s", cond.left.source, right.source, nearestOrAll(right.text, names))
	}
	number := value.Value{
		Name: cond.left.source, Kind: value.Int, At: v.At, Through: v.Through, Within: v.Within, Asserts: v.Asserts,
	}
	compare := func(op value.Op, label value.Label) value.Filter {
		constant := value.Value{Kind: value.Int, At: value.Field{Add: label.Number, Signed: v.At.Signed}}
		return value.Filter{Op: op, Left: &number, Right: &constant}
	}
	if index < len(v.Labels) {
		return compare(cond.op, v.Labels[index]), nil
	}
	// The default variant has every number that no other has.
	isDefault := value.Filter{Op: value.And}
	for _, label := range v.Labels {
		isDefault.Terms = append(isDefault.Terms, compare(value.NotEqual, label))
	}
	if cond.op == value.NotEqual {
		return value.Filter{Op: value.Not, Terms: []value.Filter{isDefault}}, nil
	}
	return isDefault, nil
}
