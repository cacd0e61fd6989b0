package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/sorting"
)

// Inline is an entrance to a copy of a function that the compiler placed inside another.
// A copy nearly always has one, but an optimiser can also leave a way in that it does not record.
type Inline struct {
	Name, Caller string
	// Address is where the copy is entered.
	Address elfsym.Address
	entry   reference
	view    uint64
	// host is the function that holds the copy.
	host reference
	// shared says that another copy of the function is entered at Address too.
	shared bool
	// early says that Address comes before the start that the compiler stated.
	early bool
}

// Before returns the copy as entered at an instruction that leads to it.
func (i *Inline) Before(at elfsym.Address) *Inline {
	moved := *i
	moved.Address, moved.view, moved.early = at, lastView, true
	return &moved
}

// Inlines returns the copies of every function that has a name that match accepts, by address. It decodes all units.
func (d *Data) Inlines(match func(name string) bool) (found []Inline, err error) {
	err = d.ask(func() error {
		if !d.hasInlines() {
			return nil
		}
		s := inlineSearch{data: d, match: match, names: map[reference]string{}}
		for _, u := range d.wholeUnits() {
			s.scan(u)
		}
		found = s.result()
		return nil
	})
	return found, err
}

// InlinesNamed returns the copies of one function, by address. It decodes only the units that mention it.
func (d *Data) InlinesNamed(name string) (found []Inline, err error) {
	err = d.ask(func() error {
		key := searchKey(name)
		if key == "" || !d.hasInlines() {
			return nil
		}
		s := inlineSearch{data: d, key: key, match: func(n string) bool { return n == name }, names: map[reference]string{}}
		scanned := map[*unit]bool{}
		for units := d.unitsNaming(key); len(units) > 0; units = s.referringUnits() {
			for _, u := range units {
				if !scanned[u] && u.dwoName() == "" {
					scanned[u] = true
					s.scan(u)
				}
			}
		}
		found = s.result()
		return nil
	})
	return found, err
}

// Split returns an error that says so if the split DWARF of some unit cannot be had, so that its inlined copies cannot be found.
func (d *Data) Split() error {
	return d.ask(func() error {
		for _, u := range d.main.units {
			if err := d.whole(u).splitError; err != nil {
				return err
			}
		}
		return nil
	})
}

// hasInlines looks for DW_TAG_inlined_subroutine, with or without children.
func (d *Data) hasInlines() bool { return d.abbreviates("\x1d\x00", "\x1d\x01") || d.hasSkeletons() }

type inlineSearch struct {
	data *Data
	// key, if set, starts the name of every function that can match.
	key   string
	match func(string) bool
	// names has the name of each function that matches, and "" for the others.
	names map[reference]string
	// origins are the entries of matching functions that other units have not been searched for.
	origins []uint32
	found   []Inline
}

// referringUnits follows references between units, which Go, dwz and link-time optimisation make.
func (s *inlineSearch) referringUnits() (units []*unit) {
	origins := s.origins
	s.origins = nil
	// DW_AT_abstract_origin or DW_AT_specification, as DW_FORM_ref_addr, ref_sup4 or GNU_ref_alt.
	if !s.data.abbreviates("\x31\x10", "\x47\x10", "\x31\x1c", "\x47\x1c", "\x31\xa0\x3e", "\x47\xa0\x3e") {
		return nil
	}
	for _, f := range s.data.files() {
		units = append(units, f.unitsMentioning(origins)...)
	}
	return units
}

func (s *inlineSearch) nameOf(function reference) string {
	name, known := s.names[function]
	if known {
		return name
	}
	if e := function.read(); strings.HasPrefix(e.name(), s.key) || e.linkageName() == s.key {
		if spellings := e.spellings(); slices.ContainsFunc(spellings, s.match) {
			name = spellings[0]
		}
	}
	s.names[function] = name
	return name
}

func (s *inlineSearch) scan(u *unit) {
	var path []entry
	u.root().walk(func(e entry, depth int) bool {
		path = append(path[:depth-1], e)
		switch e.Tag {
		case dwarf.TagSubprogram:
			_, inherits := e.origin()
			abstract := e.AttrField(dwarf.AttrLowpc) == nil && e.AttrField(dwarf.AttrRanges) == nil
			if s.key != "" && abstract && (inherits || strings.HasPrefix(e.text(dwarf.AttrName), s.key) || e.linkageName() == s.key) && s.nameOf(e.reference()) != "" {
				s.origins = append(s.origins, uint32(e.Offset))
			}
			return !e.flag(dwarf.AttrDeclaration) || e.AttrField(dwarf.AttrSibling) == nil
		case dwarf.TagInlinedSubroutine:
			if origin, ok := e.origin(); ok && s.nameOf(origin) != "" {
				s.add(e, s.nameOf(origin), path[:depth-1])
			}
		}
		return e.Tag != dwarf.TagEnumerationType
	})
}

// callerOf returns the function that holds an inlined copy, unless the copy is no call or the linker discarded it.
func (d *Data) callerOf(e entry, enclosing []entry) (caller entry, ok bool) {
	var parent entry
	for _, outer := range enclosing {
		if outer.Tag == dwarf.TagSubprogram {
			caller = outer
		}
		if outer.Tag == dwarf.TagSubprogram || outer.Tag == dwarf.TagInlinedSubroutine {
			parent = outer
		}
	}
	if caller.Entry == nil || e.continues(parent) {
		return caller, false
	}
	// Offsets from the start of a discarded function can land in the code of another.
	start, ok := caller.entryAddress()
	return caller, ok && d.isCode(start)
}

func (s *inlineSearch) add(e entry, name string, enclosing []entry) {
	caller, ok := s.data.callerOf(e, enclosing)
	if !ok {
		return
	}
	for _, at := range s.data.entrances(e) {
		if s.data.isCode(at.address) {
			s.found = append(s.found, Inline{
				Name: name, Caller: caller.spellings()[0], Address: elfsym.Address(at.address),
				entry: e.reference(), view: at.view, host: caller.reference(),
			})
		}
	}
}

// continues recognises the body that gcc split off a function and then inlined back. That is no new call:
// it claims to be called from the function's own declaration, or from nowhere.
func (e entry) continues(parent entry) bool {
	if optimised, _ := e.unit.gccOptimisation(); !optimised || e.name() != parent.name() {
		return false
	}
	line, _ := e.number(dwarf.AttrCallLine)
	column, _ := e.number(dwarf.AttrCallColumn)
	return line == 0 || e.declaredAt() == [2]int64{line, column}
}

func (s *inlineSearch) result() []Inline {
	sorting.Stable(s.found, func(a, b Inline) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.Name, b.Name))
	})
	var distinct []Inline
	for _, inline := range s.found {
		if last := len(distinct) - 1; last >= 0 && distinct[last].Address == inline.Address && distinct[last].Name == inline.Name {
			distinct[last].shared = true
		} else {
			distinct = append(distinct, inline)
		}
	}
	return distinct
}
