package compile

import (
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
)

const (
	// eightbyte is the unit in which the 64-bit conventions hand out registers and stack.
	eightbyte = 8
	// maxInRegisters is the size of the largest aggregate that they pass in integer registers.
	maxInRegisters = 2 * eightbyte
)

// systemV is the x86-64 convention: a value of up to 16 bytes takes a register for each eight.
type systemV struct{}

// isX87 reports a long double, as opposed to a _Float128.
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
	atEnd := end > 0 && roundUp(end, max(t.Align, 1)) < t.Size && roundUp(integersEnd, eightbyte) < t.Size
	return t.Size <= maxInRegisters && (atEnd || hasGapAmongFloats(all))
}

// hasGapAmongFloats reports such room before a member, in eight bytes that hold no integer.
func hasGapAmongFloats(all []leaf) bool {
	var end int64
	for _, l := range all {
		sharesInteger := slices.ContainsFunc(all, func(other leaf) bool {
			return !other.isFloat() && other.offset/eightbyte == end/eightbyte
		})
		if l.offset > roundUp(end, max(l.Align, 1)) && !sharesInteger {
			return true
		}
		end = max(end, l.end())
	}
	return false
}

// inRegisters returns nil, and takes nothing, for a value that goes in memory.
func (systemV) inRegisters(f *allocator, all []leaf) debuginfo.Location {
	// Each eightbyte is of the class INTEGER or SSE, or empty. An integer in it makes it INTEGER.
	var integer, float [2]int
	for _, l := range all {
		if isX87(l) || l.offset >= maxInRegisters || l.offset%l.Size != 0 && l.bits == 0 {
			return nil
		}
		for i := l.offset / 8; i < 2 && (i == l.offset/eightbyte || l.end() > eightbyte && !l.isFloat()); i++ {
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
			location = append(location, f.inRegister(eightbyte*i, eightbyte, float[i] > 0))
		}
	}
	return location
}

func (s systemV) result(f *allocator, t *debuginfo.Type) debuginfo.Location {
	all, ok := leaves(t)
	switch {
	case t.Kind == debuginfo.Opaque || !ok && t.Size <= maxInRegisters:
		return f.giveUp()
	case t.ByReference:
	case hidesBits(t, all):
		return nil
	case len(all) == 1 && isX87(all[0]) && t.Size == 16 || strings.HasPrefix(t.Tag, "complex"):
		if t.Size < 32 || strings.Contains(t.Tag, "long") {
			return debuginfo.Nowhere(debuginfo.FloatRegister)
		}
	case t.Size <= maxInRegisters:
		if location := s.inRegisters(f.forResults(), all); location != nil {
			return location
		}
	}
	return f.inCallersMemory()
}

func (s systemV) argument(f *allocator, t *debuginfo.Type) debuginfo.Location {
	all, ok := leaves(t)
	switch {
	case t.ByReference:
		return f.byAddress()
	case t.Kind == debuginfo.Opaque || !ok && t.Size <= maxInRegisters || hidesBits(t, all):
		return f.giveUp()
	case t.Kind == debuginfo.Int && t.Size == 16 && !f.fits(2, 0): // clang before 18 breaks the rules here
		return f.giveUp()
	case t.Size <= maxInRegisters:
		if location := s.inRegisters(f, all); location != nil {
			return location
		}
	}
	return f.onStack(roundUp(t.Size, eightbyte), max(t.Align, eightbyte))
}

// aapcs is the arm64 convention.
type aapcs struct{}

// floatsIn counts the registers of a homogeneous floating-point aggregate (HFA), which is
// one to four floats of one size. It is 0 for other values.
func floatsIn(t *debuginfo.Type) int {
	all, ok := leaves(t)
	differs := func(l leaf) bool { return !l.isFloat() || l.Size != all[0].Size }
	if !ok || len(all) == 0 || slices.ContainsFunc(all, differs) {
		return 0
	}
	if n := t.Size / all[0].Size; n <= 4 && n <= int64(len(all)) {
		return int(n)
	}
	return 0
}

func (a aapcs) result(f *allocator, t *debuginfo.Type) debuginfo.Location {
	if t.ByReference || t.Size > maxInRegisters && floatsIn(t) == 0 {
		return f.inCallersMemory()
	}
	return a.argument(f.forResults(), t)
}

func (aapcs) argument(f *allocator, t *debuginfo.Type) debuginfo.Location {
	floats, words := floatsIn(t), int(roundUp(t.Size, eightbyte)/eightbyte)
	_, ok := leaves(t)
	switch {
	case t.Kind == debuginfo.Opaque || !ok && t.Size <= 64 && !t.ByReference:
		return f.giveUp()
	case t.ByReference || floats == 0 && t.Size > maxInRegisters:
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
				location = append(location, f.inRegister(eightbyte*i, eightbyte, false))
			}
			return location
		}
		f.used = len(f.registers)
	}
	return f.onStack(roundUp(t.Size, eightbyte), min(max(t.Align, eightbyte), 16))
}

// cdecl is the 32-bit x86 convention, with every argument on the stack.
type cdecl struct{}

func (cdecl) result(f *allocator, t *debuginfo.Type) debuginfo.Location {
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

func (cdecl) argument(f *allocator, t *debuginfo.Type) debuginfo.Location {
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

func (p plainWords) result(f *allocator, t *debuginfo.Type) debuginfo.Location {
	if !isNumber(t) {
		return f.giveUp()
	}
	return p.argument(f.forResults(), t)
}

func (plainWords) argument(f *allocator, t *debuginfo.Type) debuginfo.Location {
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
	// asMemory are the types that are taken to have a #[repr(C)] wrapper in them.
	asMemory []*debuginfo.Type
}

func (r rust) scalars(t *debuginfo.Type) []leaf {
	if slices.Contains(r.asMemory, t) {
		return nil
	}
	return rustScalars(t)
}

// isCheckedRust reports a version whose unspecified choices are known.
func isCheckedRust(producer string) bool {
	minor := minorVersion(producer, "rustc version 1.")
	const firstChecked, lastChecked = 79, 95
	return firstChecked <= minor && minor <= lastChecked
}

func newRust(linkage, producer string) rust {
	return rust{
		mangled:           strings.HasPrefix(linkage, "_ZN") || strings.HasPrefix(linkage, "_R"),
		twoWordsByAddress: isCheckedRust(producer),
	}
}

func (r rust) result(f *allocator, t *debuginfo.Type) debuginfo.Location {
	ok := r.scalars(t) != nil
	switch {
	case t.Size > maxInRegisters && !ok || !ok && t.Size > eightbyte && r.twoWordsByAddress && r.mangled:
		return f.inCallersMemory()
	case !ok && t.Size > eightbyte:
		return f.giveUp()
	}
	if location := r.argument(f.forResults(), t); location != nil {
		return location
	}
	return f.giveUp()
}

func (r rust) argument(f *allocator, t *debuginfo.Type) debuginfo.Location {
	numbers := r.scalars(t)
	ok := numbers != nil
	hasWideNumber := slices.ContainsFunc(numbers, func(l leaf) bool { return l.Size > eightbyte })
	switch {
	case t.Kind == debuginfo.Opaque || !r.mangled && !isNumber(t) || hasWideNumber:
		return f.giveUp()
	case t.Size == 0:
		return debuginfo.Location{}
	case !ok && t.Size <= eightbyte:
		return f.nextWord()
	case !ok && t.Size <= maxInRegisters && !r.twoWordsByAddress:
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
		piece := f.onStack(eightbyte, eightbyte)[0]
		piece.Offset, piece.Size = l.offset, l.Size
		location = append(location, piece)
	}
	return location
}
