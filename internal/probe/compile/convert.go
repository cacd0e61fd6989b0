package compile

import (
	"reflect"
	"strconv"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
)

// sized makes up the type of a number. It is signed if its name starts with s.
func sized(kind debuginfo.Kind, name string, size int64) *debuginfo.Type {
	return &debuginfo.Type{Kind: kind, Name: name, Size: size, Align: size, Signed: name[0] == 's'}
}

func (c *compiler) wordType() *debuginfo.Type {
	return sized(debuginfo.Pointer, "word", int64(c.arch.WordSize))
}

func (c *compiler) textType() *debuginfo.Type {
	t := c.wordType()
	t.Name, t.Elem = "char *", sized(debuginfo.Char, "char", 1)
	return t
}

// kindOfLetter reads the first letter of a number's format. A pointer is what is shown in hexadecimal.
var kindOfLetter = map[byte]debuginfo.Kind{
	's': debuginfo.Int, 'u': debuginfo.Int, 'x': debuginfo.Pointer, 'f': debuginfo.Float,
}

// elementType returns the type that a format names, leaving its count aside.
func (c *compiler) elementType(f *format) *debuginfo.Type {
	word := int64(c.arch.WordSize)
	pair := func(kind reflect.Kind, first, second string) *debuginfo.Type {
		return &debuginfo.Type{
			Kind: debuginfo.Struct, Name: f.name, GoKind: kind, Size: 2 * word, Align: word,
			Members: []debuginfo.Member{
				{Name: first, Type: c.wordType()},
				{Name: second, Type: sized(debuginfo.Int, "uint", word), Offset: word},
			},
		}
	}
	switch {
	case f.name == "str" || f.name == "string" && c.isGo:
		return pair(reflect.String, "str", "len")
	case f.name == "error":
		return pair(reflect.Interface, "tab", "data")
	case f.name == "string" || f.name == "cstring" || f.name == "bytes":
		return c.textType()
	case f.name == "void":
		return &debuginfo.Type{Kind: debuginfo.Void, Name: f.name, Align: 1}
	case f.name == "bool":
		return sized(debuginfo.Bool, f.name, 1)
	case f.name == "char":
		return sized(debuginfo.Char, f.name, 1)
	}
	size := word
	if width, err := strconv.Atoi(f.name[1:]); err == nil {
		size = int64(width / 8)
	}
	return sized(kindOfLetter[f.name[0]], f.name[:1]+strconv.Itoa(int(size*8)), size)
}

// passedType returns the type of the argument or result that a format is to be applied to.
func (c *compiler) passedType(f *format) *debuginfo.Type {
	if f.count != nil {
		return c.wordType()
	}
	return c.elementType(f)
}

// convert gives o the type that the user says it has.
func (c *compiler) convert(o object, f *format, source string) (object, error) {
	t := c.elementType(f)
	_, isSequence := asSequence(o)
	p, _ := o.piece()
	isString := f.name == "string" || f.name == "cstring" || f.name == "str"
	switch {
	case isString && o.untyped && p.Missing != "":
		return nowhere(c.textType(), p.Missing), nil
	case isSequence && isString && f.count == nil:
		seq, _ := asSequence(o)
		return c.counted(seq.data, seq.length), nil
	case f.name == "bytes":
		length, err := c.evaluate(f.count)
		if err == nil && (!isNumber(length.typ) || length.typ.Kind == debuginfo.Float) {
			err = namef("%s is %s, which is no length", f.count.source, length.typ.Name)
		}
		if length.rawResult && length.typ.Size == wordBytes { // an int's -1 must not pass for 4 GB
			length = length.part(sized(debuginfo.Int, "s32", 4), 0)
		}
		return c.counted(c.asPointer(o), length), err
	case f.count != nil:
		count := int64(f.count.number)
		array := &debuginfo.Type{Kind: debuginfo.Array, Name: t.Name + "[]", Elem: t, Count: count, Size: count * t.Size}
		return c.pointee(c.asPointer(o), array), nil
	case t.GoKind == reflect.Interface && o.untyped:
		return c.passedFrom(o, t), nil
	case t.GoKind == reflect.String && o.next != nil:
		return c.counted(o, *o.next), nil
	case isString && t.GoKind == 0, isString && o.unbounded:
		text := c.asPointer(o)
		text.typ, text.unbounded = c.textType(), f.name == "string" || o.unbounded
		return text, nil
	case t.GoKind == reflect.String && o.typ.Size != t.Size && !o.inPlace && (!o.untyped || !p.InMemory):
		return o, namef("%s has no length beside it; use cstring or bytes[N]", source)
	case !o.untyped && isNumber(o.typ) && isNumber(t) && (o.bits > 0 || t.Size > o.typ.Size) && t.Kind != debuginfo.Float:
		// The bytes beyond a narrower value are not part of it.
		t.Size, t.Signed = o.typ.Size, t.Signed && o.typ.Signed
	case !o.untyped && t.Size > o.typ.Size:
		return o, namef("%s is %s, which is too small to be %s", source, o.typ.Name, t.Name)
	}
	converted := o.part(t, 0)
	converted.typed, converted.shift, converted.bits = o.typed, o.shift, o.bits
	if f.bits > 0 {
		converted.offset, converted.shift, converted.bits = o.offset+f.shift/8, f.shift%8, f.bits
		if !c.littleEndian() {
			return nowhere(t, debuginfo.Computed), nil
		}
	}
	return converted, nil
}

func isNumber(t *debuginfo.Type) bool { return debuginfo.Int <= t.Kind && t.Kind <= debuginfo.Pointer }

// counted returns a pointer to as many bytes as length says.
func (c *compiler) counted(data, length object) object {
	data = data.part(c.textType(), 0)
	data.length = &length
	return data
}

// asPointer returns the address of the memory that o stands for: what it points to, or else o itself.
func (c *compiler) asPointer(o object) object {
	if seq, ok := asSequence(o); ok {
		o = seq.data
	}
	if !o.inPlace && isNumber(o.typ) {
		return o.part(c.wordType(), 0)
	}
	address, ok := o.address()
	if p, _ := o.piece(); !ok && p.Missing != "" {
		return nowhere(c.wordType(), p.Missing)
	} else if !ok {
		return nowhere(c.wordType(), "in registers, so it has no address")
	}
	return object{typ: c.wordType(), at: debuginfo.Held(address), through: o.through, within: o.within}
}
