// Package cfi reads call frame information: the tables in .eh_frame and .debug_frame that say, for each
// instruction, where the caller's frame and registers are.
//
// A frame description entry (FDE) covers one function, or one part of it, and shares a common information entry
// (CIE) with others. Together they hold a small program, which computes a [Row] of rules for an instruction. Most
// rules count from the canonical frame address (CFA): the stack pointer of the caller, just before its call.
//
// Only the entries that are asked for are decoded, so one lookup in a large file is quick. The formats are those of
// DWARF 5, section 6.4, and of the Linux Standard Base, "Exception Frames".
package cfi

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"
	"sort"
)

var (
	// ErrNotCovered means that a table has no entry for an address.
	ErrNotCovered = errors.New("no frame description covers the address")
	// ErrMalformed means that a table is damaged, or uses an extension that is not known here.
	ErrMalformed = errors.New("the call frame information is malformed")
)

// Format is how a file stores numbers.
type Format struct {
	Order binary.ByteOrder
	// WordSize is the size of an address: 4 or 8 bytes.
	WordSize int
}

// FormatOf returns the format of an ELF file.
func FormatOf(f *elf.File) Format {
	if f.Class == elf.ELFCLASS32 {
		return Format{Order: f.ByteOrder, WordSize: 4}
	}
	return Format{Order: f.ByteOrder, WordSize: 8}
}

// wrap cuts the result of address arithmetic down to the size of an address.
func (f Format) wrap(value uint64) uint64 {
	if f.WordSize == 4 {
		return uint64(uint32(value))
	}
	return value
}

// Memory returns up to size bytes at an address of the file, or fewer where its segment ends.
type Memory func(address, size uint64) []byte

// Segments returns a [Memory] that reads the loadable segments of f on demand.
func Segments(f *elf.File) Memory {
	return func(address, size uint64) []byte {
		for _, p := range f.Progs {
			if p.Type != elf.PT_LOAD || address-p.Vaddr >= p.Filesz {
				continue
			}
			// The size comes from the file, so the buffer grows only as far as there are bytes to fill it.
			window := io.NewSectionReader(p, int64(address-p.Vaddr), int64(min(size, maxTableSize)))
			data, _ := io.ReadAll(window) // what is missing makes an entry malformed
			return data
		}
		return nil
	}
}

// maxTableSize bounds a section or its index.
const maxTableSize = 256 << 20

// Table is one section of call frame information, indexed by address. It is not safe for concurrent use.
type Table struct {
	format Format
	memory Memory
	// debugFrame tells .debug_frame from .eh_frame, which link an FDE to its CIE in different ways.
	debugFrame bool
	// damaged means that some entries could not be indexed, so that an address without one may have had one.
	damaged bool

	count int
	// index returns the i-th FDE in order of address.
	index func(i int) indexEntry
	// cies holds the CIEs that were read, by position. A malformed one is nil.
	cies map[uint64]*cie
}

// indexEntry says where a function starts and where its FDE lies.
type indexEntry struct{ start, position uint64 }

// EHFrame indexes the .eh_frame of f, which may have none. Like the C library's unwinder it goes through the
// PT_GNU_EH_FRAME segment, and so needs no section headers. Static programs lack that, and are scanned.
func EHFrame(f *elf.File, memory Memory) *Table {
	t := &Table{format: FormatOf(f), memory: memory, cies: map[uint64]*cie{}}
	var address, size uint64
	for _, p := range f.Progs {
		if p.Type != elf.PT_GNU_EH_FRAME {
			continue
		}
		frames, indexed := t.readHeader(p.Vaddr, p.Filesz)
		if indexed {
			return t
		}
		if frames != 0 {
			address, size = frames, maxTableSize // an entry of length zero ends it
		}
	}
	if s := f.Section(".eh_frame"); s != nil {
		address, size = s.Addr, s.Size
	}
	if size != 0 {
		t.scan(t.cursor(address, size))
	}
	return t
}

