package compile

import (
	"cmp"
	"slices"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/probe/fetch"
)

// sequence describes a string or slice that carries its length.
func (s *valueBuilder) sequence(seq sequence, at position) value.Value {
	address, reason := seq.data.operand()
	length, lengthReason := s.compiler.number(seq.length, seq.length.typ.Size)
	reason = cmp.Or(reason, lengthReason)
	if seq.length.otherwise != nil { // the length is in one of two places
		reason = debuginfo.Computed
	}
	if reason != "" {
		return missing(reason)
	}
	var checks []value.Field
	for _, pointer := range seq.length.through {
		leadsToData := slices.ContainsFunc(seq.data.through, func(p debuginfo.Operand) bool {
			return p.Add == pointer.Add && sameExpr(p.Expr, pointer.Expr)
		})
		if !leadsToData { // else it is checked already
			f, failed := s.reads.pointer(pointer)
			checks = append(checks, f)
			reason = cmp.Or(reason, failed)
		}
	}
	var data *value.Field
	if !s.compiler.isStackOrFile(address) {
		f, failed := s.reads.pointer(address)
		data = &f
		reason = cmp.Or(reason, failed)
		s.reads.distrust(address)
	}
	if reason != "" || s.detail == numbersOnly {
		return missing(cmp.Or(reason, noRoom))
	}
	v := value.Value{Kind: value.Array}
	isBytes := seq.elem != nil && seq.elem.Kind == debuginfo.Int && seq.elem.Size == 1 && !seq.elem.Signed
	if isBytes || seq.elem == nil {
		if seq.capacity > 0 && seq.capacity <= int64(s.stringSize) {
			v = s.shortText(address, int(seq.capacity))
		} else {
			v = s.buffer(address, length)
		}
		if v.Kind == value.Missing {
			return v
		}
		if isBytes {
			v.Kind = value.Bytes
		}
	} else {
		first := object{typ: seq.elem, at: debuginfo.InMemory(address)}
		v.Members = s.elements(first, cmp.Or(seq.capacity, maxElements*int64(s.scale)), at)
	}
	v.Length, v.Data, v.Through = &length, data, checks
	return v
}

// shortText describes text of a known greatest size. One of a few words is read as those, as blocks are scarce.
func (s *valueBuilder) shortText(address debuginfo.Operand, size int) value.Value {
	for at := address.Add &^ (wordBytes - 1); size <= maxTextInWords && at < address.Add+int64(size); at += wordBytes {
		s.reads.memory(address.Plus(at-address.Add), wordBytes)
	}
	return s.text(address, size)
}

// array describes an array of fixed length. One of char is text.
func (s *valueBuilder) array(o object, at position) value.Value {
	t := o.typ
	if t.Count < 0 {
		return missing("an array of unknown length")
	}
	const maxCount = 1 << 30 // fits an int on every machine
	count := int(min(t.Count, maxCount))
	if !isText(t.Elem) || count == 0 {
		return value.Value{Kind: value.Array, Count: count, Members: s.elements(o.part(t.Elem, 0), t.Count, at)}
	}
	v := missing(noRoom)
	if address, ok := o.address(); !ok {
		v = s.textInRegisters(o)
	} else if s.detail > numbersOnly {
		v = s.text(address, min(count, s.stringSize+1))
	}
	if v.Kind == value.String {
		v.Count = count
	}
	return v
}

// textInRegisters reads a char array in a struct that was passed by value.
func (s *valueBuilder) textInRegisters(o object) value.Value {
	const maxBytes = 64
	var fields []value.Field
	for done := int64(0); done < min(o.typ.Size, maxBytes); {
		rest := o.part(o.typ.Elem, done)
		p, into := rest.piece()
		size := min(o.typ.Size-done, p.Size-into, 8)
		f, reason := s.compiler.number(rest, size)
		if reason != "" || f.Size == 0 || f.Add != 0 || !s.compiler.littleEndian() {
			return missing(cmp.Or(reason, debuginfo.Computed))
		}
		fields = append(fields, value.Field{Read: f.Read, Offset: f.Offset + int(f.Shift)/8, Size: int(size)})
		done += size
	}
	if len(fields) == 0 {
		return missing(debuginfo.OptimisedOut)
	}
	return value.Value{Kind: value.String, At: fields[0], More: fields[1:]}
}

// elements describes the first few of count elements, and stops where the room ends.
func (s *valueBuilder) elements(first object, count int64, at position) (elements []value.Value) {
	// Elements of up to so many bytes in all are read as words, and more as one block.
	const fewWords = 32
	t, limit := first.typ, int64(maxElements*s.scale)
	large := []debuginfo.Kind{debuginfo.Struct, debuginfo.Union, debuginfo.Array, debuginfo.Pointer}
	plain := !slices.Contains(large, t.Kind)
	if !plain {
		limit = int64(maxLargeElements * s.scale)
	}
	if s.isSummarised {
		limit = 1
	}
	if s.detail < everything || at.depth > maxNesting {
		return nil
	}
	count = min(count, limit)
	if address, ok := first.address(); ok && plain && count*t.Size > fewWords && count*t.Size <= fetch.MaxBlock {
		s.reads.span(address, int(count*t.Size)) // the elements find their bytes in it
	}
	at.depth++
	at.followed = true
	for i := int64(0); i < count && s.parts > 0; i++ {
		element := s.value(first.part(t, i*t.Size), at)
		if leftOut(&element) {
			break
		}
		elements = append(elements, element)
	}
	return elements
}

// aggregate describes a struct or a union.
func (s *valueBuilder) aggregate(o object, at position) value.Value {
	if len(o.typ.Variants) > 0 && !at.uncertain {
		return s.variant(o, at)
	}
	all := members(o)
	v := value.Value{Kind: value.Struct, Count: len(all)}
	// A small struct that was passed by value counts as a few numbers, and is read as early as they are.
	const smallStruct = 32
	isSmallValue := !at.followed && at.depth == 0 && o.typ.Size <= smallStruct
	if s.detail < everything && !isSmallValue || at.depth > maxNesting {
		return v
	}
	for _, m := range all[:min(len(all), maxMembers*s.scale)] {
		if s.parts <= 0 {
			break
		}
		inside := position{depth: at.depth + 1, followed: true, uncertain: at.uncertain || m.overlaps, checked: at.checked}
		member := s.value(m.object, inside)
		member.Name = m.name
		v.Members = append(v.Members, member)
	}
	if s.forms == membersOnly {
		s.withholdStale(o, &v)
	}
	return v
}
