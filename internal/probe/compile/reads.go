package compile

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/uprobe/uprobe/internal/binary/arch"
	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/probe/fetch"
)

// One site's share of the kernel's limits. The rest is for the site's id, its path and the means of pairing calls.
const (
	maxReads      = 100
	maxBlocks     = 8
	maxFixedBytes = 2048
	maxDefinition = 3300
	// maxFetchText leaves, of 63 bytes, 8 for the type and 4 for a displacement to grow.
	maxFetchText = 51
	// slotText is what a slot's name and type add to a definition.
	slotText = 11
	maxLoads = 12
)

// Up to fewWords bytes are read as words, and up to maxTextInWords of a string that lies over other members.
const fewWords, maxTextInWords = 16, 24

const (
	noRoom  = "left out: no room in the event"
	tooDeep = "left out: too many pointers for one fetch"
)

// reads collects what the kernel is to copy, sharing reads and keeping within its limits.
// A reason, where one is returned, is why a read cannot be made.
type reads struct {
	arch *arch.Arch
	// pc is the site's address.
	pc   int64
	list []fetch.Read
	// These count what the list takes of the limits above.
	blocks, bytes, text int
	// buffers counts the reads of that kind, which take none of them.
	buffers int
	// refused is set when a read does not fit.
	refused bool
	// distrusted are the pointers that may lead nowhere, and texts the indexes of the reads that hold text.
	distrusted []fetch.Expr
	texts      []int
	// trusting is set while the pointers that are followed need no witnesses.
	trusting bool
}

func sameExpr(a, b fetch.Expr) bool { return a.Base == b.Base && slices.Equal(a.Loads, b.Loads) }

// add returns the index of a read that yields what is asked, which it appends if there is none yet.
func (r *reads) add(read fetch.Read) (index int, reason string) {
	if read.From.Base == commVariable && (read.Kind != fetch.String || len(read.From.Loads) > 0) {
		return 0, "text that the kernel gives only whole"
	}
	for i, have := range r.list {
		if have.Kind == read.Kind && have.Size >= read.Size && sameExpr(have.From, read.From) {
			return i, ""
		}
	}
	return r.append(read)
}

// append adds a read of its own.
func (r *reads) append(read fetch.Read) (index int, reason string) {
	kept := r.witnessRoom()
	text, size, blocks := len(read.From.String()), max(read.Size, wordBytes), r.blocks
	if read.Kind == fetch.Block {
		blocks++
	}
	switch {
	case text > maxFetchText || len(read.From.Loads) > maxLoads:
		r.refused = true
		return 0, tooDeep
	case len(r.list)+kept >= maxReads, blocks > maxBlocks,
		r.bytes+size+kept*wordBytes > maxFixedBytes, r.text+text+slotText+kept*witnessText > maxDefinition:
		r.refused = true
		return 0, noRoom
	}
	r.list = append(r.list, read)
	r.blocks = blocks
	r.bytes += size
	r.text += text + slotText
	return len(r.list) - 1, ""
}

// word reads an operand's own value.
func (r *reads) word(o debuginfo.Operand) (value.Field, string) {
	if o.Base == "" {
		return value.Field{Add: uint64(o.Add)}, ""
	}
	i, reason := r.add(fetch.Read{Kind: fetch.Word, From: o.Expr})
	f := value.Field{Read: i, Size: wordBytes, Add: uint64(o.Add)}
	if len(o.Loads) > 0 {
		f.Size = r.arch.WordSize
	}
	return f, reason
}

// pointer reads an address that the kernel follows. A 64-bit kernel follows
// eight bytes even in a 32-bit program, so all eight are read, to be checked.
func (r *reads) pointer(o debuginfo.Operand) (value.Field, string) {
	f, reason := r.word(o)
	if r.arch.WordSize == 4 && f.Size > 0 {
		f.Bits = 32
		if bits.UintSize == 64 && r.arch.Order == binary.LittleEndian {
			f.Size = wordBytes
		}
	}
	return f, reason
}

// memory reads up to eight bytes at an address. Neighbours share a word.
func (r *reads) memory(address debuginfo.Operand, size int) (value.Field, string) {
	if f, ok := r.find(address, size); ok {
		return f, ""
	}
	// Read the aligned word that holds the address, which is what a neighbour will look for.
	offset := address.Add & (wordBytes - 1)
	if address.Base == r.arch.IP && len(address.Loads) == 0 {
		offset = (address.Add + r.pc) & (wordBytes - 1)
	} else if address.Add < 0 {
		offset = 0
	}
	if int(offset)+size > wordBytes {
		offset = 0
	}
	i, reason := r.add(fetch.Read{Kind: fetch.Word, From: address.Plus(-offset).Deref().Expr})
	return value.Field{Read: i, Offset: int(offset), Size: size}, reason
}

// find returns the bytes at an address, if one of the reads has them all.
func (r *reads) find(address debuginfo.Operand, size int) (value.Field, bool) {
	for i, have := range r.list {
		last := len(have.From.Loads) - 1
		if have.Kind == fetch.String || last != len(address.Loads) {
			continue
		}
		offset := address.Add - have.From.Loads[last]
		samePointer := sameExpr(have.From, address.Plus(-offset).Deref().Expr)
		if samePointer && offset >= 0 && offset <= int64(max(have.Size, wordBytes)-size) {
			return value.Field{Read: i, Offset: int(offset), Size: size}, true
		}
	}
	return value.Field{}, false
}

// inWords returns the bytes of a short string that lies over other members, if words hold them all already.
func (r *reads) inWords(address debuginfo.Operand, size int) (fields []value.Field) {
	for done := 0; done < size; {
		at := address.Plus(int64(done))
		f, ok := r.find(at, min(size-done, wordBytes-int(at.Add&(wordBytes-1))))
		if !ok || size <= fewWords || size > maxTextInWords || r.list[f.Read].Kind != fetch.Word {
			return nil
		}
		fields = append(fields, f)
		done += f.Size
	}
	return fields
}

// span reads size bytes at an address, or as many of the first as there is room for.
func (r *reads) span(address debuginfo.Operand, size int) (fields []value.Field, reason string) {
	// The first fallbackSize bytes are read as words, where no block is left.
	const fallbackSize = 32
	if fields = r.inWords(address, size); fields != nil {
		return fields, ""
	}
	for done := 0; done < size && reason == ""; {
		part, at := min(size-done, fetch.MaxBlock), address.Plus(int64(done))
		if part > fewWords {
			blockSize := int(roundUp(int64(part), wordBytes))
			i, failed := r.add(fetch.Read{Kind: fetch.Block, From: at.Deref().Expr, Size: blockSize})
			if failed == "" {
				fields = append(fields, value.Field{Read: i, Size: part})
				done += part
				continue
			}
			size = min(size, done+fallbackSize)
		}
		var f value.Field
		f, reason = r.memory(at, min(size-done, wordBytes))
		if reason == "" {
			fields = append(fields, f)
			done += f.Size
		}
	}
	if len(fields) > 0 {
		reason = ""
	}
	return fields, reason
}
