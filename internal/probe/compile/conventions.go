package compile

import (
	"cmp"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
)

// systemV is the x86-64 convention: a value of up to 16 bytes takes a register for each eight.
type systemV struct{}

func isX87(l leaf) bool { return l.isFloat() && l.Size > 8 && !strings.Contains(l.Tag, "128") }

// hidesBits reports room at the end of a small type that alignment does not explain and no integer shares.
// It holds unnamed bit-fields, which DWARF omits, and for which gcc takes a register and clang does not.
func hidesBits(t *debuginfo.Type, all []leaf) bool {
	var end, integersEnd int64
	for _, l := range all {
		end = max(end, l.end())
		if !l.isFloat() {
			integersEnd = max(integersEnd, l.end())
		}
	}
	atEnd := end > 0 && roundUp(end, max(t.Align, 1)) < t.Size && roundUp(integersEnd, 8) < t.Size
	return t.Size <= 16 && (atEnd || hasGapAmongFloats(all))
}

// hasGapAmongFloats reports such room before a member, in eight bytes that hold no integer.
func hasGapAmongFloats(all []leaf) bool {
	var end int64
	for _, l := range all {
		sharesInteger := slices.ContainsFunc(all, func(other leaf) bool { return !other.isFloat() && other.offset/8 == end/8 })
		if l.offset > roundUp(end, max(l.Align, 1)) && !sharesInteger {
			return true
		}
		end = max(end, l.end())
	}
	return false
}

// inRegisters returns nil, and takes nothing, for a value that goes in memory.
func (systemV) inRegisters(f *frame, all []leaf) debuginfo.Location {
	var integer, float [2]int
	for _, l := range all {
		if isX87(l) || l.offset >= 16 || l.offset%l.Size != 0 && l.bits == 0 {
			return nil
		}
		for i := l.offset / 8; i < 2 && (i == l.offset/8 || l.end() > 8 && !l.isFloat()); i++ {
			if l.isFloat() {
				float[i] = 1 - integer[i]
			} else {
				integer[i], float[i] = 1, 0
			}
		}
	}
	if !f.fits(integer[0]+integer[1], float[0]+float[1]) {
		return nil
	}
	location := debuginfo.Location{}
	for i := range int64(2) {
		if integer[i]+float[i] > 0 {
			location = append(location, f.inRegister(8*i, 8, float[i] > 0))
		}
	}
	return location
}

func (s systemV) result(f *frame, t *debuginfo.Type) debuginfo.Location {
	all, ok := leaves(t)
	switch {
	case t.Kind == debuginfo.Opaque || !ok && t.Size <= 16:
		return f.giveUp()
	case t.ByReference:
	case hidesBits(t, all):
		return nil
	case len(all) == 1 && isX87(all[0]) && t.Size == 16 || strings.HasPrefix(t.Tag, "complex"):
		if t.Size < 32 || strings.Contains(t.Tag, "long") {
			return debuginfo.Nowhere(debuginfo.FloatRegister)
		}
	case t.Size <= 16:
		if location := s.inRegisters(f.forResults(), all); location != nil {
			return location
		}
	}
	return f.inCallersMemory()
}

func (s systemV) argument(f *frame, t *debuginfo.Type) debuginfo.Location {
	all, ok := leaves(t)
	switch {
	case t.ByReference:
		return f.byAddress()
	case t.Kind == debuginfo.Opaque || !ok && t.Size <= 16 || hidesBits(t, all):
		return f.giveUp()
	case t.Kind == debuginfo.Int && t.Size == 16 && !f.fits(2, 0): // clang before 18 breaks the rules here
		return f.giveUp()
	case t.Size <= 16:
		if location := s.inRegisters(f, all); location != nil {
			return location
		}
	}
	return f.onStack(roundUp(t.Size, 8), max(t.Align, 8))
}

// aapcs is the arm64 convention.
type aapcs struct{}

// floatsIn counts the registers of a value that is one to four floats of one size, and is 0 for others.
func floatsIn(t *debuginfo.Type) int {
	all, ok := leaves(t)
	if !ok || len(all) == 0 || slices.ContainsFunc(all, func(l leaf) bool { return !l.isFloat() || l.Size != all[0].Size }) {
		return 0
	}
	if n := t.Size / all[0].Size; n <= 4 && n <= int64(len(all)) {
		return int(n)
	}
	return 0
}

func (a aapcs) result(f *frame, t *debuginfo.Type) debuginfo.Location {
	if t.ByReference || t.Size > 16 && floatsIn(t) == 0 {
		return f.inCallersMemory()
	}
	return a.argument(f.forResults(), t)
}

