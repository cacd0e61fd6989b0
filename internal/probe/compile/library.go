package compile

import (
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/model/value"
)

// A type of C++'s or Rust's library stands for something simpler: a pointer, a sequence, or one of some variants.
// That is its view, an object like any other. cxx.go and rust.go know how to make one. Text shows the view, and
// expressions look into it, whereas JSON keeps the members and has the view as a detail.

// libraryForms says what a builder makes of a type that has a view.
type libraryForms int

const (
	membersAndView libraryForms = iota
	membersOnly
	viewOnly
)

// view returns what o stands for. It returns o, and false, if the type is not known or not laid out as expected.
func (c *compiler) view(o object) (object, bool) {
	if c.isGo || o.owns || o.typ.Kind != debuginfo.Struct && o.typ.Kind != debuginfo.Pointer {
		return o, false
	}
	for _, viewAs := range []func(object) (object, bool){c.cxxView, c.rustView} {
		if view, ok := viewAs(o); ok {
			return view, true
		}
	}
	return o, false
}

// contents returns the string or list that o is, or holds through pointers and optionals. Otherwise it returns o.
func (c *compiler) contents(o object) object {
	inner := o
	for range maxNesting {
		inner, _ = c.view(inner)
		if _, ok := asSequence(inner); ok {
			return inner
		}
		inner = c.throughPointer(heldByOptional(inner))
	}
	return o
}

// templateName returns vector for vector<int>.
func templateName(t *debuginfo.Type) string {
	name, _, _ := strings.Cut(t.Tag, "<")
	return name
}

// owner returns the view of a smart pointer, whose target lies so many bytes after the address that it holds.
func owner(pointer object, target *debuginfo.Type, displacement int64, null string) object {
	view := pointer.part(pointerTo(target, pointer.typ.Size, displacement), 0)
	view.owns, view.null = true, null
	return view
}

func pointerTo(target *debuginfo.Type, size, displacement int64) *debuginfo.Type {
	return &debuginfo.Type{
		Kind: debuginfo.Pointer, Name: target.Name + " *", Size: size, Align: size,
		Elem: target, Displacement: displacement,
	}
}

// listOf returns the view of the elements that data points to. Those of char are text.
func (c *compiler) listOf(data, length object, elem *debuginfo.Type) object {
	view := c.counted(data, length)
	if !isText(elem) {
		view.elem = elem
	}
	return view
}

// memberOf describes a part of o as if it were o's own member.
func memberOf(o, part object, name string) debuginfo.Member {
	return debuginfo.Member{Name: name, Type: part.typ, Offset: part.offset - o.offset, Shift: part.shift, Bits: part.bits}
}

// oneOf returns the view of a value that is one of some variants, as its part tag says.
func oneOf(o, tag object, variants ...debuginfo.Variant) object {
	return o.part(&debuginfo.Type{
		Kind: debuginfo.Struct, Name: o.typ.Name, Size: o.typ.Size, Align: o.typ.Align,
		Discriminant: new(memberOf(o, tag, "")), Variants: variants,
	}, 0)
}

// absent returns a variant that is no value at all.
func absent(name string, number uint64) debuginfo.Variant {
	nothing := &debuginfo.Type{Kind: debuginfo.Void, Align: 1}
	return debuginfo.Variant{Member: debuginfo.Member{Name: name, Type: nothing}, Number: number}
}

// inEachLayout applies an operation to o, and to its other layout if it has one.
func inEachLayout(o object, apply func(object) (object, error)) (object, error) {
	result, err := apply(o)
	if err != nil || o.otherwise == nil {
		return result, err
	}
	other, err := apply(*o.otherwise)
	result.otherwise = &other
	return result, err
}

// libraryValue describes a type that has a view, and reports false for all others.
func (s *valueBuilder) libraryValue(o object, at position) (value.Value, bool) {
	if at.uncertain || s.forms == membersOnly {
		return value.Value{}, false
	}
	view, ok := s.compiler.view(o)
	if !ok {
		return value.Value{}, false
	}
	forms, parts := s.forms, s.parts
	defer func() { s.forms = forms }()

	s.forms = viewOnly
	rich := s.viewValue(view, at)
	if forms == viewOnly {
		return rich, true
	}
	s.forms, s.parts = membersOnly, parts // the view takes none from the members
	v := s.unchecked(o, at)
	if v.Kind != value.Missing {
		v.Rich = &rich
	}
	return v, true
}

func (s *valueBuilder) viewValue(view object, at position) value.Value {
	// The reference by which a smart pointer is passed does not count as the one pointer that is followed.
	at.followed = at.followed && at.depth > 0
	if view.isSound {
		defer s.reads.trust()()
	}
	return value.Value{Kind: value.Library, Members: []value.Value{s.value(view, at)}}
}

// withholdStale marks the member that has an optional's value, as an empty one still has its last.
func (s *valueBuilder) withholdStale(o object, v *value.Value) {
	view, ok := s.compiler.view(o)
	if !ok || !isOptional(view.typ) {
		return
	}
	held := variantBound(view, heldVariant)
	held.reason = value.EmptyOptional
	check := s.variantAssertion(held)
	var mark func(v *value.Value)
	mark = func(v *value.Value) {
		for i := range v.Members {
			member := &v.Members[i]
			if slices.Contains(optionalStorage, member.Name) {
				member.Asserts = append(member.Asserts, check)
			} else {
				mark(member)
			}
		}
	}
	mark(v)
}
