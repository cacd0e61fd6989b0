package compile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
)

func (c *compiler) loadScope() {
	if c.where.Debug != nil {
		c.scope, c.scopeErr = c.where.Debug.Scope(c.where.Address, c.where.Inline)
	}
	c.goAssembly = c.isAssembly(c.scope)
	if c.goAssembly { // Go's DWARF has an entry for it, but with no parameters or results
		c.scope = nil
	}
	if c.scope != nil && c.isGo && c.scope.AtEntry {
		c.addDictionary()
	}
}

func (c *compiler) noteScopeError() {
	if c.scopeErr != nil {
		c.note("Values are not shown by name: %v.", c.scopeErr)
	}
}

// parameters returns what is shown unasked, and makes it known by name.
func (c *compiler) parameters() []namedObject {
	if p := c.prototype(); p != nil {
		c.named = c.prototypeParameters(p)
		return slices.Clone(c.named)
	}
	if c.where.USDT != nil {
		c.named = c.usdtOperands()
		if len(c.request.args) > 0 || len(c.request.onArgs) > 0 {
			shown := slices.Clone(c.named)
			c.named = append(c.named, c.scopeParameters()...)
			return shown
		}
	} else {
		c.named = c.scopeParameters()
		c.noteScopeError()
	}
	return slices.Clone(c.named)
}

func (c *compiler) scopeParameters() (named []namedObject) {
	c.loadScope()
	if c.scope == nil {
		return nil
	}
	params := c.scope.Params
	if c.scope.AtEntry {
		params = append(c.atEntry(), c.captured()...)
	}
	for i, v := range params {
		n := c.fromVariable(v)
		taken := slices.ContainsFunc(named, func(other namedObject) bool { return other.name == n.name })
		switch {
		case n.name == goDictionary:
			continue
		case n.name == "" || n.name == "_" || n.name[0] == '~' || taken:
			n.name = fmt.Sprint("_", i+1)
		}
		n.receiver = c.isGo && len(named) == 0 && strings.Contains(c.where.Name, ".(*") && !isClosure(c.where.Name)
		named = append(named, n)
	}
	return named
}

func isMissing(p debuginfo.Piece) bool { return p.Missing != "" }
func isPresent(p debuginfo.Piece) bool { return p.Missing == "" }

func typesOf(variables []debuginfo.Variable) (types []*debuginfo.Type) {
	for _, v := range variables {
		types = append(types, v.Type)
	}
	return types
}

// atEntry locates the parameters at a function's first instruction. The calling convention is the better
// witness there, as DWARF often describes only later homes, but an optimiser may depart from it.
func (c *compiler) atEntry() []debuginfo.Variable {
	params := slices.Clone(c.scope.Params)
	byRule, _ := c.assignLocations(typesOf(params), typesOf(c.scope.Results))
	certain, likely := c.followsConvention(byRule)
	shadowed := c.hasShadowSpace(byRule)
	byCode := c.spilledParameters()
	clear(byRule[c.undisplaced(byRule, byCode):])
	for i := range params {
		v := &params[i]
		if shadowed {
			v.Location = debuginfo.Nowhere(unknownConvention)
			continue
		}
		if !c.holdsAtEntry(v) {
			v.Location = debuginfo.Nowhere(debuginfo.BeforePrologue)
		}
		described := len(v.Location) > 0 && !slices.ContainsFunc(v.Location, isMissing)
		passed := !v.Dropped || c.byGCC() // LLVM's callers leave out what the function does not use
		if c.isGo {
			v.Location = c.goParameter(v, byRule[i])
		} else if byRule[i] != nil && passed && (certain || likely && !described) {
			v.Location = c.passedPieces(v, byRule[i])
		} else if byCode[i] != nil {
			v.Location = byCode[i]
		}
		if certain && c.scope.OptimisedByLLVM {
			v.Location = c.withUsedRegisters(v.Location, byRule[i])
		}
	}
	return params
}

// withUsedRegisters restores the registers of a parameter that the code reads. LLVM loses track of a small struct
// that it takes apart with shifts, and then describes it as it does one that is unused.
func (c *compiler) withUsedRegisters(at, byRule debuginfo.Location) debuginfo.Location {
	if c.where.Code == nil || !slices.ContainsFunc(at, isMissing) {
		return at
	}
	restored, isBetter := slices.Clone(byRule), false
	for i, rule := range byRule {
		have, _ := object{at: at, offset: rule.Offset}.piece()
		inRegister := rule.Missing == "" && len(rule.At.Loads) == 0 && rule.At.Base != c.arch.SP
		switch {
		case have.Missing != debuginfo.OptimisedOut:
		case inRegister && c.where.Code.UsesArgument(c.where.Func, rule.At.Base):
			isBetter = true
		default:
			restored[i] = debuginfo.Piece{Offset: rule.Offset, Size: rule.Size, Missing: debuginfo.OptimisedOut}
		}
	}
	if !isBetter {
		return at
	}
	return restored
}

