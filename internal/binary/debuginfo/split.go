package debuginfo

import (
	"bytes"
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"
)

// With split DWARF, the program keeps a skeleton of each unit: its addresses and its line table. The entries are in
// a .dwo file, or in a .dwp package of those. Each split unit is read as a file of its own, whose sections are cut to
// start where the unit's indexes count from, because debug/dwarf takes every base that a unit does not state for 0.

// Attributes of GNU's form, which came before DWARF 5's.
const (
	attrGNUDwoID      dwarf.Attr = 0x2131
	attrGNURangesBase dwarf.Attr = 0x2132
	attrGNUAddrBase   dwarf.Attr = 0x2133
)

// splitSections are those that are read from a .dwo or .dwp file, where each name ends in ".dwo".
var splitSections = []string{"info", "abbrev", "str", "str_offsets", "loc", "loclists", "rnglists"}

var errOtherBuild = errors.New("it is from another build, as its id differs")

// splitSource is where the sections of a split unit came from.
type splitSource struct {
	path string
	// holder keeps the sections mapped.
	holder *file
	// pack is nil for a .dwo file.
	pack *splitPackage
	// skeleton is nil for a type unit of a package, which serves many.
	skeleton *unit
	// rangesCut is the size of the header that was cut off the range lists.
	rangesCut int64
}

// dwoName is "" unless u is a skeleton.
func (u *unit) dwoName() string {
	if u.file.split != nil {
		return ""
	}
	return cmp.Or(u.root().text(dwarf.AttrDwoName), u.root().text(attrGNUDwoName))
}

func (d *Data) hasSkeletons() bool {
	return slices.ContainsFunc(d.main.units, func(u *unit) bool { return u.dwoName() != "" })
}

func (u *unit) splitID() uint64 {
	if id, ok := u.root().number(attrGNUDwoID); ok {
		return uint64(id)
	}
	return u.headerID
}

// inProgram returns the unit that has u's line table and base address.
func (u *unit) inProgram() *unit {
	if source := u.file.split; source != nil && source.skeleton != nil {
		return source.skeleton
	}
	return u
}

func (u *unit) baseAddress() uint64 {
	base, _ := u.inProgram().root().Val(dwarf.AttrLowpc).(uint64)
	return base
}

// whole returns the unit that has u's entries. That is u itself if it is not a skeleton,
// and also if its entries cannot be had, in which case its splitError says why.
func (d *Data) whole(u *unit) *unit {
	if u.completed != nil {
		return u.completed
	}
	name := u.dwoName()
	u.completed = u
	if name == "" {
		return u
	}
	found, err := d.findSplit(u, name)
	if err != nil {
		u.splitError = err
		return u
	}
	u.completed = found
	return found
}

// wholeUnits returns the program's units, each with its entries, leaving out those that have lost them.
func (d *Data) wholeUnits() (units []*unit) {
	for _, u := range d.main.units {
		if u := d.whole(u); u.splitError == nil {
			units = append(units, u)
		}
	}
	return units
}

// findSplit goes by the id alone, so a stale file in one place does not hide the right one in the next.
func (d *Data) findSplit(skeleton *unit, name string) (found *unit, _ error) {
	var firstProblem error
	try := func(path string, load func()) bool {
		err := attempt(load)
		isAbsent := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
		if err != nil && !isAbsent && firstProblem == nil {
			firstProblem = fmt.Errorf("the split DWARF in %s is not used: %w", path, err)
		}
		return err == nil
	}
	for _, path := range d.program.SplitPackagePaths() {
		if try(path, func() { found = d.packageAt(path).unitFor(skeleton) }) {
			return found, nil
		}
	}
	for _, path := range d.program.SplitUnitPaths(skeleton.root().text(dwarf.AttrCompDir), name) {
		load := func() {
			holder := must(d.readSplitFile(path, splitSections))
			found = openSplit(holder.sections, &splitSource{path: path, holder: holder, skeleton: skeleton}).unitFor(skeleton)
		}
		if try(path, load) {
			return found, nil
		}
	}
	return nil, cmp.Or(firstProblem, fmt.Errorf("the split DWARF in %s is missing; "+
		"put it, or the .dwp package, beside the program or in a --debug-dir", name))
}

// readSplitFile reads all that will be needed at once: a program can have more .dwo files than we may keep open.
func (d *Data) readSplitFile(path string, names []string) (holder *file, err error) {
	err = d.program.ReadSplit(path, func(headers *elf.File) error {
		holder = newFile(headers)
		for _, name := range names {
			holder.sections[name] = holder.joinedSections(name)
		}
		return nil
	})
	return holder, err
}

