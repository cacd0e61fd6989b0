package value

import (
	"math"
	"slices"
)

// The kinds that the types of C++'s and Rust's libraries need.
const (
	// Library is Members[0]: what a vector, a smart pointer or the like stands for.
	Library Kind = "library"
	// Absent is a variant that is no value at all, as an empty optional is. Text shows its Name.
	Absent Kind = "absent"
	// RustType is the name that Types has for a vtable. At is its address, and More holds its [VtableKey] slot.
	// If that name is Text, the value is Members[0] instead: the message of an error that was made from a string.
	RustType Kind = "rust_type"
)

// The reasons that concern those types.
const (
	OtherVariant  = "holds another variant"
	EmptyOptional = "empty optional"
	UnknownVtable = "its concrete type is unknown"
)

// Nullopt is the Name of the Absent variant of an optional.
const Nullopt = "nullopt"

// holdsEmptyOptional reports an optional whose value, held, would by itself show as an empty one does.
func (v *Value) holdsEmptyOptional(held *Value, s *Slots) bool {
	if v.Kind != Variant || held.Name != "" || v.Members[0].Name != Nullopt {
		return false
	}
	for held.Name == "" && (held.Kind == Library || held.Kind == Variant || held.Kind == Pointer) {
		r := held.read(s)
		if r.problem != "" {
			return false
		}
		held = &r.members[0]
	}
	return held.Kind == Absent && held.Name == Nullopt
}

// VtableKey identifies a vtable by what is the same wherever its file is loaded: its place in its page, and its
// distance from the function that one of its slots points to.
func VtableKey(vtable, function uint64) uint32 {
	const wordsInPage = pageSize / 8
	return uint32((function-vtable)*wordsInPage + vtable/8%wordsInPage)
}

// rustType finishes the reading of a RustType.
func (v *Value) rustType(s *Slots, vtable, function uint64) reading {
	r := v.typeName(s, uint64(VtableKey(vtable, function)))
	if r.problem != "" || function == 0 {
		return reading{problem: UnknownVtable}
	}
	if len(v.Members) == 1 && string(r.text) == v.Text {
		r = v.Members[0].read(s)
		r.isMessage = true
	}
	return r
}

// noCount is the number of a field with a Stride, if its addresses are not a whole number of elements apart.
const noCount = math.MaxUint64

// start returns the address from which a field with a Stride counts.
func (f *Field) start() *Field {
	return &Field{Read: f.StartRead, Offset: f.StartOffset, Size: f.Size}
}

// count returns how many elements lie before the address end.
func (s *Slots) count(f *Field, end uint64) (uint64, bool) {
	start, ok := s.raw(f.start())
	if end < start || (end-start)%f.Stride != 0 {
		return noCount, ok
	}
	return (end - start) / f.Stride, ok
}

// countsFrom reports whether a pointer is the start of a vector that v is in.
func (v *Value) countsFrom(pointer *Field) bool {
	return slices.ContainsFunc(v.Within, func(b Bound) bool {
		return b.Length.Stride > 0 && b.Length.StartRead == pointer.Read && b.Length.StartOffset == pointer.Offset
	})
}

// hasLibraryForm reports a value whose rich form is what it stands for in its library.
func (v *Value) hasLibraryForm() bool { return v.Rich != nil && v.Rich.Kind == Library }
