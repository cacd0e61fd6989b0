package compile

import (
	"reflect"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
)

// rustc treats a struct of one number as that number, unless it is #[repr(C)]: then it is memory, and so is a pair
// that holds it. DWARF omits the attribute. This file places a call in each way that is possible, drops the ways
// that the function contradicts, and keeps what the rest agree on.

// maxDoubtfulTypes bounds the ways, whose number doubles with each such type.
const maxDoubtfulTypes = 8

// placement is one way in which a call may pass its parameters and its result.
type placement struct{ params, results []debuginfo.Location }

// placeRust is [compiler.assignLocations] for Rust.
func (c *compiler) placeRust(params, results []*debuginfo.Type) (paramsAt, resultsAt []debuginfo.Location) {
	var doubtful []*debuginfo.Type
	for _, t := range slices.Concat(params, results) {
		if dependsOnRepr(t) && !slices.Contains(doubtful, t) {
			doubtful = append(doubtful, t)
		}
	}
	if len(doubtful) > maxDoubtfulTypes {
		return make([]debuginfo.Location, len(params)), make([]debuginfo.Location, len(results))
	}
	ways := make([]placement, 1<<len(doubtful))
	for choice := range ways {
		rules := newRust(c.where.Func.Linkage, c.scope.Producer)
		for bit, t := range doubtful {
			if choice>>bit&1 != 0 {
				rules.asMemory = append(rules.asMemory, t)
			}
		}
		way := &ways[choice]
		way.params, way.results = placeByRules(rules, newAllocator(c.arch, c.convention()), params, results)
	}
	if len(ways) > 1 {
		ways = c.uncontradicted(ways)
	}
	agreed := ways[0]
	for _, way := range ways[1:] {
		keepEqual(agreed.params, way.params)
		keepEqual(agreed.results, way.results)
	}
	return agreed.params, agreed.results
}

func keepEqual(kept, other []debuginfo.Location) {
	for i := range kept {
		if !reflect.DeepEqual(kept[i], other[i]) {
			kept[i] = nil
		}
	}
}

// dependsOnRepr reports a type that the attribute would move. A lone integer takes one register either way.
func dependsOnRepr(t *debuginfo.Type) bool {
	numbers := rustScalars(t)
	return (len(numbers) > 1 || slices.ContainsFunc(numbers, leaf.isFloat)) && holdsWrapper(t)
}

// holdsWrapper reports whether t is, or has in it, a struct of one number that may be #[repr(C)].
func holdsWrapper(t *debuginfo.Type) bool {
	fields := sizedFields(t)
	for _, v := range t.Variants {
		fields = append(fields, sizedFields(v.Type)...)
	}
	isWrapper := t.Kind == debuginfo.Struct && len(t.Variants) == 0 && len(scalarsOf(t)) == 1
	return isWrapper && mayBeReprC(t) || slices.ContainsFunc(fields, func(m debuginfo.Member) bool { return holdsWrapper(m.Type) })
}

// mayBeReprC is false for tuples and closures, and for the standard library's wrappers other than its atomics.
func mayBeReprC(t *debuginfo.Type) bool {
	if t.Standard {
		return strings.HasPrefix(t.Tag, "Atomic")
	}
	return !strings.HasPrefix(t.Tag, "(") && !strings.HasPrefix(t.Tag, "{")
}

// uncontradicted returns the ways that fit what is seen of the function, or all of them if none does.
func (c *compiler) uncontradicted(ways []placement) []placement {
	arrivals := c.arrivals(len(ways[0].params))
	returned := c.resultInCode().Set
	fitting := slices.DeleteFunc(slices.Clone(ways), func(way placement) bool {
		for i, seen := range arrivals {
			if slices.ContainsFunc(seen, func(p debuginfo.Piece) bool { return c.contradicts(p, way.params[i]) }) {
				return true
			}
		}
		// What is memory comes back as one word: itself or its address.
		return len(returned) > 1 && len(way.results) == 1 && len(way.results[0]) == 1
	})
	if len(fitting) == 0 {
		return ways
	}
	return fitting
}

// arrivals returns what DWARF or the code shows of where each parameter is at the entry, wherever the site is.
func (c *compiler) arrivals(count int) (seen []debuginfo.Location) {
	entry := c.scope
	if !entry.AtEntry {
		entry, _ = c.where.Debug.Scope(c.where.Func.Address, nil) // without it, nothing is contradicted
	}
	if entry == nil || !entry.AtEntry || len(entry.Params) != count {
		return nil
	}
	opening := c.opening()
	for _, v := range entry.Params {
		at := c.spillsInto(v, opening.Spills)
		for _, p := range c.spillsInto(v, opening.FloatSpills) {
			at = append(at, debuginfo.Piece{Offset: p.Offset, Size: p.Size, Missing: debuginfo.FloatRegister})
		}
		if at == nil && c.holdsAtEntry(&v) {
			at = v.Location
		}
		seen = append(seen, at)
	}
	return seen
}

// contradicts reports whether a piece of a parameter is seen where a rule cannot have put it.
func (c *compiler) contradicts(seen debuginfo.Piece, byRule debuginfo.Location) bool {
	rule, into := object{at: byRule, offset: seen.Offset}.piece()
	seenIn, ruleIn := c.argumentRegister(seen), c.argumentRegister(rule)
	switch {
	case seen.Missing == debuginfo.FloatRegister:
		return isPresent(rule)
	case seenIn < 0 || byRule == nil:
		return false
	case rule.Missing == debuginfo.FloatRegister:
		return true
	case ruleIn < 0:
		return false
	case seen.InMemory != rule.InMemory:
		return true
	case !seen.InMemory && (into != 0 || seen.Size > rule.Size && startsWithin(byRule, seen)):
		return true
	}
	// An earlier register may only mean that LLVM has dropped a parameter.
	return seenIn > ruleIn || seenIn < ruleIn && !c.llvmMayDisplace()
}

// startsWithin reports whether one of a location's pieces starts in the midst of another piece.
func startsWithin(at debuginfo.Location, outer debuginfo.Piece) bool {
	return slices.ContainsFunc(at, func(p debuginfo.Piece) bool {
		return outer.Offset < p.Offset && p.Offset < outer.Offset+outer.Size
	})
}

// argumentRegister returns the position of the register that is a piece or its address, or -1.
func (c *compiler) argumentRegister(p debuginfo.Piece) int {
	if isMissing(p) || len(p.At.Loads) > 0 || p.At.Add != 0 {
		return -1
	}
	return slices.Index(c.arch.C.Args, p.At.Base)
}
