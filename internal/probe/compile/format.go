package compile

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/text/suggest"
)

// format is the TYPE of --arg NAME=EXPR:TYPE and --ret TYPE.
type format struct {
	name string
	// count is N in T[N], or the length of bytes[N].
	count *expr
	// bits and shift are those of the kernel's bit-field, b4@2/32.
	bits, shift int64
}

const maxArray = 32

// "word" stands for the machine's number of bits.
var formatAliases = [][2]string{
	{"int", "s32"}, {"uint", "u32"}, {"unsigned", "u32"}, {"short", "s16"}, {"long", "sword"}, {"ulong", "uword"},
	{"ssize_t", "sword"}, {"off_t", "sword"}, {"size_t", "uword"}, {"ptr", "xword"}, {"pointer", "xword"}, {"hex", "xword"},
	{"float", "f32"}, {"double", "f64"}, {"ustring", "string"}, {"gostring", "str"},
}

var (
	numberFormats = strings.Fields("s8 s16 s32 s64 u8 u16 u32 u64 x8 x16 x32 x64 f32 f64 bool char")
	otherFormats  = strings.Fields("string cstring str bytes error void")
)

func (p *parser) format() *format {
	f := &format{name: p.word()}
	known := slices.Concat(numberFormats, otherFormats)
	for _, alias := range formatAliases {
		known = append(known, alias[0])
	}
	switch {
	case f.name == "":
		p.expected("a type")
	case f.name[0] == 'b' && isDigits(f.name[1:]):
		f.bits, _ = strconv.ParseInt(f.name[1:], 10, 8)
		p.require("@")
		f.shift = p.integer("a bit offset")
		p.require("/")
		container := p.integer("a size in bits")
		f.name = fmt.Sprint("u", container)
		if !slices.Contains(numberFormats, f.name) || f.bits < 1 || f.shift < 0 || f.shift > container-f.bits {
			p.failf("the bit-field must lie within 8, 16, 32 or 64 bits")
		}
		return f
	case !slices.Contains(known, f.name):
		hint := suggest.Hint(suggest.Nearest(f.name, slices.Values(known)))
		if hint == "" {
			hint = "; use s8 to s64, u8 to u64, x8 to x64, bool, char, ptr, string, cstring, str or bytes[N]"
		}
		p.failf("there is no type %s%s", f.name, hint)
	}
	if i := slices.IndexFunc(formatAliases, func(alias [2]string) bool { return alias[0] == f.name }); i >= 0 {
		f.name = formatAliases[i][1]
	}
	if p.accept("[") {
		f.count = p.formatted()
		p.require("]")
	}
	p.checkCount(f)
	return f
}

func (p *parser) checkCount(f *format) {
	limit := uint64(maxArray)
	if f.name == "bytes" || f.name == "char" {
		limit = MaxStringSize
	}
	switch {
	case f.count == nil && f.name == "bytes":
		p.failf("bytes needs a length, as in bytes[16] or bytes[arg3]")
	case f.count == nil || f.name == "bytes" && f.count.op != opNumber:
	case f.name == "str" || f.name == "error" || f.name == "void":
		p.failf("there are no arrays of %s", f.name)
	case f.count.op != opNumber || f.count.isFloat || f.count.number < 1 || f.count.number > limit:
		p.failf("the length must be a number from 1 to %d", limit)
	}
}

func parseRet(typed string) (formats []*format, err error) {
	if typed == "" {
		return nil, nil
	}
	p := newParser("--ret", typed)
	for more := true; more; more = p.accept(",") {
		formats = append(formats, p.format())
	}
	return formats, p.end()
}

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

// elementType returns the type that a format names, leaving its count aside.
func (c *compiler) elementType(f *format) *debuginfo.Type {
	word := int64(c.arch.WordSize)
	pair := func(kind reflect.Kind, first, second string) *debuginfo.Type {
		return &debuginfo.Type{Kind: debuginfo.Struct, Name: f.name, GoKind: kind, Size: 2 * word, Align: word, Members: []debuginfo.Member{
			{Name: first, Type: c.wordType()}, {Name: second, Type: sized(debuginfo.Int, "uint", word), Offset: word},
		}}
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
	kind := map[byte]debuginfo.Kind{'s': debuginfo.Int, 'u': debuginfo.Int, 'x': debuginfo.Pointer, 'f': debuginfo.Float}[f.name[0]]
	return sized(kind, f.name[:1]+strconv.Itoa(int(size*8)), size)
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
		return c.counted(c.asPointer(o), length), err
	case f.count != nil:
		count := int64(f.count.number)
		return c.pointee(c.asPointer(o), &debuginfo.Type{Kind: debuginfo.Array, Name: t.Name + "[]", Elem: t, Count: count, Size: count * t.Size}), nil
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
