package compile

import (
	"cmp"
	"strings"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/model/value"
)

// The sizes of the formats of a long double. x87's is padded to 12 or 16 bytes.
const (
	x87Bytes  = 10
	quadBytes = 16
)

// wideFloatBytes tells the format of a float that is wider than a double, which DWARF does not. It is 0 if unknown.
func (c *compiler) wideFloatBytes(t *debuginfo.Type) int64 {
	isX86 := c.arch.Name == "amd64" || c.arch.Name == "386"
	switch {
	case !c.littleEndian() || t.Size < x87Bytes || t.Size > quadBytes:
		return 0
	case t.Size == quadBytes && (c.arch.Name == "arm64" || c.arch.Name == "riscv64"):
		return quadBytes
	case t.Size == quadBytes && isX86 && strings.Contains(t.Tag, "128"):
		return quadBytes
	case isX86 && t.Tag != "" && !c.replacesX87(): // the parts of a complex number have no name to go by
		return x87Bytes
	}
	return 0
}

// replacesX87 reports x86 code whose long double has another format, and so is also passed in another way.
func (c *compiler) replacesX87() bool {
	isAndroid := c.where.File.ELF().Section(".note.android.ident") != nil
	return isAndroid || c.scope != nil && strings.Contains(c.scope.Producer, "-mlong-double-128")
}

// wideFloat describes a long double or a _Float128.
func (c *compiler) wideFloat(o object) value.Value {
	size := c.wideFloatBytes(o.typ)
	if size == 0 {
		return missing("of a type that cannot be shown: " + o.typ.Name)
	}
	low, lowReason := c.number(o, wordBytes)
	high, highReason := c.number(o.part(o.typ, wordBytes), size-wordBytes)
	if reason := cmp.Or(lowReason, highReason); reason != "" {
		return missing(reason)
	}
	if size == x87Bytes {
		high.Bits = (x87Bytes - wordBytes) * 8 // a constant has no size to tell the format by
	}
	return value.Value{Kind: value.Float, At: low, More: []value.Field{high}}
}
