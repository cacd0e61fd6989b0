// Package ehframe finds functions' extents and stack depths in .eh_frame.
// It reads only the entries asked for, so that one lookup in a large file is quick.
package ehframe

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"slices"
	"sort"
)

// maxRecord bounds one record, far above that of any real function.
const maxRecord = 1 << 22

// Memory returns up to size bytes at an address of the file, or fewer where its segment ends.
type Memory func(address, size uint64) []byte

// Table indexes a file's frame descriptions. Whatever is malformed is treated as absent.
type Table struct {
	memory   Memory
	order    binary.ByteOrder
	wordSize int
	count    int
	// row gives the start of the i-th function by address, and where its description lies.
	row     func(i int) (start, record uint64)
	commons map[uint64]*common
}

// Function is one frame description: a function, or a part of one.
type Function struct {
	Start, End uint64
	// HasHandlers means that an unwinder may resume the function at places that no jump leads to.
	HasHandlers bool

	common  *common
	program cursor
}

// common is what several descriptions share.
type common struct {
	codeAlignment          uint64
	dataAlignment          int64
	returnColumn           uint64
	addressEncoding        byte
	augmented, hasHandlers bool
	signal                 bool
	program                cursor
}

// New indexes the frame descriptions of f, which may have none.
func New(f *elf.File, memory Memory) *Table {
	t := &Table{memory: memory, order: f.ByteOrder, wordSize: 8, commons: map[uint64]*common{}}
	if f.Class == elf.ELFCLASS32 {
		t.wordSize = 4
	}
	for _, p := range f.Progs {
		if p.Type == elf.PT_GNU_EH_FRAME && t.useHeader(p.Vaddr, p.Filesz) {
			return t
		}
	}
	if s := f.Section(".eh_frame"); s != nil {
		t.scan(s.Addr, s.Size)
	}
	return t
}

func (t *Table) cursor(address, size uint64) cursor {
	return cursor{data: t.memory(address, size), address: address, order: t.order, wordSize: t.wordSize}
}

// useHeader adopts the sorted index in .eh_frame_hdr.
func (t *Table) useHeader(address, size uint64) bool {
	const relativeWords = 0x3b
	c := t.cursor(address, size)
	version, frameEncoding, countEncoding, rowEncoding := c.byte(), c.byte(), c.byte(), c.byte()
	c.pointer(frameEncoding)
	count := c.pointer(countEncoding)
	if c.failed || version != 1 || rowEncoding != relativeWords || count > uint64(len(c.data)/8) {
		return false
	}
	t.count = int(count)
	t.row = func(i int) (start, record uint64) {
		return address + uint64(int32(t.order.Uint32(c.data[8*i:]))), address + uint64(int32(t.order.Uint32(c.data[8*i+4:])))
	}
	return true
}

// scan builds the index that the linker left out.
func (t *Table) scan(address, size uint64) {
	var rows [][2]uint64
	for c := t.cursor(address, size); len(c.data) > 0; {
		record := c.address
		length := c.fixed(4)
		if length == 0 {
			break
		}
		if f, ok := t.parse(c.take(length)); ok {
			rows = append(rows, [2]uint64{f.Start, record})
		}
	}
	slices.SortFunc(rows, func(a, b [2]uint64) int { return cmp.Compare(a[0], b[0]) })
	t.count = len(rows)
	t.row = func(i int) (start, record uint64) { return rows[i][0], rows[i][1] }
}

// after returns the index of the first function that starts above address.
func (t *Table) after(address uint64) int {
	return sort.Search(t.count, func(i int) bool {
		start, _ := t.row(i)
		return start > address
	})
}

// Find returns the description that covers address.
func (t *Table) Find(address uint64) (Function, bool) {
	i := t.after(address)
	if i == 0 {
		return Function{}, false
	}
	_, record := t.row(i - 1)
	f, ok := t.parse(t.record(record))
	return f, ok && f.Start <= address && address < f.End
}

// NextStart returns the start of the first description above address.
func (t *Table) NextStart(address uint64) (start uint64, ok bool) {
	i := t.after(address)
	if i == t.count {
		return 0, false
	}
	start, _ = t.row(i)
	return start, true
}

// record returns what follows a record's length.
func (t *Table) record(address uint64) cursor {
	header := t.cursor(address, 4)
	length := header.fixed(4)
	if header.failed || length > maxRecord {
		return cursor{failed: true}
	}
	c := t.cursor(address+4, length)
	return c.take(length)
}

func (t *Table) parse(c cursor) (Function, bool) {
	here := c.address
	back := c.fixed(4)
	if back == 0 {
		return Function{}, false
	}
	shared, seen := t.commons[here-back]
	if !seen {
		shared = parseCommon(t.record(here - back))
		t.commons[here-back] = shared
	}
	if shared == nil {
		return Function{}, false
	}
	f := Function{Start: c.pointer(shared.addressEncoding), common: shared, HasHandlers: shared.hasHandlers}
	f.End = f.Start + c.pointer(shared.addressEncoding&formatMask)
	if shared.augmented {
		c.take(c.unsigned())
	}
	f.program = c
	return f, !c.failed && f.Start < f.End
}

func parseCommon(c cursor) *common {
	id, version := c.fixed(4), c.byte()
	if id != 0 || version != 1 && version != 3 {
		return nil
	}
	var augmentation []byte
	for letter := c.byte(); letter != 0; letter = c.byte() {
		augmentation = append(augmentation, letter)
	}
	shared := &common{codeAlignment: c.unsigned(), dataAlignment: c.signed(), returnColumn: c.unsigned()}
	var data cursor
	for i, letter := range augmentation {
		switch {
		case i == 0 && letter == 'z':
			shared.augmented, data = true, c.take(c.unsigned())
		case letter == 'R':
			shared.addressEncoding = data.byte()
		case letter == 'P':
			data.pointer(data.byte() & formatMask)
		case letter == 'L':
			shared.hasHandlers = data.byte() != omitted
		case letter == 'S':
			shared.signal = true
		case letter != 'B' && letter != 'G':
			return nil
		}
	}
	if c.failed || data.failed {
		return nil
	}
	shared.program = c
	return shared
}

// IsSignalReturn reports whether this is the code that a signal handler returns to.
// Its description starts a byte early, so Start is no instruction.
func (f Function) IsSignalReturn() bool { return f.common.signal }
