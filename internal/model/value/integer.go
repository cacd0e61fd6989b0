package value

import "math"

// Integer is a whole number of up to 128 bits, whether its type has a sign or not.
type Integer struct {
	// High and Low are its two's complement, which Negative extends.
	High, Low uint64
	Negative  bool
}

// IsInteger reports a value that is a whole number, however it is shown.
func (v *Value) IsInteger() bool {
	return v.Kind == Int || v.Kind == Hex || v.Kind == Bool || v.Kind == Char || v.Kind == Enum
}

// ReadInteger reports false if the value is no integer, was not read, or depends on a type that is not known.
func (v *Value) ReadInteger(s *Slots) (n Integer, known bool) {
	if !v.IsInteger() {
		return n, false
	}
	if len(v.More) > 0 {
		r := v.read(s)
		return Integer{High: r.high, Low: r.low, Negative: v.More[0].Signed && int64(r.high) < 0}, r.problem == ""
	}
	n.Low, known = v.Number(s)
	if v.At.Signed && int64(n.Low) < 0 {
		n.Negative, n.High = true, math.MaxUint64
	}
	// A larger word could be a negative int, or an int with rubbish above it.
	ambiguous := v.Untyped && n.Low > math.MaxInt32
	return n, known && !v.isRaw(n.Low) && !ambiguous
}

// IsAddress reports a value that may be the address of a variable, in a program whose words have so many bytes.
// A wordSize of 0 is 8.
func (v *Value) IsAddress(wordSize int) bool {
	if v.Kind == Pointer {
		return v.Members[0].Kind == Struct && !v.Members[0].hasLibraryForm()
	}
	return v.Kind == Hex && len(v.More) == 0 && (v.At.Width() == 64 || v.At.Width() == 8*wordSize)
}
