package debuginfo

import (
	"bytes"
	"debug/dwarf"
	"slices"
	"strings"

	"github.com/go-delve/delve/pkg/dwarf/op"

	"github.com/uprobe/uprobe/elfsym"
)

// Footprint is what the compiler recorded of the code that it made of one inlined call, or of one source line.
type Footprint struct {
	// Unoptimised code runs just as its source says.
	Unoptimised bool

	data   *Data
	start  uint64
	ranges [][2]uint64
	// scopes are the blocks around the code, from its function inwards. line is where it is in the last of them.
	scopes []entry
	line   int64
	// inlined is the copy's own entry. A line has none.
	inlined entry
	// shared says that another copy starts at the same instruction.
	shared bool
}

// InlineFootprint returns the footprint of an inlined copy.
func (d *Data) InlineFootprint(inline *Inline) (f *Footprint, err error) {
	err = d.ask(func() error {
		inlined := inline.entry.read()
		f = &Footprint{data: d, start: uint64(inline.Address), ranges: inlined.ranges(), inlined: inlined, shared: inline.shared}
		f.line, _ = inlined.number(dwarf.AttrCallLine)
		f.scopes = scopesAround(inline.host.read(), inlined)
		f.Unoptimised = d.isUnoptimised(f.scopes[0])
		return nil
	})
	return f, err
}

// scopesAround returns a function, then each entry in it down to the parent of inner.
func scopesAround(function, inner entry) []entry {
	path := []entry{function}
	function.walk(func(e entry, depth int) bool {
		if e.Offset <= inner.Offset {
			path = append(path[:depth], e)
		}
		return e.Offset < inner.Offset
	})
	return path[:len(path)-1]
}

// LineFootprint returns the footprint of a line that starts at an address, or nil if no function is described there.
func (d *Data) LineFootprint(at elfsym.Address, line int) (f *Footprint, err error) {
	err = d.ask(func() error {
		u, ok := d.unitAt(uint64(at))
		if !ok {
			return nil
		}
		if u.language() == Assembly {
			f = &Footprint{Unoptimised: true}
			return nil
		}
		function, ok := d.functionAt(u, uint64(at))
		if !ok {
			return nil
		}
		f = &Footprint{data: d, start: uint64(at), scopes: blocksAt(function, uint64(at)), line: int64(line)}
		f.Unoptimised = d.isUnoptimised(function)
		rows := d.statementsIn(f.scopes[innermostCall(f.scopes)])
		for i := 0; i+1 < len(rows); i++ {
			if rows[i].position[0] == f.line {
				f.ranges = append(f.ranges, [2]uint64{rows[i].address, rows[i+1].address})
			}
		}
		return nil
	})
	return f, err
}

// isUnoptimised is true only on evidence. LLVM records no flags, but without optimisation it keeps every variable in the frame.
func (d *Data) isUnoptimised(function entry) bool {
	u := function.unit
	if u.language() == Go {
		_, flags, _ := strings.Cut(u.producer(), ";")
		return slices.Contains(strings.Fields(flags), "-N")
	}
	optimised, isGCC := u.gccOptimisation()
	if optimised || d.optimisedByLLVM(u) {
		return false
	}
	var inFrame, elsewhere bool
	function.walk(func(e entry, _ int) bool {
		code, _ := e.Val(dwarf.AttrLocation).([]byte)
		inFrame = inFrame || len(code) > 0 && op.Opcode(code[0]) == op.DW_OP_fbreg
		// An attribute or a pragma can have one function optimised.
		elsewhere = elsewhere || d.isUnstored(e) && !e.with(dwarf.AttrDeclaration).flag(dwarf.AttrDeclaration)
		return true
	})
	if isGCC {
		return !elsewhere
	}
	return strings.Contains(u.producer(), "clang") && !elsewhere && (inFrame || describesTypes(u))
}

// Holds reports whether the instruction at an address is part of the code.
func (f *Footprint) Holds(at elfsym.Address) bool {
	return slices.ContainsFunc(f.ranges, func(r [2]uint64) bool { return r[0] <= uint64(at) && uint64(at) < r[1] })
}

// Starts returns where the code starts, and then where its first statement comes again, as unrolling leaves it.
// gcc marks each of those as an entrance of its own, so they are not repeated here.
func (f *Footprint) Starts() (starts []elfsym.Address, err error) {
	starts = append(starts, elfsym.Address(f.start))
	err = f.data.ask(func() error {
		u := f.inlined.unit
		if _, isGCC := u.gccOptimisation(); isGCC || f.Unoptimised || u.language() == Go {
			return nil
		}
		rows := f.data.statementsIn(f.inlined)
		first := slices.IndexFunc(rows, func(row statement) bool { return row.address == f.start })
		for i, row := range rows {
			if first >= 0 && i != first && row.position == rows[first].position {
				starts = append(starts, elfsym.Address(row.address))
			}
		}
		return nil
	})
	return starts, err
}

