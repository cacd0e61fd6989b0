package debuginfo

import (
	"bytes"
	"cmp"
	"debug/dwarf"
	"encoding/binary"
	"iter"
	"slices"
)

// Looking for the bytes of a name or reference is a hundred times faster than decoding entries.
// The searches here may return a unit too many, and never one too few.

func (d *Data) files() []*file {
	if d.shared == nil || d.shared.dwarf == nil {
		return []*file{d.main}
	}
	return []*file{d.main, d.shared}
}

// unitsNaming returns the units that may have an entry called name, or name with type arguments.
func (d *Data) unitsNaming(name string) []*unit {
	offsets := slices.Collect(occurrences(d.main.section("str"), name))
	if d.shared != nil {
		offsets = slices.AppendSeq(offsets, occurrences(d.shared.section("str"), name))
	}
	var units []*unit
	for _, f := range d.files() {
		for at := range occurrences(f.section("info"), name) {
			units = append(units, f.unitHolding(dwarf.Offset(at)))
		}
		units = append(append(units, f.unitsMentioning(offsets)...), f.unitsIndexing(offsets)...)
	}
	if d.hasSkeletons() {
		units = append(units, d.splitUnitsNaming(name)...)
	}
	seen := map[*unit]bool{nil: true}
	return slices.DeleteFunc(units, func(u *unit) bool {
		repeated := seen[u]
		seen[u] = true
		return repeated || u.dwoName() != "" // what LLVM repeats in a skeleton is in the split unit too
	})
}

// occurrences includes the ends of longer strings, which linkers reuse.
func occurrences(section []byte, name string) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for at := range indexes(section, []byte(name)) {
			end := at + len(name)
			if end < len(section) && (section[end] == 0 || section[end] == '<' || section[end] == '[') && !yield(uint32(at)) {
				return
			}
		}
	}
}

func indexes(haystack, needle []byte) iter.Seq[int] {
	return func(yield func(int) bool) {
		for at := 0; at < len(haystack); at++ {
			i := bytes.Index(haystack[at:], needle)
			at += i
			if i < 0 || !yield(at) {
				return
			}
		}
	}
}

// mentions yields each position in section that holds one of the 32-bit numbers.
func mentions(section []byte, numbers []uint32, order binary.ByteOrder) iter.Seq[int] {
	const fewNumbers = 4
	return func(yield func(int) bool) {
		var needle [4]byte
		if len(numbers) <= fewNumbers {
			for _, n := range numbers {
				order.PutUint32(needle[:], n)
				for at := range indexes(section, needle[:]) {
					if !yield(at) {
						return
					}
				}
			}
			return
		}
		hash := func(n uint32) uint16 { return uint16(n * 0x9e3779b1 >> 16) }
		wanted, likely := map[uint32]bool{}, new([1 << 16]bool)
		for _, n := range numbers {
			order.PutUint32(needle[:], n)
			n = binary.LittleEndian.Uint32(needle[:])
			wanted[n], likely[hash(n)] = true, true
		}
		for at := 0; at+4 <= len(section); at++ {
			if n := binary.LittleEndian.Uint32(section[at:]); likely[hash(n)] && wanted[n] && !yield(at) {
				return
			}
		}
	}
}

// unitsMentioning returns the units whose entries may hold one of the offsets.
func (f *file) unitsMentioning(offsets []uint32) (units []*unit) {
	var last *unit
	for at := range mentions(f.section("info"), offsets, f.elf.ByteOrder) {
		if u := f.unitHolding(dwarf.Offset(at)); u != nil && u != last {
			units, last = append(units, u), u
		}
	}
	return units
}

// unitsIndexing returns the units whose part of .debug_str_offsets holds one of the offsets.
func (f *file) unitsIndexing(offsets []uint32) (units []*unit) {
	hits := slices.Sorted(mentions(f.section("str_offsets"), offsets, f.elf.ByteOrder))
	if len(hits) == 0 {
		return nil
	}
	byBase := map[int][]*unit{}
	var bases []int
	for _, u := range f.units {
		if base, ok := u.root().number(dwarf.AttrStrOffsetsBase); ok {
			byBase[int(base)], bases = append(byBase[int(base)], u), append(bases, int(base))
		}
	}
	slices.Sort(bases)
	for _, at := range hits {
		if i, _ := slices.BinarySearchFunc(bases, at+1, cmp.Compare); i > 0 {
			units = append(units, byBase[bases[i-1]]...)
			delete(byBase, bases[i-1])
		}
	}
	return units
}

// abbreviates reports whether some abbreviation may hold one of the byte sequences.
func (d *Data) abbreviates(sequences ...string) bool {
	for _, f := range d.files() {
		for _, s := range sequences {
			if bytes.Contains(f.section("abbrev"), []byte(s)) {
				return true
			}
		}
	}
	return false
}