// joinedSections allows for gcc, which gives each type unit a section of its own, all with one name.
func (f *file) joinedSections(name string) []byte {
	if !slices.Contains(indexSections, name) {
		name += ".dwo"
	}
	var parts [][]byte
	for _, s := range f.elf.Sections {
		if (s.Name == ".debug_"+name || s.Name == ".zdebug_"+name) && s.Type != elf.SHT_NOBITS {
			parts = append(parts, must(f.contents(s)))
		}
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return bytes.Join(parts, nil)
}

// openSplit makes a file of one unit's own sections, and of its parts of the program's.
func openSplit(own map[string][]byte, source *splitSource) *file {
	f := newFile(source.holder.elf)
	f.split = source
	for _, name := range splitSections {
		f.sections[name] = own[name]
	}
	f.sections["abbrev"] = withStandardForms(own["abbrev"])
	if err := f.readHeaders(); err != nil {
		panic(failure{err})
	}
	if len(f.units) == 0 {
		panic(failure{errNoUnits})
	}
	if first := f.units[0]; first.version >= 5 {
		f.cutHeader("str_offsets", first.stringOffsetsHeader())
		source.rangesCut = f.cutHeader("rnglists", first.listsHeader())
	}
	if source.skeleton != nil {
		f.borrow("addr", dwarf.AttrAddrBase, attrGNUAddrBase)
		if source.skeleton.version < 5 {
			f.borrow("ranges", attrGNURangesBase)
		} else if len(own["rnglists"]) == 0 { // gcc before 11 leaves them in the program
			source.rangesCut = f.borrow("rnglists", dwarf.AttrRnglistsBase)
		}
	}
	f.dwarf = f.decoder(f.section("info"), nil)
	return f
}

// stringOffsetsHeader is the size of a length, a version and padding.
func (u *unit) stringOffsetsHeader() int64 { return 2 * int64(u.offsetSize) }

// listsHeader is the size of the header of range or location lists, which also has a count.
func (u *unit) listsHeader() int64 { return u.stringOffsetsHeader() + 4 }

func (f *file) cutHeader(name string, size int64) int64 {
	if len(f.sections[name]) == 0 {
		return 0
	}
	f.sections[name] = f.sections[name][size:]
	return size
}

// borrow takes a section of the program from the base that the skeleton states, and returns that.
func (f *file) borrow(name string, bases ...dwarf.Attr) (base int64) {
	skeleton := f.split.skeleton
	for _, attr := range bases {
		if stated, ok := skeleton.root().number(attr); ok {
			base = stated
		}
	}
	f.sections[name] = skeleton.file.section(name)[base:]
	return base
}

func (f *file) unitFor(skeleton *unit) *unit {
	for _, u := range f.units {
		if u.root().Tag == dwarf.TagCompileUnit && u.splitID() == skeleton.splitID() {
			return u
		}
	}
	panic(failure{errOtherBuild})
}

// splitRanges has debug/dwarf read an entry's ranges as a unit's. Only so can it be told the skeleton's base address.
func (e entry) splitRanges() [][2]uint64 {
	posing := dwarf.Entry{Offset: e.Offset, Tag: dwarf.TagCompileUnit}
	posing.Field = []dwarf.Field{{Attr: dwarf.AttrEntrypc, Val: e.unit.baseAddress(), Class: dwarf.ClassAddress}}
	for _, field := range e.Field {
		if offset, ok := field.Val.(int64); ok && field.Attr == dwarf.AttrRanges {
			field.Val = offset - e.unit.file.split.rangesCut
		}
		posing.Field = append(posing.Field, field)
	}
	return must(e.unit.file.dwarf.Ranges(&posing))
}

// splitUnitsNaming is [Data.unitsNaming] for the units outside the program.
func (d *Data) splitUnitsNaming(name string) (units []*unit) {
	offsets := map[*file][]uint32{} // the units of a package share its strings
	for _, u := range d.wholeUnits() {
		f := u.file
		if f.split == nil {
			continue
		}
		holder := f.split.holder
		if _, searched := offsets[holder]; !searched {
			offsets[holder] = slices.Collect(occurrences(f.section("str"), name))
		}
		isIndexed := len(slices.Collect(mentions(f.section("str_offsets"), offsets[holder], f.elf.ByteOrder))) > 0
		if !isIndexed && !bytes.Contains(f.section("info"), []byte(name)) {
			continue
		}
		for _, other := range f.units {
			if other == u || other.root().Tag == dwarf.TagTypeUnit {
				units = append(units, other)
			}
		}
	}
	return units
}