// Evidence is what debug information shows of an optimiser's work on some code.
type Evidence struct {
	// Marked says that gcc marked where the code starts. It does so even if it moves or merges the instructions.
	Marked bool
	// Rewritten says that the code may stand for more passes through its source than one, or for fewer.
	Rewritten bool
	// MayHideLoop says that a loop around the code may have been unrolled, or replaced by its result.
	MayHideLoop bool
}

// Evidence weighs optimised code, given the addresses of the calls in it.
func (f *Footprint) Evidence(calls []elfsym.Address) (e Evidence, err error) {
	err = f.data.ask(func() error {
		u := f.scopes[0].unit
		e.Rewritten = f.shared
		if u.language() == Go {
			return nil // its compiler neither unrolls loops nor replaces them
		}
		e.MayHideLoop = !describesTypes(u) || f.hasVanishedVariable()
		if optimised, _ := u.gccOptimisation(); optimised {
			rows := f.data.statementsIn(f.scopes[0])
			mark := slices.IndexFunc(rows, f.isMark)
			e.Marked = mark >= 0
			e.Rewritten = e.Rewritten || !e.Marked || f.repeatsMark(rows, mark) || f.hasVanishedStatement(rows[:mark+1])
		} else {
			e.Rewritten = e.Rewritten || f.repeatsLine(calls)
		}
		return nil
	})
	return e, err
}

// isMark reports the row with which gcc marks the start. That of an inlined copy is at the function's name.
func (f *Footprint) isMark(row statement) bool {
	if f.inlined.Entry != nil {
		return row.address == f.start && row.position == f.inlined.declaredAt()
	}
	return row.address == f.start && row.position[0] == f.line
}

// repeatsMark reports whether the function's rows have more marks like this one than its source accounts for.
func (f *Footprint) repeatsMark(rows []statement, mark int) bool {
	marks := 0
	for _, row := range rows {
		if row.position == rows[mark].position {
			marks++
		}
	}
	if f.inlined.Entry == nil {
		return marks > 1
	}
	origin, _ := f.inlined.origin()
	for _, other := range inlinedIn(f.scopes[0], true) {
		_, placed := other.entryAddress()
		if otherOrigin, _ := other.origin(); otherOrigin == origin && placed {
			marks--
		}
	}
	return marks != 0
}

// hasVanishedStatement looks through gcc's rows for a statement without any code, which may have been a branch or a loop.
// A function's opening has none either, nor has a statement whose first step is an inlined call.
func (f *Footprint) hasVanishedStatement(rows []statement) bool {
	opens := map[[2]int64]bool{}
	for _, inlined := range inlinedIn(f.scopes[0], true) {
		opens[inlined.declaredAt()] = true
	}
	for i := 1; i+1 < len(rows); i++ {
		if rows[i].address == rows[i+1].address && !opens[rows[i].position] && !opens[rows[i+1].position] {
			return true
		}
	}
	return false
}

// repeatsLine reports whether two of the calls come from one line, as those of an unrolled loop do.
func (f *Footprint) repeatsLine(calls []elfsym.Address) bool {
	rows, seen := f.data.statementsIn(f.scopes[0]), map[int64]bool{}
	for _, call := range calls {
		var latest statement
		for _, row := range rows {
			if latest.address <= row.address && row.address <= uint64(call) {
				latest = row
			}
		}
		if seen[latest.position[0]] {
			return true
		}
		seen[latest.position[0]] = true
	}
	return false
}

// hasVanishedVariable looks for what remains of the counter of a loop that is gone:
// a variable in scope that is somewhere constant or computed, or that is nowhere at all.
func (f *Footprint) hasVanishedVariable() bool {
	reader, line := scopeReader{scope: &Scope{}}, f.line
	for _, scope := range slices.Backward(f.scopes) {
		for _, variable := range reader.variablesOf(scope) {
			if variable.declaredAt()[0] <= line && f.data.hasVanished(variable) {
				return true
			}
		}
		if scope.Tag == dwarf.TagInlinedSubroutine {
			line, _ = scope.number(dwarf.AttrCallLine)
		}
	}
	return false
}

func (d *Data) hasVanished(variable entry) bool {
	// The value that a parameter had on entry is one that has not changed.
	const gnuEntryValue, entryValue = 0xf3, 0xa3
	computed := func(code []byte) bool {
		unchanged := len(code) > 1 && (code[0] == entryValue || code[0] == gnuEntryValue) && len(code) == int(code[1])+3
		return !unchanged && bytes.IndexByte(code, byte(op.DW_OP_stack_value)) >= 0
	}
	holder := variable.with(dwarf.AttrLocation)
	if code, ok := holder.Val(dwarf.AttrLocation).([]byte); ok {
		return len(code) == 0 || computed(code)
	}
	entries, _ := d.list(holder, dwarf.AttrLocation)
	if entries == nil {
		return true
	}
	for item := range entries {
		if computed(item.Instr) {
			return true
		}
	}
	return false
}
