package value

import (
	"cmp"
	"math/bits"
	"strconv"
	"unicode/utf8"

	"github.com/uprobe/uprobe/internal/text"
)

const ellipsis = "..."

// AppendText appends the value, without its name, as it is shown on a terminal.
func (v *Value) AppendText(dst []byte, s *Slots) []byte {
	r := v.read(s)
	switch {
	case r.problem == NullPointer && v.Kind == Pointer && v.isNull(s):
		return text.AppendEscaped(dst, cmp.Or(v.Null, "NULL"))
	case r.problem != "":
		dst = text.AppendEscaped(append(dst, '<'), r.problem)
		if v.Kind == Pointer && r.low != 0 {
			dst = appendHex(append(dst, ' '), r.low)
		}
		return append(dst, '>')
	case v.Rich != nil:
		if shown, ok := v.appendRichText(dst, s); ok {
			return shown
		}
		r = v.read(s) // trying the rich form has reused the buffers
	}
	switch v.Kind {
	case TypeName, RustType, GoDuration, Time, Message:
		return v.appendGoText(dst, &r, s)
	case Int:
		if v.isRaw(r.low) {
			return append(appendHex(append(dst, "raw("...), r.low<<(64-v.At.Width())>>(64-v.At.Width())), ')')
		}
	case Hex:
		return appendHex(dst, r.low)
	case Char:
		var buf [utf8.UTFMax]byte
		if r.low == '\'' || r.low == '\\' {
			return append(dst, '\'', '\\', byte(r.low), '\'')
		} else if c, ok := v.character(buf[:0], r.low); ok {
			return append(text.AppendEscaped(append(dst, '\''), c), '\'')
		}
	case Enum:
		if i := v.label(r.low); i < len(v.Labels) {
			return text.AppendEscaped(dst, v.Labels[i].Name)
		}
	case String, Bytes, KernelString:
		dst = text.AppendQuoted(dst, r.text)
		if r.cut {
			dst = append(dst, ellipsis...)
		}
		return dst
	case Struct:
		return append(appendTextList(append(dst, '{'), &r, s), '}')
	case Array:
		return append(appendTextList(append(dst, '['), &r, s), ']')
	case Pointer, Interface, Variant, Library:
		if len(r.members) == 0 {
			return append(dst, "nil"...)
		}
		inner := &r.members[0]
		if v.holdsEmptyOptional(inner, s) {
			return append(inner.AppendText(append(dst, "optional("...), s), ')')
		}
		dst = text.AppendEscaped(dst, inner.Name)
		if inner.isBareName() {
			return dst
		}
		if inner.Name == "" || inner.Kind == Struct && !inner.hasLibraryForm() {
			return inner.AppendText(dst, s)
		}
		return append(inner.AppendText(append(dst, '('), s), ')')
	}
	return v.appendNumber(dst, &r)
}

// isNull tells a null pointer from one that lies behind another that is null.
func (v *Value) isNull(s *Slots) bool { return v.unreachable(s) == "" }

// isBareName reports a variant that holds nothing, such as Rust's None.
func (v *Value) isBareName() bool {
	isEmpty := v.Kind == Struct && len(v.Members) == 0 && v.Count == 0 && v.Rich == nil
	return v.Name != "" && (isEmpty || v.Kind == Absent)
}

func appendTextList(dst []byte, r *reading, s *Slots) []byte {
	for i := range r.members {
		m := &r.members[i]
		if i > 0 {
			dst = append(dst, ", "...)
		}
		if m.Name != "" {
			dst = append(text.AppendEscaped(dst, m.Name), '=')
		}
		dst = m.AppendText(dst, s)
	}
	if r.cut && len(r.members) > 0 {
		dst = append(dst, ", "...)
	}
	if r.cut {
		dst = append(dst, ellipsis...)
	}
	return dst
}