func (aapcs) argument(f *frame, t *debuginfo.Type) debuginfo.Location {
	floats, words := floatsIn(t), int(roundUp(t.Size, 8)/8)
	switch _, ok := leaves(t); {
	case t.Kind == debuginfo.Opaque || !ok && t.Size <= 64 && !t.ByReference:
		return f.giveUp()
	case t.ByReference || floats == 0 && t.Size > 16:
		return f.byAddress()
	case floats > 0 && f.fits(0, floats):
		f.floats += floats
		return debuginfo.Nowhere(debuginfo.FloatRegister)
	case floats > 0:
		f.floats = f.maxFloats
	default:
		if t.Align >= 16 {
			f.used += f.used % 2
		}
		if f.fits(words, 0) {
			location := debuginfo.Location{}
			for i := range int64(words) {
				location = append(location, f.inRegister(8*i, 8, false))
			}
			return location
		}
		f.used = len(f.registers)
	}
	return f.onStack(roundUp(t.Size, 8), min(max(t.Align, 8), 16))
}

// cdecl is the 32-bit x86 convention, with every argument on the stack.
type cdecl struct{}

func (cdecl) result(f *frame, t *debuginfo.Type) debuginfo.Location {
	results := f.forResults()
	switch {
	case t.Kind == debuginfo.Opaque || strings.HasPrefix(t.Tag, "complex"):
		return f.giveUp()
	case t.Kind == debuginfo.Float:
		return debuginfo.Nowhere(debuginfo.FloatRegister)
	case isNumber(t):
		return debuginfo.Location{results.inRegister(0, 4, false), results.inRegister(4, 4, false)}
	}
	return f.inCallersMemory()
}

func (cdecl) argument(f *frame, t *debuginfo.Type) debuginfo.Location {
	switch {
	case t.ByReference:
		return f.byAddress()
	case t.Kind == debuginfo.Opaque || t.Align >= 16 || t.Kind == debuginfo.Struct && len(t.Members) == 0:
		return f.giveUp()
	}
	return f.onStack(roundUp(t.Size, 4), 4)
}

// plainWords is what the conventions of the other machines agree on: integers and pointers in the first registers.
type plainWords struct{}

func (p plainWords) result(f *frame, t *debuginfo.Type) debuginfo.Location {
	if !isNumber(t) {
		return f.giveUp()
	}
	return p.argument(f.forResults(), t)
}

func (plainWords) argument(f *frame, t *debuginfo.Type) debuginfo.Location {
	if !isNumber(t) || t.Kind == debuginfo.Float || t.Size > f.word() || !f.fits(1, 0) {
		return f.giveUp()
	}
	return f.nextWord()
}

// rust is the part of rustc's unspecified convention that has stayed the same: a value that is one or two
// numbers is passed as those, another small one as an integer, and a large one by its address.
// A function whose name is not mangled may be extern "C", so only its plain numbers are placed.
type rust struct {
	mangled bool
	// twoWordsByAddress is set for the versions known to pass so an aggregate of 9 to 16 bytes. Some used two registers.
	twoWordsByAddress bool
}

func newRust(linkage, producer string) rust {
	minor := minorVersion(producer, "rustc version 1.")
	return rust{strings.HasPrefix(linkage, "_ZN") || strings.HasPrefix(linkage, "_R"), 79 <= minor && minor <= 95}
}

// numbersOf returns the one or two numbers that a type is, with the variants of an enum laid over each other.
func (rust) numbersOf(t *debuginfo.Type) (numbers []leaf, ok bool) {
	all, ok := leaves(t)
	slices.SortStableFunc(all, func(a, b leaf) int { return cmp.Compare(a.offset, b.offset) })
	all = slices.CompactFunc(all, func(a, b leaf) bool { return a.offset == b.offset && a.Size == b.Size && a.isFloat() == b.isFloat() })
	ok = ok && len(all) <= 2 && !slices.ContainsFunc(all, func(l leaf) bool { return l.inMemory }) && (len(all) < 2 || all[0].offset+all[0].Size <= all[1].offset)
	return all, ok
}

func (r rust) result(f *frame, t *debuginfo.Type) debuginfo.Location {
	switch _, ok := r.numbersOf(t); {
	case t.Size > 16 && !ok || !ok && t.Size > 8 && r.twoWordsByAddress && r.mangled:
		return f.inCallersMemory()
	case !ok && t.Size > 8:
		return f.giveUp()
	}
	if location := r.argument(f.forResults(), t); location != nil {
		return location
	}
	return f.giveUp()
}

func (r rust) argument(f *frame, t *debuginfo.Type) debuginfo.Location {
	numbers, ok := r.numbersOf(t)
	switch {
	case t.Kind == debuginfo.Opaque || !r.mangled && !isNumber(t) || slices.ContainsFunc(numbers, func(l leaf) bool { return ok && l.Size > 8 }):
		return f.giveUp()
	case t.Size == 0:
		return debuginfo.Location{}
	case !ok && t.Size <= 8:
		return f.nextWord()
	case !ok && t.Size <= 16 && !r.twoWordsByAddress:
		return f.giveUp()
	case !ok:
		return f.byAddress()
	}
	var location debuginfo.Location
	for _, l := range numbers {
		if l.isFloat() && f.fits(0, 1) || !l.isFloat() && f.fits(1, 0) {
			location = append(location, f.inRegister(l.offset, l.Size, l.isFloat()))
			continue
		}
		piece := f.onStack(8, 8)[0]
		piece.Offset, piece.Size = l.offset, l.Size
		location = append(location, piece)
	}
	return location
}
