package debuginfo

import (
	"debug/dwarf"
	"slices"
	"strings"
	"sync"

	"github.com/uprobe/uprobe/elfsym"
)

// Variable is a parameter, result, local or global, and where it is at one instruction.
type Variable struct {
	Name     string
	Type     *Type
	Location Location
	// Fixed marks a location given for the whole function, which compilers mean for after the prologue.
	Fixed bool
	// Home is a Fixed variable's place after the prologue, where at the entry that makes its Location missing.
	Home Location
	// Dropped marks a variable that has no storage anywhere, so that callers need not pass it.
	Dropped bool
	// ClosureOffset is where a Go closure has the variable, or 0 if it is not a captured one.
	ClosureOffset int64
}

// Scope is what the source can name at one instruction.
type Scope struct {
	Language Language
	Producer string
	// AtEntry is set at the first instruction of a function that is not inlined.
	AtEntry bool
	// Unoptimised is set where the compiler says so; few do.
	Unoptimised bool
	// OptimisedByLLVM is set where the output of clang or rustc shows signs of it.
	OptimisedByLLVM bool
	// OddConvention marks a function that is not called in the language's usual way.
	OddConvention bool
	// Pruned says that the convention is odd only in that LLVM dropped unused parameters or results.
	Pruned bool
	// Params and Results are those of the innermost function or inlined copy. Results have no Location.
	Params, Results []Variable
	// Locals are innermost first, and include the variables of the functions that this one is inlined in.
	Locals []Variable
}

// Scope returns the variables at an address, or nil if the DWARF does not describe them.
// With inline they are that copy's as it is entered.
func (d *Data) Scope(at elfsym.Address, inline *Inline) (scope *Scope, err error) {
	err = d.ask(func() error {
		u, ok := d.unitAt(uint64(at))
		if !ok || u.language() == Assembly {
			return nil
		}
		if u.splitError != nil {
			return u.splitError
		}
		if function, ok := d.functionAt(u, uint64(at)); ok {
			scope = d.scopeIn(function, uint64(at), inline)
		}
		return nil
	})
	return scope, err
}

func (d *Data) scopeIn(function entry, pc uint64, inline *Inline) *Scope {
	const normalConvention, noCall = 1, 3
	start, _ := function.entryAddress()
	p := &point{data: d, function: function, pc: pc, view: lastView, atEntry: pc == start}
	blocks := []entry{function}
	switch {
	case inline != nil && inline.entry.file != nil:
		inlined := inline.entry.read()
		blocks = append(slices.DeleteFunc(blocksAt(function, pc), func(e entry) bool { return e.Offset >= inlined.Offset }), inlined)
		p.view = inline.view
	case p.atEntry:
		p.view = 0
	default:
		blocks = blocksAt(function, pc)
	}
	call := innermostCall(blocks)
	optimised, known := function.unit.gccOptimisation()
	convention, _ := function.with(dwarf.AttrCalling).number(dwarf.AttrCalling)
	s := &Scope{
		Language: function.unit.language(), Producer: function.unit.producer(), AtEntry: p.atEntry && call == 0,
		Unoptimised: known && !optimised, OddConvention: convention > normalConvention, OptimisedByLLVM: d.optimisedByLLVM(function.unit),
		Pruned: convention == noCall,
	}
	r := scopeReader{point: p, scope: s, progress: sync.OnceValue(func() progress { return d.progressAt(function, pc) })}
	for i, block := range slices.Backward(blocks) {
		r.addBlock(block, i == call, i >= call)
	}
	for i := range s.Params {
		// A location without a range holds only inside the copy.
		if param := &s.Params[i]; inline != nil && inline.early && param.Fixed {
			param.Location = Nowhere(Uninitialised)
		}
	}
	if t := d.typeOf(blocks[call], 0); t.Kind != Void {
		s.Results = []Variable{{Type: t}}
	}
	if s.Params == nil && s.Results == nil && s.Language != Go && !describesTypes(function.unit) {
		return nil
	}
	return s
}

// describesTypes is false for a unit built with -g1, where every function seems to take and return nothing.
func describesTypes(u *unit) (found bool) {
	if u.typed == nil {
		u.root().walk(func(e entry, _ int) bool {
			found = found || e.Tag == dwarf.TagBaseType || e.Tag == dwarf.TagImportedUnit || e.AttrField(dwarf.AttrType) != nil || e.flag(dwarf.AttrPrototyped)
			return !found
		})
		u.typed = &found
	}
	return *u.typed
}

type scopeReader struct {
	*point
	scope    *Scope
	progress func() progress
}

// addBlock is told whether block is the innermost call, and whether it is that or inside it.
func (r *scopeReader) addBlock(block entry, isCall, inCall bool) {
	s := r.scope
	for _, e := range r.variablesOf(block) {
		v := r.variable(e)
		r.checkStored(&v, e, inCall)
		switch {
		case e.Tag == dwarf.TagVariable || !isCall:
			if v.Name != "" && !e.flag(dwarf.AttrDeclaration) {
				s.Locals = append(s.Locals, v)
			}
		case s.Language != Go || !e.with(dwarf.AttrVarParam).flag(dwarf.AttrVarParam):
			s.Params = append(s.Params, v)
		case !slices.ContainsFunc(s.Results, func(other Variable) bool { return other.Name == v.Name && v.Name != "_" }): // Go repeats some
			s.Results, s.Locals = append(s.Results, Variable{Name: v.Name, Type: v.Type}), append(s.Locals, v)
		}
	}
}

// variablesOf returns a block's variables in the order of the source, with those that only its abstract instance lists.
func (r *scopeReader) variablesOf(block entry) []entry {
	isOther := func(e entry) bool { return e.Tag != dwarf.TagFormalParameter && e.Tag != dwarf.TagVariable }
	own := slices.DeleteFunc(block.children(), isOther)
	origin, ok := block.target(dwarf.AttrAbstractOrigin)
	if !ok || r.scope.Language == Go && block.Tag == dwarf.TagSubprogram { // Go's abstract instances omit unnamed parameters
		return own
	}
	var merged []entry
	for _, abstract := range slices.DeleteFunc(origin.read().children(), isOther) {
		i := slices.IndexFunc(own, func(e entry) bool {
			target, _ := e.origin()
			return target == abstract.reference()
		})
		switch {
		case i >= 0:
			merged = append(merged, own[i])
			own = slices.Delete(own, i, i+1)
		case !abstract.flag(dwarf.AttrArtificial) || abstract.name() == "this": // only some constructors take the others
			merged = append(merged, abstract)
		}
	}
	// gcc lists the members of a parameter pack, and some others, without an origin.
	merged = slices.DeleteFunc(merged, func(e entry) bool {
		_, concrete := e.origin()
		return !concrete && slices.ContainsFunc(own, func(o entry) bool { return o.Tag == e.Tag && o.name() == e.name() })
	})
	return append(merged, own...)
}

func (p *point) variable(e entry) Variable {
	v := Variable{Name: e.name(), Type: p.data.typeOf(e, 0)}
	v.ClosureOffset, _ = e.with(attrGoClosureOffset).number(attrGoClosureOffset)
	if holder := e.with(dwarf.AttrLocation); holder.AttrField(dwarf.AttrLocation) != nil {
		code, listed := p.expression(holder, dwarf.AttrLocation)
		v.Location, v.Fixed, v.Dropped = p.evaluate(holder.unit, code, false), !listed, !listed && len(code) == 0
		if v.Fixed && slices.ContainsFunc(v.Location, func(piece Piece) bool { return piece.Missing == BeforePrologue }) {
			later := *p
			later.atEntry = false
			v.Home = later.evaluate(holder.unit, code, false)
		}
		return v
	}
	v.Dropped = true
	switch constant := e.with(dwarf.AttrConstValue).Val(dwarf.AttrConstValue).(type) {
	case int64:
		v.Location = Held(Operand{Add: constant})
	case []byte:
		v.Location = p.data.literal(constant, 0)
	default:
		v.Location = Nowhere(OptimisedOut)
	}
	return v
}

// checkStored withdraws a location for the whole function where nothing has been put there yet.
// Parameters at the entry are left to the caller, who knows the calling convention.
func (r *scopeReader) checkStored(v *Variable, e entry, inCall bool) {
	isParameter := e.Tag == dwarf.TagFormalParameter
	inFrame := slices.ContainsFunc(v.Location, func(p Piece) bool { return p.InMemory && p.At.Base != r.data.arch.IP && p.At.Base != "" })
	if !v.Fixed || !inFrame || isParameter && r.scope.AtEntry {
		return
	}
	if r.atEntry {
		v.Location = Nowhere(BeforePrologue)
		return
	}
	declared, _ := e.with(dwarf.AttrDeclLine).number(dwarf.AttrDeclLine)
	switch now := r.progress(); {
	case now.inPrologue:
		v.Location = Nowhere(BeforePrologue)
	case !isParameter && inCall && now.line != 0 && (now.line < declared || now.line == declared && !now.lineBegun):
		v.Location = Nowhere(Uninitialised)
	}
}

// Global returns the variable of that name as a probe at an address reads it, or nil.
// One in the address's own unit comes first.
func (d *Data) Global(name string, at elfsym.Address) (global *Variable, err error) {
	err = d.ask(func() error {
		near, _ := d.unitAt(uint64(at))
		if e, ok := d.findNamed(name, near, func(e entry) bool {
			return e.Tag == dwarf.TagVariable && (e.AttrField(dwarf.AttrLocation) != nil || e.AttrField(dwarf.AttrConstValue) != nil)
		}); ok {
			p := point{data: d, pc: uint64(at), view: lastView}
			global = new(p.variable(e))
		}
		return nil
	})
	return global, err
}

// findNamed returns the first entry outside functions that is wanted and has the qualified name, trying near first.
func (d *Data) findNamed(name string, near *unit, wanted func(entry) bool) (found entry, ok bool) {
	key := searchKey(name)
	search := func(u *unit) bool {
		u.root().walk(func(e entry, _ int) bool {
			if !ok && wanted(e) && strings.HasPrefix(e.name(), key) && (e.qualifiedName() == name || u == near && e.name() == name) {
				found, ok = e, true
			}
			return !ok && isNameScope(e.Tag)
		})
		return ok
	}
	if key != "" && (near == nil || !search(near)) {
		_ = slices.ContainsFunc(d.unitsNaming(key), search)
	}
	return found, ok
}
