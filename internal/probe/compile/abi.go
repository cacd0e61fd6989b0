package compile

import (
	"slices"

	"github.com/uprobe/uprobe/internal/binary/arch"
	"github.com/uprobe/uprobe/internal/binary/debuginfo"
)

const (
	unknownConvention = "passed in a way that is not known"
	addressGone       = "returned in memory whose address is gone by then"
)

// leaf is a number inside a type. Calling conventions look only at these.
type leaf struct {
	offset int64
	*debuginfo.Type
	// bits is set for a bit-field, and counts from the start of the byte at offset to its end.
	bits int64
}

func (l leaf) isFloat() bool { return l.Kind == debuginfo.Float }

func (l leaf) end() int64 {
	if l.bits > 0 {
		return l.offset + roundUp(l.bits, 8)/8
	}
	return l.offset + l.Size
}

// leaves flattens a type. It fails for one that is not fully described, or too large for any registers.
func leaves(t *debuginfo.Type) (all []leaf, ok bool) {
	const maxVisits = 512
	visits := 0
	var add func(at leaf) bool
	add = func(at leaf) bool {
		visits++
		if visits > maxVisits || at.Kind == debuginfo.Opaque {
			return false
		}
		parts := at.Members
		for _, v := range at.Variants {
			parts = append(slices.Clip(parts), v.Member)
		}
		if at.Discriminant != nil {
			parts = append(slices.Clip(parts), *at.Discriminant)
		}
		for _, m := range parts {
			if !add(leaf{offset: at.offset + m.Offset, Type: m.Type, bits: m.Shift + m.Bits}) {
				return false
			}
		}
		for i := int64(0); at.Kind == debuginfo.Array && i < at.Count; i++ {
			if !add(leaf{offset: at.offset + i*at.Elem.Size, Type: at.Elem}) {
				return false
			}
		}
		if isNumber(at.Type) && at.Size > 0 {
			all = append(all, at)
		}
		return true
	}
	ok = add(leaf{Type: t})
	return all, ok
}

// allocator hands out the registers and stack of one call.
type allocator struct {
	arch      *arch.Arch
	registers []string
	// used and floats count the registers that are taken.
	used, floats, maxFloats int
	// The stack's first argument is at stackStart from SP, and stack bytes are taken.
	stackStart, stack int64
	// lost is set after an argument whose needs are unknown, as it displaces all later ones.
	lost bool
}

func newAllocator(a *arch.Arch, c arch.Convention) *allocator {
	return &allocator{arch: a, registers: c.Args, maxFloats: c.FloatArgs, stackStart: c.StackArgs, lost: a.SP == ""}
}

func roundUp(n, multiple int64) int64 { return (n + multiple - 1) / multiple * multiple }

func (f *allocator) word() int64 { return int64(f.arch.WordSize) }

// fits reports whether so many registers of each kind are still free.
func (f *allocator) fits(integers, floats int) bool {
	return f.used+integers <= len(f.registers) && f.floats+floats <= f.maxFloats
}

func (f *allocator) inRegister(offset, size int64, isFloat bool) debuginfo.Piece {
	if isFloat {
		f.floats++
		return debuginfo.Piece{Offset: offset, Size: size, Missing: debuginfo.FloatRegister}
	}
	f.used++
	return debuginfo.Piece{Offset: offset, Size: size, At: debuginfo.Register(f.registers[f.used-1])}
}

func (f *allocator) onStack(size, align int64) debuginfo.Location {
	f.stack = roundUp(f.stack, max(align, 1))
	at := debuginfo.Register(f.arch.SP).Plus(f.stackStart + f.stack)
	f.stack += size
	return debuginfo.InMemory(at)
}

// nextWord places one integer or pointer.
func (f *allocator) nextWord() debuginfo.Location {
	if f.fits(1, 0) {
		return debuginfo.Location{f.inRegister(0, f.word(), false)}
	}
	return f.onStack(f.word(), f.word())
}

// byAddress places a value of which the caller passes a pointer to a copy.
func (f *allocator) byAddress() debuginfo.Location {
	address, _ := object{at: f.nextWord()}.operand()
	return debuginfo.InMemory(address)
}

