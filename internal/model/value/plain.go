package value

import (
	"encoding/binary"
	"slices"

	"github.com/uprobe/uprobe/internal/text"
)

// A Printer shows a [Value] just as its own methods do, and is for one that is shown millions of times.
//
// Most values are integers and strings with nothing wrong with them. It knows beforehand where those lie,
// and leaves whatever is out of the ordinary to the value.
type Printer struct {
	value *Value
	// plain is the integer or string, or nil if the value is anything more.
	plain *Value
	// number is the integer, or the string's place. The pointers lead to it.
	number   lowBits
	pointers []lowBits
}

// lowBits is a field that is the lowest bits of the word at the start of a read.
type lowBits struct {
	read int
	// spare is how many of the word's bits are not the field's.
	spare uint
}

// Printer returns a printer for the value, which must not change afterwards.
func (v *Value) Printer() Printer {
	plain, pointers := v, v.Through
	if v.Kind == Pointer && v.isBare() && v.Members[0].Name == "" { // it is shown as its target alone
		plain = &v.Members[0]
		pointers = slices.Concat(v.Through, []Field{v.At}, plain.Through)
	}
	general := Printer{value: v}
	isInt, isString := plain.Kind == Int, plain.Kind == KernelString && !plain.At.Signed
	if !isInt && !isString || !plain.isBare() || !plain.At.isLowBits() {
		return general
	}
	p := Printer{value: v, plain: plain, number: plain.At.lowBits()}
	for _, pointer := range pointers {
		if !pointer.isLowBits() || pointer.Signed || pointer.Width() != 8*pointer.Size {
			return general
		}
		p.pointers = append(p.pointers, pointer.lowBits())
	}
	return p
}

// isBare reports a value that has no conditions, other forms or further parts.
func (v *Value) isBare() bool {
	return len(v.Within)+len(v.Asserts)+len(v.More) == 0 && v.Rich == nil && v.Origin == nil && !v.Raw
}

func (f *Field) isLowBits() bool {
	isUnmoved := f.Offset == 0 && f.Shift == 0 && f.Add == 0 && f.Stride == 0
	return isUnmoved && f.Size <= 8 && f.Width() <= 8*f.Size
}

func (f *Field) lowBits() lowBits { return lowBits{read: f.Read, spare: uint(64 - f.Width())} }

// atTop returns the field as the highest bits of a word, or false unless a little-endian record holds all that word.
func (f lowBits) atTop(s *Slots) (uint64, bool) {
	if uint(f.read) >= uint(len(s.At)) {
		return 0, false
	}
	start := s.At[f.read]
	if start < 0 || start > len(s.Data)-8 {
		return 0, false
	}
	return binary.LittleEndian.Uint64(s.Data[start:start+8:start+8]) << (f.spare & 63), true
}

// AppendText is [Value.AppendText].
func (p *Printer) AppendText(dst []byte, s *Slots) []byte {
	if shown := p.appendPlain(dst, s); shown != nil {
		return shown
	}
	return p.value.AppendText(dst, s)
}

// AppendJSON is [Value.AppendJSON].
func (p *Printer) AppendJSON(dst []byte, s *Slots) []byte {
	if shown := p.appendPlain(dst, s); shown != nil {
		return shown
	}
	return p.value.AppendJSON(dst, s)
}

// appendPlain appends a value that is the same in text and in JSON, or else returns nil.
func (p *Printer) appendPlain(dst []byte, s *Slots) []byte {
	if p.plain == nil || s.Order == binary.BigEndian {
		return nil
	}
	if s.Memory != nil && (len(p.pointers) > 0 || s.fault(&p.plain.At) != "") {
		return nil
	}
	for _, pointer := range p.pointers {
		top, ok := pointer.atTop(s)
		if !ok || !isUserAddress(top>>(pointer.spare&63)) {
			return nil
		}
	}
	top, ok := p.number.atTop(s)
	spare := p.number.spare & 63
	switch {
	case !ok:
		return nil
	case p.plain.At.Signed:
		return text.AppendInt(dst, int64(top)>>spare)
	case p.plain.Kind == Int:
		return text.AppendUint(dst, top>>spare)
	}
	start, length := splitLocation(top >> spare)
	last := start + length - 1
	if length == 0 || last >= len(s.Data) || s.Data[last] != 0 || !text.IsPlain(s.Data[start:last]) {
		return nil
	}
	dst = append(dst, '"')
	dst = append(dst, s.Data[start:last]...)
	return append(dst, '"')
}
