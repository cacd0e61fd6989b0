package debuginfo

import (
	"bytes"
	"debug/dwarf"
	"iter"
	"math"

	"github.com/go-delve/delve/pkg/dwarf/leb128"
	"github.com/go-delve/delve/pkg/dwarf/loclist"
)

const lastView = math.MaxUint64

// expression returns the location expression in attr that holds at the point, and whether it came from a list.
func (p *point) expression(e entry, attr dwarf.Attr) (code []byte, listed bool) {
	if code, ok := e.Val(attr).([]byte); ok {
		return code, false
	}
	entries, views := p.data.list(e, attr)
	if entries == nil {
		return nil, false
	}
	for item := range entries {
		// A parameter that changes before any instruction runs has its first value in an empty range.
		var firstView, endView uint64
		if views != nil {
			firstView, _ = leb128.DecodeUnsigned(views)
			endView, _ = leb128.DecodeUnsigned(views)
		} else if item.LowPC == item.HighPC {
			endView = 1
		}
		begun := item.LowPC < p.pc || item.LowPC == p.pc && firstView <= p.view
		if begun && (p.pc < item.HighPC || p.pc == item.HighPC && p.view < endView) {
			return item.Instr, true
		}
	}
	return nil, true
}

// list returns the location list in attr, or nil, and gcc's views of its entries if there are any.
func (d *Data) list(e entry, attr dwarf.Attr) (_ iter.Seq[loclist.Entry], views *bytes.Buffer) {
	offset, ok := e.number(attr)
	if !ok {
		return nil, nil
	}
	u, section, entries := e.unit, "loclists", d.listEntries
	if u.version < 5 {
		section, entries = "loc", d.oldListEntries
		if u.file.split != nil {
			entries = d.gnuListEntries
		}
	} else if e.AttrField(attr).Class == dwarf.ClassLocList {
		base, _ := u.root().number(dwarf.AttrLoclistsBase)
		if u.file.split != nil {
			base = u.listsHeader()
		}
		offset = base + int64(u.offsetAt(u.file.section(section)[base+offset*int64(u.offsetSize):]))
	}
	if at, ok := e.number(attrGNULocationView); ok {
		if u.file.split != nil && u.version >= 5 { // gcc counts from the end of the header
			at += u.listsHeader()
		}
		views = bytes.NewBuffer(u.file.section(section)[at:])
	}
	return entries(u, u.file.section(section)[offset:], u.baseAddress()), views
}

func (d *Data) oldListEntries(_ *unit, list []byte, base uint64) iter.Seq[loclist.Entry] {
	return func(yield func(loclist.Entry) bool) {
		if !d.littleEndian() {
			return // delve reads these as little-endian
		}
		reader := loclist.NewDwarf2Reader(list, d.arch.WordSize)
		for item := (loclist.Entry{}); reader.Next(&item); {
			if item.BaseAddressSelection() {
				base = item.HighPC
			} else if !yield(loclist.Entry{LowPC: base + item.LowPC, HighPC: base + item.HighPC, Instr: item.Instr}) {
				return
			}
		}
	}
}

// listEntries reads a DWARF 5 list. Delve's reader only searches one, and passes over empty ranges.
func (d *Data) listEntries(u *unit, list []byte, base uint64) iter.Seq[loclist.Entry] {
	const end, baseIndex, indexIndex, indexLength, offsetPair, fallback, baseAddress, startEnd, startLength = 0, 1, 2, 3, 4, 5, 6, 7, 8 // DW_LLE_*
	buf := bytes.NewBuffer(list)
	number := func() uint64 {
		n, _ := leb128.DecodeUnsigned(buf)
		return n
	}
	address := func() uint64 { return d.decode(buf.Next(d.arch.WordSize)) }
	return func(yield func(loclist.Entry) bool) {
		for {
			var item loclist.Entry
			switch kind := must(buf.ReadByte()); kind {
			case end:
				return
			case baseIndex:
				base = u.indexedAddress(number())
				continue
			case baseAddress:
				base = address()
				continue
			case indexIndex:
				item.LowPC, item.HighPC = u.indexedAddress(number()), u.indexedAddress(number())
			case indexLength:
				item.LowPC = u.indexedAddress(number())
				item.HighPC = item.LowPC + number()
			case offsetPair:
				item.LowPC, item.HighPC = base+number(), base+number()
			case fallback:
				item.HighPC = math.MaxUint64
			case startEnd:
				item.LowPC, item.HighPC = address(), address()
			case startLength:
				item.LowPC = address()
				item.HighPC = item.LowPC + number()
			default:
				fail("it is malformed (a location list has an entry of kind %#x)", kind)
			}
			item.Instr = buf.Next(int(number() & 0xffffff))
			if !yield(item) {
				return
			}
		}
	}
}