// giveUp marks this argument and all later ones as being in unknown places.
func (f *allocator) giveUp() debuginfo.Location {
	f.lost = true
	return nil
}

// callingConvention is a calling convention. Where it does not know, a location is nil.
type callingConvention interface {
	// result places a function's result, and takes from f what returning it costs the arguments.
	result(f *allocator, t *debuginfo.Type) debuginfo.Location
	argument(f *allocator, t *debuginfo.Type) debuginfo.Location
}

// convention returns the registers of the site's language.
func (c *compiler) convention() arch.Convention {
	if !c.isGo {
		return c.arch.C
	}
	if c.goConvention == nil {
		c.goConvention = &c.arch.Go
		if c.goUsesStack() {
			c.goConvention = &arch.Convention{StackArgs: c.arch.Go.StackArgs}
		}
	}
	return *c.goConvention
}

// assignLocations returns where a call's arguments are at its entry, and its results at its exit.
func (c *compiler) assignLocations(params, results []*debuginfo.Type) (paramsAt, resultsAt []debuginfo.Location) {
	f := newAllocator(c.arch, c.convention())
	if c.isGo {
		return placeGo(f, params, results)
	}
	var rules callingConvention = plainWords{}
	switch c.arch.Name {
	case "amd64":
		rules = systemV{}
	case "arm64":
		rules = aapcs{}
	case "386":
		rules = cdecl{}
	}
	if c.scope != nil && c.scope.Language == debuginfo.Rust && c.arch.WordSize == 8 {
		return c.placeRust(params, results)
	}
	return placeByRules(rules, f, params, results)
}

func placeByRules(rules callingConvention, f *allocator, params, results []*debuginfo.Type) (paramsAt, resultsAt []debuginfo.Location) {
	resultsAt, paramsAt = make([]debuginfo.Location, len(results)), make([]debuginfo.Location, len(params))
	if len(results) == 1 && !f.lost {
		resultsAt[0] = rules.result(f, results[0])
	}
	for i, t := range params {
		if !f.lost {
			paramsAt[i] = rules.argument(f, t)
		}
	}
	return paramsAt, resultsAt
}

// forResults returns a new allocator for the registers in which results come back.
func (f *allocator) forResults() *allocator {
	const floatResults = 4
	return &allocator{arch: f.arch, registers: f.arch.C.Results, maxFloats: floatResults}
}

// inCallersMemory places a result whose address the caller passes first, and x86 returns.
func (f *allocator) inCallersMemory() debuginfo.Location {
	if f.arch.C.IndirectResult != "" {
		return debuginfo.Nowhere(addressGone)
	}
	f.nextWord()
	return f.forResults().byAddress()
}

// placeGo follows Go's internal ABI: a value is in registers, a leaf in each, or wholly on the stack.
func placeGo(f *allocator, params, results []*debuginfo.Type) (paramsAt, resultsAt []debuginfo.Location) {
	placeAll := func(types []*debuginfo.Type) (locations []debuginfo.Location) {
		f.used, f.floats, f.stack = 0, 0, roundUp(f.stack, f.word())
		for _, t := range types {
			all, ok := leaves(t)
			floats := 0
			for _, l := range all {
				ok = ok && l.Size <= 8
				if l.isFloat() {
					floats++
				}
			}
			var location debuginfo.Location
			switch {
			case f.lost || t.Kind == debuginfo.Opaque:
				f.giveUp()
			case !ok || t.Size == 0 || hasLongArray(t) || !f.fits(len(all)-floats, floats):
				location = f.onStack(t.Size, min(t.Align, f.word()))
			default:
				for _, l := range all {
					location = append(location, f.inRegister(l.offset, l.Size, l.isFloat()))
				}
			}
			locations = append(locations, location)
		}
		return locations
	}
	paramsAt = placeAll(params)
	return paramsAt, placeAll(results)
}

// hasLongArray finds even an array of empty elements. It is asked only of types that leaves got through.
func hasLongArray(t *debuginfo.Type) bool {
	if t.Kind == debuginfo.Array {
		return t.Count > 1 || t.Count == 1 && hasLongArray(t.Elem)
	}
	return slices.ContainsFunc(t.Members, func(m debuginfo.Member) bool { return hasLongArray(m.Type) })
}
