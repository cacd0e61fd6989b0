package value

import (
	"strconv"
	"time"

	"github.com/uprobe/uprobe/internal/text"
)

// A value's rich form is how its own language prints it: 2s for the number 2000000000, or an error's text for its
// type. Text shows the rich form. JSON keeps the plain one, and has the rich one apart, as a detail.

// richForm returns the rich form that applies at a hit, or nil. v itself must have been read without a problem.
func (v *Value) richForm(s *Slots) (*Value, reading) {
	rich := v.Rich
	if rich == nil {
		return nil, reading{}
	}
	if v.Kind == Interface {
		if table, _ := s.number(&v.At); table == 0 {
			return nil, reading{}
		}
	}
	r := rich.read(s)
	for rich.Kind == Variant && r.problem == "" {
		rich = &r.members[0]
		r = rich.read(s)
	}
	// A plain value says all that its rich form would, except for what an interface holds.
	if r.problem != "" && (rich.Kind == Variant || v.Kind != Interface) {
		return nil, reading{}
	}
	return rich, r
}

// appendRichText reports false, and appends nothing, if no rich form applies.
func (v *Value) appendRichText(dst []byte, s *Slots) ([]byte, bool) {
	rich, r := v.richForm(s)
	switch {
	case rich == nil:
		return dst, false
	case v.Kind != Interface || rich.Kind == Message && r.problem == "":
		return rich.AppendText(dst, s), true
	}
	dst = append(v.Members[0].AppendText(dst, s), '(')
	return append(rich.AppendText(dst, s), ')'), true
}

// AppendCell is [Value.AppendText] for a table that other programs compute with, where a number stays a number.
func (v *Value) AppendCell(dst []byte, s *Slots) []byte {
	if v.Rich == nil || v.Kind != Int {
		return v.AppendText(dst, s)
	}
	plain := *v
	plain.Rich = nil
	return plain.AppendText(dst, s)
}

// appendGoText appends a value of one of the kinds that only Go has.
func (v *Value) appendGoText(dst []byte, r *reading, s *Slots) []byte {
	switch v.Kind {
	case TypeName, RustType:
		if r.isMessage {
			return v.Members[0].AppendText(dst, s)
		}
		return text.AppendEscaped(dst, r.text)
	case GoDuration:
		return append(dst, time.Duration(r.low).String()...)
	case Time:
		return v.appendTime(dst, s)
	}
	dst = text.AppendQuoted(dst, r.text)
	switch {
	case s.room().message.cause != nil:
		dst = s.room().message.cause.appendBracketed(dst, s)
	case r.cut:
		dst = append(dst, ellipsis...)
	}
	return dst
}

// appendBracketed appends a type's name as a mark. The reason why it is unknown is one already.
func (v *Value) appendBracketed(dst []byte, s *Slots) []byte {
	if v.read(s).problem != "" {
		return v.AppendText(dst, s)
	}
	return append(v.AppendText(append(dst, '<'), s), '>')
}

// appendGoJSON is [Value.appendGoText] for JSON.
func (v *Value) appendGoJSON(dst []byte, r *reading, s *Slots) []byte {
	switch v.Kind {
	case GoDuration:
		return text.AppendJSON(dst, time.Duration(r.low).String())
	case Time:
		return append(v.instant(s).AppendFormat(append(dst, '"'), time.RFC3339Nano), '"')
	}
	return text.AppendJSON(dst, r.text)
}

// heldStatus is the Status of what an interface or a library's type holds, as far as its rich form shows that.
func (v *Value) heldStatus(s *Slots) string {
	if v.Kind != Interface && !v.hasLibraryForm() {
		return ""
	}
	if rich, _ := v.richForm(s); rich != nil {
		return rich.Status(s)
	}
	return ""
}

// AppendDetailJSON adds to an open JSON object the rich form of the value under name, and those of its parts under
// their paths, such as req.ttl. It adds nothing if there are none.
func (v *Value) AppendDetailJSON(dst []byte, name string, s *Slots) []byte {
	room := s.room()
	room.path = append(room.path[:0], name...)
	return v.appendDetails(dst, s)
}

func (v *Value) appendDetails(dst []byte, s *Slots) []byte {
	room := s.room()
	r, own := v.read(s), len(room.path)
	if r.problem != "" {
		return dst
	}
	// A struct's rich form is only a choice of its members.
	if rich, _ := v.richForm(s); rich != nil && rich.Kind != Struct {
		if len(dst) > 0 && dst[len(dst)-1] != '{' {
			dst = append(dst, ',')
		}
		return rich.AppendJSON(append(text.AppendJSON(dst, room.path), ':'), s)
	}
	for i := range r.members {
		room.path = v.appendStep(room.path, i, &r.members[i])
		dst = r.members[i].appendDetails(dst, s)
		room.path = room.path[:own]
	}
	return dst
}

// appendStep extends the path of v to its member at an index.
func (v *Value) appendStep(path []byte, index int, member *Value) []byte {
	switch {
	case v.Kind == Array:
		return append(strconv.AppendInt(append(path, '['), int64(index), 10), ']')
	case member.Name != "":
		return append(append(path, '.'), member.Name...)
	}
	return path
}
