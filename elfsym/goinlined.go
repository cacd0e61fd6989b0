package elfsym

import (
	"bufio"
	"encoding/binary"
	"io"
)

// GoInlined returns the names of the Go functions that are inlined into some other. It needs no DWARF.
// It returns nil if the file has no function table of Go 1.18 or later.
func (f *File) GoInlined() map[string]bool {
	g := f.goTable()
	if g == nil || g.frames == nil {
		return nil
	}
	inlined := map[string]bool{}
	pairs := bufio.NewReaderSize(nil, 256)
	for i := range g.count {
		r, ok := f.goRecordAt(g.entry(i))
		if !ok {
			continue
		}
		for index := range r.inlinedCalls(pairs) {
			name, _, ok := f.goInlinedCall(r, index)
			if !ok {
				break
			}
			inlined[r.names.stringAt(int64(name))] = true
		}
	}
	return inlined
}

// inlinedCalls returns the size of the function's inline tree: one more than the highest index that its code has.
func (r goRecord) inlinedCalls(pairs *bufio.Reader) (count int64) {
	table := r.inlineIndexes()
	if table == 0 {
		return 0
	}
	pairs.Reset(io.NewSectionReader(r.frames.values, int64(table), maxTableSize))
	index := int64(-1)
	for at := r.entry; at < r.end; at++ { // each pair covers at least a byte
		change, err := binary.ReadVarint(pairs)
		if err != nil || change == 0 && at != r.entry {
			break
		}
		if _, err := binary.ReadUvarint(pairs); err != nil {
			break
		}
		index += change
		count = max(count, index+1)
	}
	return min(count, int64(r.end-r.entry))
}

// inlineIndexes returns the table that gives each instruction's element of the inline tree, or 0.
func (r goRecord) inlineIndexes() uint32 {
	const inlineIndexTable = 2 // PCDATA_InlTreeIndex in internal/abi
	if r.word(goFuncPCDataCount) <= inlineIndexTable {
		return 0
	}
	_, _, pcData := r.trailer()
	return r.word(pcData + inlineIndexTable)
}
