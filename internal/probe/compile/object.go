package compile

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/model/value"
)

// object is something of a known type whose place is known in terms of what the kernel can fetch.
type object struct {
	typ *debuginfo.Type
	// It starts offset bytes into at. A bit-field starts shift bits after that.
	at                  debuginfo.Location
	offset, shift, bits int64
	// extent is the size of the whole of which it is part, where that is known to be readable.
	extent int64
	// through are the pointers followed to reach it.
	through []debuginfo.Operand
	// within are the slices that it is in only if they are long enough.
	within []bound

	// untyped marks a bare word, which takes any type that it is given.
	untyped bool
	// rawResult marks such a word that is a result, and integerResult one that the code shows to be a single integer.
	rawResult, integerResult bool
	// mayBeByte marks a result that is read whole, although the code may set only its low byte.
	mayBeByte bool
	// inPlace marks the kernel's +8(%di), where a string or array is the memory itself and not what that points to.
	inPlace bool
	// next is the word after an argument, for a string that is passed with its length.
	next *object
	// unbounded marks a pointer to text that the kernel is to measure. length makes it one to so many bytes.
	unbounded bool
	length    *object
	// typed marks a register that the user named, which is read even if the probe's position changes it.
	typed bool
	// absolute marks memory at an address that the user typed.
	absolute bool
	// zeroIfNull marks a length that is 0 if the last pointer on the way is null.
	zeroIfNull bool

	// The rest is for views: see library.go.

	// With a length, elem makes it a pointer to elements and not text, and capacity is the most that there can be.
	elem     *debuginfo.Type
	capacity int64
	// countsFrom makes it the number of elements, of stride bytes each, from that address to the one that it holds.
	countsFrom *object
	stride     int64
	// otherwise is where the value is when it is not in the variant that within asks for.
	otherwise *object
	// owns marks a smart pointer, which is followed whatever it points to. null is its language's word for none.
	owns bool
	null string
	// isSound marks variants whose pointers the language vouches for, so that they need no witnesses.
	isSound bool
	// isVtable marks a pointer that stands for a type, and onlyTag a value of which just the variant is wanted.
	isVtable, onlyTag bool
	// errorData is the pointer that goes with the vtable of a dyn Error.
	errorData *object
}

// bound is an index that must be less than a length.
type bound struct {
	length object
	index  uint64
	// With a holder there is no length: that Go interface must hold the type whose hash is index.
	holder *object
	// With variantOf, that value must be the variant at index, and reason is what to say if it is not.
	variantOf *object
	reason    string
}

func nowhere(t *debuginfo.Type, reason string) object {
	return object{typ: t, at: debuginfo.Nowhere(reason)}
}

// part returns what lies offset bytes into o.
func (o object) part(t *debuginfo.Type, offset int64) object {
	return object{
		typ: t, at: o.at, offset: o.offset + offset, extent: o.extent,
		through: o.through, within: slices.Clip(o.within), absolute: o.absolute,
		countsFrom: o.countsFrom, stride: o.stride,
	}
}

func (o object) member(m debuginfo.Member) object {
	part := o.part(m.Type, m.Offset)
	part.shift, part.bits = m.Shift, m.Bits
	return part
}

// piece returns the piece that holds o's first byte, and how far into it that is.
func (o object) piece() (p debuginfo.Piece, into int64) {
	for _, p := range o.at {
		if into := o.offset - p.Offset; into >= 0 && into < p.Size {
			return p, into
		}
	}
	return debuginfo.Piece{Missing: debuginfo.OptimisedOut}, 0
}

// address returns where o is, if all of it is in memory.
func (o object) address() (_ debuginfo.Operand, ok bool) {
	p, into := o.piece()
	return p.At.Plus(into), p.InMemory && into+o.typ.Size <= p.Size
}

// pointee returns what the pointer o points to, as a t.
func (c *compiler) pointee(o object, t *debuginfo.Type) object {
	address, reason := o.operand()
	if reason != "" {
		return nowhere(t, reason)
	}
	at := debuginfo.InMemory(address.Plus(o.typ.Displacement))
	target := object{typ: t, at: at, extent: t.Size, through: o.through, within: o.within}
	if !c.isStackOrFile(address) {
		target.through = append(slices.Clip(o.through), address)
		c.reads.distrust(address)
	}
	return target
}