// passedPieces withdraws the registers of a value that LLVM describes only in part: its callers do not fill the
// unused ones.
func (c *compiler) passedPieces(v *debuginfo.Variable, byRule debuginfo.Location) debuginfo.Location {
	if !c.scope.OptimisedByLLVM || !slices.ContainsFunc(v.Location, isPresent) {
		return byRule
	}
	passed := slices.Clone(byRule)
	for i, rule := range byRule {
		if !rule.InMemory && !slices.ContainsFunc(v.Location, func(p debuginfo.Piece) bool {
			return p.Missing != debuginfo.OptimisedOut && p.Offset < rule.Offset+rule.Size && rule.Offset < p.Offset+p.Size
		}) {
			passed[i] = debuginfo.Piece{Offset: rule.Offset, Size: rule.Size, Missing: debuginfo.OptimisedOut}
		}
	}
	return passed
}

func (c *compiler) lacksPieces(v *debuginfo.Variable, byRule debuginfo.Location) bool {
	return slices.ContainsFunc(c.passedPieces(v, byRule), func(p debuginfo.Piece) bool {
		return p.Missing == debuginfo.OptimisedOut
	})
}

// hasShadowSpace recognises ms_abi, which gcc does not record, by a register argument whose home is in the caller's
// frame.
func (c *compiler) hasShadowSpace(byRule []debuginfo.Location) bool {
	if c.arch.Name != "amd64" || !c.byGCC() || c.where.Func.Suffix != "" {
		return false
	}
	for i, v := range c.scope.Params {
		home, _ := object{at: v.Location}.piece()
		onStack := home.InMemory && home.At.Base == c.arch.SP && len(home.At.Loads) == 0
		inCaller := v.Fixed && onStack && home.At.Add >= c.arch.EntryCFA
		if inCaller && len(byRule[i]) > 0 && !byRule[i][0].InMemory {
			return true
		}
	}
	return false
}

func (c *compiler) byGCC() bool { return strings.HasPrefix(c.scope.Producer, "GNU ") }

// followsConvention says how far byRule can be believed. gcc renames a function whose calls it changes, except
// that it uses registers on 32-bit x86. LLVM silently changes those that other files cannot call.
func (c *compiler) followsConvention(byRule []debuginfo.Location) (certain, likely bool) {
	s := c.scope
	if c.where.Func.Suffix != "" || s.OddConvention || s.Language == debuginfo.Other {
		return false, false
	}
	// agrees: every register that DWARF names is the convention's. allStored: every parameter has
	// one home in memory. allPassed: none has been optimised away, wholly or in part.
	agrees, allStored, allPassed := true, true, true
	for i, v := range s.Params {
		if v.Type.Size == 0 {
			continue
		}
		p, _ := object{at: v.Location}.piece()
		rule, _ := object{at: byRule[i]}.piece()
		inRegister := p.Missing == "" && !p.InMemory && p.At.Base != "" && len(p.At.Loads) == 0 && p.At.Add == 0
		if inRegister && byRule[i] != nil && c.holdsAtEntry(&v) {
			agrees = agrees && !rule.InMemory && rule.At.Base == p.At.Base
		}
		allStored = allStored && v.Fixed && (p.InMemory || p.Missing == debuginfo.BeforePrologue)
		allPassed = allPassed && !v.Dropped && (!c.where.Func.Local || !c.lacksPieces(&v, byRule[i]))
	}
	private := c.where.Func.Local || s.Language == debuginfo.Rust
	switch {
	case s.Unoptimised:
		return true, true
	case c.arch.Name == "386" && private:
		return false, allStored && !c.byGCC()
	case c.byGCC():
		return agrees, false
	}
	return !private || allStored && allPassed, agrees && allPassed
}

// holdsAtEntry is false for a location that only the prologue makes true.
func (c *compiler) holdsAtEntry(v *debuginfo.Variable) bool {
	for _, p := range v.Location {
		onStack := p.At.Base == c.arch.SP && (p.InMemory || len(p.At.Loads) > 0)
		displacement := p.At.Add
		if len(p.At.Loads) > 0 {
			displacement = p.At.Loads[0]
		}
		switch {
		case p.Missing != "" || p.At.Base == "" || p.At.Base == c.arch.IP:
		case onStack && displacement < c.arch.EntryCFA:
			return false
		case !v.Fixed || c.isGo:
		case onStack && !c.byGCC(), !onStack && c.scope.Unoptimised:
			return false
		case !onStack && !c.byGCC() && c.arch.Name != "386" && !slices.Contains(c.convention().Args, p.At.Base):
			return false
		}
	}
	return true
}
