package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
)

var errNoUnits = errors.New("it has no units")

// file is the DWARF sections of one ELF file.
type file struct {
	elf        *elf.File
	shared     *file
	sections   map[string][]byte
	dwarf      *dwarf.Data
	units      []*unit
	signatures map[uint64]dwarf.Offset
	// split is nil unless this is a unit from a .dwo or .dwp file.
	split *splitSource
}

// unit is one compilation, partial or type unit.
type unit struct {
	file *file
	// The header is at start, and the entries are in [first, end).
	start, first, end dwarf.Offset
	version           uint16
	offsetSize        int
	rootEntry         *dwarf.Entry
	functions         []functionSpan
	// withLines decodes the unit's line table, which few questions need.
	withLines *dwarf.Data
	// searched counts the passes made to find functions: a quick one, then a thorough one.
	searched int
	// scopes are the namespaces and classes, once a qualified name has been asked for.
	scopes           []nameScope
	statements       []statement
	typed, optimised *bool
	// headerID pairs a skeleton with its split unit in DWARF 5.
	headerID uint64
	// completed is what [Data.whole] found. splitError says why a skeleton has no split unit.
	completed  *unit
	splitError error
}

func newFile(f *elf.File) *file {
	return &file{elf: f, sections: map[string][]byte{}, signatures: map[uint64]dwarf.Offset{}}
}

func (f *file) open() error {
	names := []string{"info", "abbrev", "str", "ranges", "rnglists", "addr", "line_str", "str_offsets"}
	contents, errs := make([][]byte, len(names)), make([]error, len(names))
	var reading sync.WaitGroup
	for i, name := range names {
		reading.Go(func() { contents[i], errs[i] = f.readSection(name) })
	}
	reading.Wait()
	if err := cmp.Or(errs...); err != nil {
		return err
	}
	for i, name := range names {
		f.sections[name] = contents[i]
	}
	if err := f.readHeaders(); err != nil {
		return err
	}
	f.dwarf = f.decoder(f.section("info"), nil)
	return nil
}

func (f *file) decoder(info, lines []byte) *dwarf.Data {
	d := must(dwarf.New(f.section("abbrev"), nil, nil, info, lines, nil, f.section("ranges"), f.section("str")))
	for _, name := range []string{"rnglists", "addr", "line_str", "str_offsets"} {
		if err := d.AddSection(".debug_"+name, f.section(name)); err != nil {
			panic(failure{err})
		}
	}
	return d
}

// readHeaders finds the bounds of the units, which debug/dwarf keeps to itself.
func (f *file) readHeaders() error {
	const typeUnit, skeletonUnit, splitUnit, splitTypeUnit = 2, 4, 5, 6
	info, order := f.section("info"), f.elf.ByteOrder
	if len(info) == 0 {
		return errNoUnits
	}
	if uint64(len(info)) > math.MaxUint32 {
		return errors.New(".debug_info is over the limit of 4 GiB")
	}
	for at := 0; at < len(info); {
		u, rest := &unit{file: f, start: dwarf.Offset(at), offsetSize: 4}, info[at+4:]
		length := uint64(order.Uint32(info[at:]))
		if length == math.MaxUint32 {
			u.offsetSize, length, rest = 8, order.Uint64(rest), rest[8:]
		}
		if length > uint64(len(rest)) {
			return fmt.Errorf("it is malformed (the unit at %#x runs past the end of .debug_info)", at)
		}
		body := len(info) - len(rest)
		at = body + int(length)
		if length == 0 {
			continue
		}
		u.version, u.end = order.Uint16(rest), dwarf.Offset(at)
		header := 2 + u.offsetSize + 1
		if u.version >= 5 {
			switch header++; rest[2] {
			case typeUnit, splitTypeUnit:
				f.signatures[order.Uint64(rest[header:])] = u.start + dwarf.Offset(u.offsetAt(rest[header+8:]))
				header += 8 + u.offsetSize
			case skeletonUnit, splitUnit:
				u.headerID = order.Uint64(rest[header:])
				header += 8
			}
		}
		u.first = dwarf.Offset(body + header)
		if u.first < u.end {
			f.units = append(f.units, u)
		}
	}
	return nil
}

func (u *unit) offsetAt(b []byte) uint64 {
	if u.offsetSize == 8 {
		return u.file.elf.ByteOrder.Uint64(b)
	}
	return uint64(u.file.elf.ByteOrder.Uint32(b))
}

func (f *file) unitHolding(at dwarf.Offset) *unit {
	i, _ := slices.BinarySearchFunc(f.units, at, func(u *unit, at dwarf.Offset) int { return cmp.Compare(u.end-1, at) })
	if i == len(f.units) {
		return nil
	}
	return f.units[i]
}

func (u *unit) root() entry {
	if u.rootEntry == nil {
		u.rootEntry = reference{u.file, u.first}.read().Entry
	}
	return entry{u.rootEntry, u}
}

// Language is the family of a unit's source language, which decides how values are passed and shown.
type Language uint8

// Other has no calling convention that is known here.
const (
	Other Language = iota
	C
	CPlusPlus
	Go
	Rust
	Assembly
)

func (u *unit) language() Language {
	code, _ := u.root().number(dwarf.AttrLanguage)
	switch code { // DW_LANG_*
	case 0x01, 0x02, 0x0c, 0x1d, 0x2c, 0x3e:
		return C
	case 0x04, 0x19, 0x1a, 0x21, 0x2a, 0x2b, 0x3a:
		return CPlusPlus
	case 0x16:
		return Go
	case 0x1c:
		return Rust
	case 0x31, 0x8001:
		return Assembly
	}
	return Other
}

func (u *unit) producer() string { return u.root().text(dwarf.AttrProducer) }

// gccOptimisation reads the switches that gcc records. known is false for other compilers.
func (u *unit) gccOptimisation() (optimised, known bool) {
	producer := u.producer()
	if !strings.HasPrefix(producer, "GNU ") || !strings.Contains(producer, " -") {
		return false, false
	}
	last := strings.LastIndex(producer, " -O")
	return last >= 0 && !strings.HasPrefix(producer[last:], " -O0"), true
}