// operand returns o as a word that the kernel can load from.
func (o object) operand() (debuginfo.Operand, string) {
	switch p, into := o.piece(); {
	case p.Missing != "":
		return p.At, p.Missing
	case p.InMemory:
		return p.At.Plus(into).Deref(), ""
	case into != 0:
		return p.At, debuginfo.Computed
	default:
		return p.At, ""
	}
}

// isStackOrFile reports an address in the stack or the file. It is always valid, and changes if the probe moves.
func (c *compiler) isStackOrFile(o debuginfo.Operand) bool {
	return len(o.Loads) == 0 && o.Base != "" && (o.Base == c.arch.SP || o.Base == c.arch.IP)
}

// number reads o as a number of up to eight bytes.
func (c *compiler) number(o object, size int64) (f value.Field, reason string) {
	if o.countsFrom != nil {
		return c.count(o)
	}
	p, into := o.piece()
	width := size * 8
	if o.bits > 0 {
		width, size = o.bits, (o.shift+o.bits+7)/8
	}
	shift := o.shift
	if c.arch.Order == binary.BigEndian && o.bits > 0 {
		shift = size*8 - o.shift - o.bits
	}
	switch {
	case p.Missing != "":
		return f, p.Missing
	case size < 1 || size > 8 || into+size > p.Size:
		return f, "split between places in a way that is not supported"
	case p.InMemory:
		f, reason = c.reads.memory(p.At.Plus(into), int(size))
	case c.isStackOrFile(p.At) && !o.typed:
		return f, "an address that is not stored anywhere"
	case into > 0 && (c.arch.Order == binary.BigEndian || p.At.Add != 0 && p.At.Base != ""):
		return f, debuginfo.Computed
	default:
		f, reason = c.reads.word(p.At)
		shift += into * 8
	}
	if f.Size == 0 {
		f.Add, shift = f.Add>>shift, 0
	}
	f.Shift, f.Signed = uint8(shift), o.typ.Signed
	if int(width) != f.Width() {
		f.Bits = uint8(width)
	}
	return f, reason
}

// count reads the number of elements between two addresses.
func (c *compiler) count(end object) (value.Field, string) {
	start, stride := *end.countsFrom, end.stride
	end.countsFrom = nil
	f, reason := c.number(end, start.typ.Size)
	from, fromReason := c.number(start, start.typ.Size)
	isWhole := func(f value.Field) bool { return f.Size > 0 && f.Add == 0 && f.Shift == 0 && f.Bits == 0 }
	if !isWhole(f) || !isWhole(from) || f.Size != from.Size || end.bits > 0 {
		return f, cmp.Or(reason, fromReason, debuginfo.Computed)
	}
	f.Stride, f.StartRead, f.StartOffset = uint64(stride), from.Read, from.Offset
	return f, cmp.Or(reason, fromReason)
}

// members returns what the source can name in a struct: its own members and those of unnamed ones and bases.
func members(o object) (all []namedObject) {
	const maxVisits = 4096
	visits := 0
	var add func(o object, base string, overlaps bool)
	add = func(o object, base string, overlaps bool) {
		overlaps = overlaps || o.typ.Kind == debuginfo.Union
		for _, m := range o.typ.Members {
			name := m.Name
			if index, ok := strings.CutPrefix(name, "__"); ok && isDigits(index) { // Rust's tuples
				name = index
			}
			visits++
			switch {
			case visits > maxVisits:
				return
			case name == "":
				add(o.member(m), m.Type.Tag, overlaps)
			case name != "_" && !strings.HasPrefix(name, "_vptr"):
				// A derived class's member comes later, and hides its base's.
				if i := slices.IndexFunc(all, func(n namedObject) bool { return n.name == name }); i >= 0 {
					all[i].name = all[i].owner + "::" + name
				}
				all = append(all, namedObject{name: name, object: o.member(m), owner: base, overlaps: overlaps})
			}
		}
	}
	add(o, "", false)
	return all
}

func isDigits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }
