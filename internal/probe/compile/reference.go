package compile

import (
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/model/value"
)

// A reference stands for its target, and a pointer for an address. This keeps live and saved filters alike in that.

func indirectionOf(t *debuginfo.Type) value.Indirection {
	switch {
	case t.Reference:
		return value.Reference
	case strings.HasPrefix(t.Tag, "&"):
		return value.Borrow
	}
	return value.PlainPointer
}

func isReference(t *debuginfo.Type) bool { return indirectionOf(t) != value.PlainPointer }

// compared returns what a comparison takes o for.
func (c *compiler) compared(o object) object {
	if isReference(o.typ) {
		return c.throughPointer(o)
	}
	return o
}

// unfollowable says that a live run would test what the saved events cannot be relied on for.
type unfollowable struct{ error }

func (e unfollowable) Unwrap() error { return e.error }

func onlyAddressSaved(e *expr) error {
	return unfollowable{namef("%s is a reference, and only its address was saved; record with this --filter", e.source)}
}

func indirectionNotSaved(e *expr) error {
	return unfollowable{namef("this recording does not say whether %s is a pointer or a reference; record again", e.source)}
}

// mayBeReferenceTo reports a pointer of an early recording whose target stands for one of the kinds.
func mayBeReferenceTo(v *value.Value, kinds ...value.Kind) bool {
	return v.Kind == value.Pointer && v.Indirection == "" && slices.Contains(kinds, ownView(v.Members[0]).Kind)
}

// throughReference returns the target of a reference that was followed, or else the value.
func throughReference(v value.Value) value.Value {
	if v.Kind == value.Pointer && v.IsReference() {
		return behind(v, v.Members[0])
	}
	return v
}

// savedOperand returns what the last operation of e applies to, given the value of its operand.
func savedOperand(v value.Value, e *expr) (value.Value, error) {
	switch {
	case v.Indirection == value.Reference && v.Kind != value.Pointer:
		return v, onlyAddressSaved(e.operand)
	case v.Indirection == value.Reference:
		return throughReference(v), nil
	case e.op == opDeref && mayBeReferenceTo(&v, value.Variant, value.Pointer, value.Hex):
		return v, indirectionNotSaved(e.operand)
	}
	return v, nil
}

// savedCompared is [compiler.compared] for a saved value. It returns the view, if there is one.
func savedCompared(v value.Value, source *expr) (value.Value, error) {
	switch {
	case v.IsReference() && v.Kind != value.Pointer:
		return v, onlyAddressSaved(source)
	case mayBeReferenceTo(&v, value.Variant, value.Pointer, value.Hex, value.Int, value.Bool, value.Char, value.Float, value.Enum):
		return v, indirectionNotSaved(source)
	}
	return ownView(throughReference(v)), nil
}

// asksForContents reports a test against text or a variant's name, which cannot be meant for an address.
func asksForContents(test *condition, left *value.Value) bool {
	if test.right == nil {
		return false
	}
	view := savedView(*left)
	held := innermost(&view)
	if held.Kind == value.Variant && test.right.op == opName {
		return variantCalled(test.right.text, memberNames(held)) >= 0
	}
	isCharacter := held.Kind == value.Char || held.Kind == value.Int || held.Kind == value.Hex
	return test.right.op == opText && !isCharacter
}