// AppendJSON appends the value, without its name, as JSON. What was not read is null.
func (v *Value) AppendJSON(dst []byte, s *Slots) []byte {
	r := v.read(s)
	s.Flawed = s.Flawed || r.problem != "" || r.cut || v.isRaw(r.low)
	if r.problem != "" {
		return append(dst, "null"...)
	}
	if v.Rich != nil {
		s.Detailed = true
		s.Flawed = s.Flawed || v.heldStatus(s) != ""
	}
	switch v.Kind {
	case TypeName, RustType, GoDuration, Time, Message:
		return v.appendGoJSON(dst, &r, s)
	case Hex:
		return append(appendHex(append(dst, '"'), r.low), '"')
	case Char:
		var buf [utf8.UTFMax]byte
		if c, ok := v.character(buf[:0], r.low); ok {
			return text.AppendJSON(dst, c)
		}
	case Float:
		if !v.isFinite(&r) {
			return append(v.appendNumber(append(dst, '"'), &r), '"')
		}
	case Enum:
		if i := v.label(r.low); i < len(v.Labels) {
			return text.AppendJSON(dst, v.Labels[i].Name)
		}
	case String, KernelString:
		return text.AppendJSON(dst, r.text)
	case Bytes:
		dst = append(dst, '[')
		for i, c := range r.text {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = strconv.AppendUint(dst, uint64(c), 10)
		}
		return append(dst, ']')
	case Struct:
		return append(appendJSONList(append(dst, '{'), r.members, s, true), '}')
	case Array:
		return append(appendJSONList(append(dst, '['), r.members, s, false), ']')
	case Pointer, Interface, Variant, Library:
		switch {
		case len(r.members) == 0 || r.members[0].Kind == Absent:
			return append(dst, "null"...)
		case v.holdsEmptyOptional(&r.members[0], s):
			return append(r.members[0].AppendJSON(append(dst, `{"optional":`...), s), '}')
		case r.members[0].Name == "":
			return r.members[0].AppendJSON(dst, s)
		case r.members[0].isBareName():
			return text.AppendJSON(dst, r.members[0].Name)
		}
		return append(appendJSONList(append(dst, '{'), r.members, s, true), '}')
	}
	return v.appendNumber(dst, &r)
}

func appendJSONList(dst []byte, members []Value, s *Slots, named bool) []byte {
	for i := range members {
		if i > 0 {
			dst = append(dst, ',')
		}
		if named {
			dst = append(text.AppendJSON(dst, members[i].Name), ':')
		}
		dst = members[i].AppendJSON(dst, s)
	}
	return dst
}

func (v *Value) character(buf []byte, n uint64) ([]byte, bool) {
	if v.At.Width() <= 8 {
		return append(buf, byte(n)), true
	}
	return utf8.AppendRune(buf, rune(n)), n <= utf8.MaxRune && utf8.ValidRune(rune(n))
}

func (v *Value) appendNumber(dst []byte, r *reading) []byte {
	switch {
	case v.Kind == Bool:
		return strconv.AppendBool(dst, r.low != 0)
	case v.Kind == Float:
		return v.appendFloat(dst, r)
	case len(v.More) > 0:
		return append128(dst, r.high, r.low, v.More[0].Signed)
	case v.At.Signed:
		return strconv.AppendInt(dst, int64(r.low), 10)
	}
	return strconv.AppendUint(dst, r.low, 10)
}

func append128(dst []byte, high, low uint64, signed bool) []byte {
	if signed && int64(high) < 0 {
		var borrow uint64
		low, borrow = bits.Sub64(0, low, 0)
		dst, high = append(dst, '-'), -high-borrow
	}
	var digits [39]byte
	for i := len(digits) - 1; ; i-- {
		var digit uint64
		low, digit = bits.Div64(high%10, low, 10)
		high, digits[i] = high/10, '0'+byte(digit)
		if high|low == 0 {
			return append(dst, digits[i:]...)
		}
	}
}

func appendHex(dst []byte, n uint64) []byte {
	return strconv.AppendUint(append(dst, "0x"...), n, 16)
}
