package compile

import (
	"slices"

	"github.com/uprobe/uprobe/internal/model/value"
)

// This is how a filter on saved events looks into views and variants.

// behind returns inner with the checks of the value that it lies in, so that it can be read by itself.
func behind(outer, inner value.Value) value.Value {
	inner.Through = slices.Concat(outer.Through, inner.Through)
	inner.Within = slices.Concat(outer.Within, inner.Within)
	if outer.Kind == value.Pointer {
		inner.Through = slices.Insert(inner.Through, len(outer.Through), outer.At)
	}
	if inner.Otherwise != nil {
		inner.Otherwise = new(behind(outer, *inner.Otherwise))
	}
	inner.Asserts = slices.Concat(outer.Asserts, inner.Asserts)
	return inner
}

// ownView returns the view of a value, or else the value.
func ownView(v value.Value) value.Value {
	switch {
	case v.Kind == value.Library:
		return behind(v, v.Members[0])
	case hasView(&v):
		return behind(v, v.Rich.Members[0])
	}
	return v
}

// savedView returns the view of a value or of what it points to, or else the value.
func savedView(v value.Value) value.Value {
	if v.Kind == value.Pointer && !hasView(&v) && hasView(&v.Members[0]) {
		v = behind(v, v.Members[0])
	}
	return ownView(v)
}

func hasView(v *value.Value) bool { return v.Rich != nil && v.Rich.Kind == value.Library }

// savedVariant returns a member of a Variant, which can be read only while it is the one that is held.
func savedVariant(v value.Value, index int) value.Value {
	otherwise := value.OtherVariant
	if v.Members[0].Name == emptyOptional {
		otherwise = value.EmptyOptional
	}
	return behind(value.Value{Asserts: []value.Value{asserting(v, index, otherwise)}}, v.Members[index])
}

// savedPartOfView is [savedPart] for what a value stands for or holds.
func savedPartOfView(whole value.Value, e *expr) (value.Value, bool) {
	view := savedView(whole)
	for view.Kind == value.Pointer && e.op != opDeref {
		view = savedView(behind(view, view.Members[0]))
	}
	if view.Kind != value.Variant {
		part, ok := savedPart(view, e)
		return behind(value.Value{Through: view.Through, Within: view.Within, Asserts: outerAsserts(view)}, part), ok
	}
	names := memberNames(&view)
	if i := variantCalled(e.text, names); i >= 0 && e.op == opMember {
		return savedVariant(view, i), true
	}
	if len(names) != heldVariant+1 || names[heldVariant] != "" {
		return view, false
	}
	held := savedVariant(view, heldVariant)
	if e.op == opDeref {
		return held, true
	}
	return savedPartOfView(held, e)
}

// outerAsserts leaves out those of a value that has two layouts, whose parts have their own.
func outerAsserts(v value.Value) []value.Value {
	if v.Otherwise != nil {
		return nil
	}
	return v.Asserts
}

// savedLength returns the length of a string or an array that has one.
func savedLength(v *value.Value) value.Value {
	if v.Length == nil {
		return missing(noRoom)
	}
	length := value.Value{Kind: value.Int, At: *v.Length, Through: v.Through, Within: v.Within}
	if v.Otherwise != nil {
		length.Asserts, length.Otherwise = v.Asserts, new(savedLength(v.Otherwise))
	}
	return length
}
