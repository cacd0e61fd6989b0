package compile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/internal/probe/fetch"
	"github.com/uprobe/uprobe/internal/text/suggest"
)

// format is the TYPE of --arg NAME=EXPR:TYPE and --ret TYPE.
type format struct {
	name string
	// count is N in T[N], or the length of bytes[N].
	count *expr
	// bits and shift are those of the kernel's bit-field, b4@2/32.
	bits, shift int64
	// isGoType says that name is one of the program's own types.
	isGoType bool
}

const maxArray = 32

// formatAliases pairs each other name for a format with the format. "word" stands for the machine's number of bits.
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
	switch f.name {
	case "bytes":
		limit = fetch.MaxBuffer
	case "char":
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
		formats = append(formats, p.resultFormat())
	}
	return formats, p.end()
}
