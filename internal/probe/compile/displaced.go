package compile

import (
	"cmp"
	"slices"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/binary/flow"
	"github.com/uprobe/uprobe/internal/sorting"
)

// LLVM stops passing a word that is the same in every call of a private function, and the later ones move up.
// DWARF may show no sign of that, as it gives many parameters only a later place, such as a home in the frame.
// This file asks the function's code where they arrive.

// llvmMayDisplace reports a function of which the optimiser saw every call.
func (c *compiler) llvmMayDisplace() bool {
	return c.llvmMayChangeResult() && len(c.arch.C.Args) > 0 && (c.scope.Pruned || !c.scope.OddConvention)
}

func (c *compiler) opening() flow.Opening {
	if c.where.Code == nil {
		return flow.Opening{}
	}
	return c.where.Code.Opening(c.where.Func)
}

// homeOf returns the address in the frame that a parameter has once the prologue has run.
func (c *compiler) homeOf(v debuginfo.Variable) (home debuginfo.Operand, ok bool) {
	at := v.Home
	if at == nil {
		at = v.Location
	}
	if !v.Fixed || len(at) != 1 {
		return home, false
	}
	p := at[0]
	inFrame := p.At.Base == c.arch.SP || p.At.Base == c.arch.FramePointer
	return p.At, p.InMemory && inFrame && len(p.At.Loads) == 0
}

// spilledParameters returns, for each parameter, the registers from which the code fills its home, or nil.
func (c *compiler) spilledParameters() []debuginfo.Location {
	params := c.scope.Params
	spilled := make([]debuginfo.Location, len(params))
	if !c.llvmMayDisplace() {
		return spilled
	}
	spills := c.opening().Spills
	last := -1
	for i, v := range params {
		pieces := c.spillsInto(v, spills)
		if pieces == nil && c.holdsAtEntry(&v) {
			for _, p := range v.Location {
				last = max(last, slices.Index(c.arch.C.Args, p.At.Base))
			}
		}
		for _, p := range pieces {
			position := slices.Index(c.arch.C.Args, p.At.Base)
			if position <= last { // the function assigns one parameter to another
				return make([]debuginfo.Location, len(params))
			}
			last = position
		}
		spilled[i] = pieces
	}
	return spilled
}

func (c *compiler) spillsInto(v debuginfo.Variable, spills []flow.Spill) (pieces debuginfo.Location) {
	home, ok := c.homeOf(v)
	if !ok {
		return nil
	}
	for _, s := range spills {
		offset := s.Offset - home.Add
		if s.Base == home.Base && offset >= 0 && offset+s.Size <= v.Type.Size {
			pieces = append(pieces, debuginfo.Piece{Offset: offset, Size: s.Size, At: debuginfo.Register(s.Register)})
		}
	}
	sorting.Sort(pieces, func(a, b debuginfo.Piece) int { return cmp.Compare(a.Offset, b.Offset) })
	return pieces
}

// undisplaced counts the leading parameters for which byRule can stand.
// A word that is found in its place vouches for all before it.
func (c *compiler) undisplaced(byRule, spilled []debuginfo.Location) int {
	count := len(byRule)
	if !c.llvmMayDisplace() {
		return count
	}
	opening := c.opening()
	isFinal, stackFollows := true, false
	for i, v := range slices.Backward(c.scope.Params) {
		word, ok := lastWord(byRule[i])
		if !ok {
			continue
		}
		onStack := word.At.Base == c.arch.SP
		if onStack && !wantsRegister(v.Type, word) { // it stays there whatever becomes of the registers
			stackFollows = true
			continue
		}
		isFinal = isFinal && (!onStack || !stackFollows)
		if c.isFoundAt(v, word, spilled[i], opening) || isFinal && c.isRead(word) {
			break
		}
		count, isFinal = i, false
	}
	return count
}

// wantsRegister reports whether a word is on the stack only because the general registers have run out.
func wantsRegister(t *debuginfo.Type, word debuginfo.Piece) bool {
	isAddress := len(word.At.Loads) > 0
	return isAddress || t.Kind != debuginfo.Float && (word.Size <= eightbyte || isNumber(t) && t.Size <= eightbyte)
}

// lastWord returns the last piece that is passed in a general register or on the stack.
func lastWord(at debuginfo.Location) (debuginfo.Piece, bool) {
	for _, p := range slices.Backward(at) {
		if isPresent(p) {
			return p, true
		}
	}
	return debuginfo.Piece{}, false
}

// isFoundAt reports whether DWARF or the code has that word of a parameter where the convention puts it.
func (c *compiler) isFoundAt(v debuginfo.Variable, word debuginfo.Piece, spilled debuginfo.Location, opening flow.Opening) bool {
	if word.At.Base == c.arch.SP {
		home, ok := c.homeOf(v)
		base, isKnown := opening.Bases[home.Base]
		return ok && isKnown && len(word.At.Loads) == 0 && base+home.Add+word.Offset == word.At.Add
	}
	known := spilled
	if known == nil && c.holdsAtEntry(&v) {
		known = v.Location
	}
	return slices.ContainsFunc(known, func(p debuginfo.Piece) bool {
		return isPresent(p) && p.At.Base == word.At.Base && p.Offset >= word.Offset && p.Offset < word.Offset+word.Size
	})
}

// isRead reports whether the code reads a word. It would not read the final one if any had been dropped.
func (c *compiler) isRead(word debuginfo.Piece) bool {
	switch {
	case c.where.Code == nil:
		return false
	case word.At.Base != c.arch.SP:
		return c.where.Code.UsesArgument(c.where.Func, word.At.Base)
	case len(word.At.Loads) > 0:
		return c.where.Code.UsesStackArgument(c.where.Func, word.At.Loads[0])
	}
	return c.where.Code.UsesStackArgument(c.where.Func, word.At.Add)
}
