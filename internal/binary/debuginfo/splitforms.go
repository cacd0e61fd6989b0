package debuginfo

import (
	"bytes"
	"encoding/binary"
	"iter"

	"github.com/go-delve/delve/pkg/dwarf/leb128"
	"github.com/go-delve/delve/pkg/dwarf/loclist"
)

// withStandardForms returns abbreviations in which GNU's forms for an index, which debug/dwarf does not know,
// are replaced by DWARF 5's. The values are encoded alike. Every table stays at its offset.
func withStandardForms(abbreviations []byte) []byte {
	const strx, addrx, implicitConst, gnuAddrIndex, gnuStrIndex = 0x1a, 0x1b, 0x21, 0x1f01, 0x1f02 // DW_FORM_*
	const continued = 0x80                                                                         // pads a number to two bytes
	rewritten := bytes.Clone(abbreviations)
	rest := bytes.NewBuffer(rewritten)
	number := func() uint64 { return must(binary.ReadUvarint(rest)) }
	for rest.Len() > 0 {
		if code := number(); code == 0 {
			continue
		}
		number()     // the tag
		rest.Next(1) // whether it has children
		for {
			attr := number()
			encoded := rest.Bytes()
			form := number()
			if attr == 0 && form == 0 {
				break
			}
			switch form {
			case gnuAddrIndex:
				copy(encoded, []byte{addrx | continued, 0})
			case gnuStrIndex:
				copy(encoded, []byte{strx | continued, 0})
			case implicitConst:
				leb128.DecodeSigned(rest)
			}
		}
	}
	return rewritten
}

// gnuListEntries reads a location list of a version 4 split unit.
func (d *Data) gnuListEntries(u *unit, list []byte, base uint64) iter.Seq[loclist.Entry] {
	const end, baseIndex, indexIndex, indexLength, offsetPair = 0, 1, 2, 3, 4 // DW_LLE_GNU_*
	buf, order := bytes.NewBuffer(list), u.file.elf.ByteOrder
	address := func() uint64 { return u.indexedAddress(must(binary.ReadUvarint(buf))) }
	offset := func() uint64 { return uint64(order.Uint32(buf.Next(4))) }
	return func(yield func(loclist.Entry) bool) {
		for {
			var item loclist.Entry
			switch kind := must(buf.ReadByte()); kind {
			case end:
				return
			case baseIndex:
				base = address()
				continue
			case indexIndex:
				item.LowPC, item.HighPC = address(), address()
			case indexLength:
				item.LowPC = address()
				// For a range that starts at a label less 1, gcc subtracts without brackets. The length comes
				// out 2 short, which only hides a value, or negative, which must not be taken for 4 GiB.
				item.HighPC = item.LowPC + uint64(max(int32(offset()), 0))
			case offsetPair:
				item.LowPC, item.HighPC = base+offset(), base+offset()
			default:
				fail("it is malformed (a location list has an entry of kind %#x)", kind)
			}
			item.Instr = buf.Next(int(order.Uint16(buf.Next(2))))
			if !yield(item) {
				return
			}
		}
	}
}
