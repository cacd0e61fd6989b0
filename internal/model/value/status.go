package value

import (
	"math"

	"github.com/uprobe/uprobe/internal/text"
)

// Status says why the value, or the first such member inside it, was not read, was cut short or is raw.
// It is "" for a whole value.
func (v *Value) Status(s *Slots) string {
	r := v.read(s)
	if r.problem != "" {
		return r.problem
	}
	for i := range r.members {
		if status := r.members[i].Status(s); status != "" {
			return status
		}
	}
	if r.cut {
		return Truncated
	}
	if v.isRaw(r.low) {
		return RawRegister
	}
	return v.heldStatus(s)
}

// isRaw reports whether what a register means depends on a type that is not known.
// Only the numbers that fit a signed byte read the same at every width and with either sign.
func (v *Value) isRaw(register uint64) bool {
	return v.Raw && (!v.Integer || register > math.MaxInt8)
}

// AppendStatusJSON adds to an open JSON object the value's Status under name, and then that of each
// part at fault under its path, such as req.tags[1]. It adds nothing for a whole value.
func (v *Value) AppendStatusJSON(dst []byte, name string, s *Slots) []byte {
	status := v.Status(s)
	if status == "" {
		return dst
	}
	room := s.room()
	room.path = append(room.path[:0], name...)
	return v.appendParts(appendStatus(dst, room.path, status), s, len(name))
}

// appendParts is told how much of the path is the name of the whole value, which has its entry already.
func (v *Value) appendParts(dst []byte, s *Slots, whole int) []byte {
	room := s.room()
	r, own := v.read(s), len(room.path)
	switch {
	case r.problem != "" && own > whole:
		return appendStatus(dst, room.path, r.problem)
	case r.problem != "":
		return dst
	case r.cut && own > whole:
		dst = appendStatus(dst, room.path, Truncated)
	case own > whole && v.heldStatus(s) != "":
		return appendStatus(dst, room.path, v.heldStatus(s))
	}
	for i := range r.members {
		m := &r.members[i]
		room.path = v.appendStep(room.path, i, m)
		dst = m.appendParts(dst, s, whole)
		room.path = room.path[:own]
	}
	return dst
}

func appendStatus(dst, path []byte, status string) []byte {
	if len(dst) > 0 && dst[len(dst)-1] != '{' {
		dst = append(dst, ',')
	}
	return text.AppendJSON(append(text.AppendJSON(dst, path), ':'), status)
}