// DebugFrame indexes the contents of a .debug_frame section, which may be empty or come from a separate debug file.
func DebugFrame(format Format, section []byte) *Table {
	memory := func(offset, size uint64) []byte {
		rest := section[min(offset, uint64(len(section))):]
		return rest[:min(size, uint64(len(rest)))]
	}
	t := &Table{format: format, memory: memory, debugFrame: true, cies: map[uint64]*cie{}}
	t.scan(t.cursor(0, math.MaxUint64))
	return t
}

func (t *Table) cursor(position, size uint64) cursor {
	return cursor{Format: t.format, data: t.memory(position, size), position: position}
}

// readHeader reads .eh_frame_hdr, and adopts the sorted index in it if it has one. It returns the address of
// .eh_frame, or 0.
func (t *Table) readHeader(address, size uint64) (frames uint64, indexed bool) {
	const (
		headerVersion = 1
		// Every linker writes pairs of signed 4-byte distances from the header.
		pairEncoding = peDataRel | peSdata4
		pairSize     = 8
	)
	c := t.cursor(address, size)
	version := c.byte()
	framesEncoding, countEncoding, indexEncoding := c.byte(), c.byte(), c.byte()
	frames = c.pointer(framesEncoding)
	if c.failed || version != headerVersion {
		return 0, false
	}
	count := c.pointer(countEncoding)
	if c.failed || indexEncoding != pairEncoding || count > uint64(len(c.data)/pairSize) {
		return frames, false
	}
	pairs := c.data
	target := func(distance []byte) uint64 {
		return t.format.wrap(address + uint64(int32(t.format.Order.Uint32(distance))))
	}
	t.count = int(count)
	t.index = func(i int) indexEntry {
		pair := pairs[i*pairSize:]
		return indexEntry{start: target(pair), position: target(pair[pairSize/2:])}
	}
	return frames, true
}

// scan builds an index by reading every entry of a section.
func (t *Table) scan(section cursor) {
	var entries []indexEntry
	for len(section.data) > 0 {
		position := section.position
		length, idSize := section.initialLength()
		if length == 0 && !t.debugFrame {
			break
		}
		if length == 0 {
			continue // padding
		}
		e := t.readID(section.take(length), idSize)
		if e.isCIE {
			continue
		}
		fde, err := t.parseFDE(e)
		switch {
		case err != nil:
			t.damaged = true
		case fde.Start == 0 || fde.Start >= fde.End:
			// The linker discarded this function, and left its entry with the address 0 or -1.
		default:
			entries = append(entries, indexEntry{start: fde.Start, position: position})
		}
	}
	slices.SortFunc(entries, func(a, b indexEntry) int { return cmp.Compare(a.start, b.start) })
	t.count = len(entries)
	t.index = func(i int) indexEntry { return entries[i] }
}

// after returns the index of the first FDE that starts above address.
func (t *Table) after(address uint64) int {
	return sort.Search(t.count, func(i int) bool { return t.index(i).start > address })
}

// Find returns the FDE that covers address. The error is [ErrNotCovered] or [ErrMalformed].
func (t *Table) Find(address uint64) (FDE, error) {
	if i := t.after(address); i > 0 {
		indexed := t.index(i - 1)
		fde, err := t.parseFDE(t.entryAt(indexed.position, maxFDESize))
		if err != nil || fde.Start != indexed.start {
			return FDE{}, ErrMalformed
		}
		if address < fde.End {
			return fde, nil
		}
	}
	if t.damaged {
		return FDE{}, ErrMalformed
	}
	return FDE{}, ErrNotCovered
}

// NextStart returns the start of the first FDE above address.
func (t *Table) NextStart(address uint64) (start uint64, ok bool) {
	i := t.after(address)
	if i == t.count {
		return 0, false
	}
	return t.index(i).start, true
}
