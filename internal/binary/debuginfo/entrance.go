package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"slices"
	"sort"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/sorting"
)

// entrance is a place where control enters an inlined copy.
type entrance struct {
	address, view uint64
}

// entrances finds where an inlined copy is entered. Its own entry says that only in part, so the line table helps.
func (d *Data) entrances(e entry) []entrance {
	address, ok := e.entryAddress()
	if !ok {
		return nil
	}
	stated := entrance{address, lastView}
	if view, ok := e.number(attrGNUEntryView); ok {
		stated.view = uint64(view)
	}
	if optimised, _ := e.unit.gccOptimisation(); optimised {
		return append([]entrance{stated}, d.repeatedMarks(e, address)...)
	}
	if e.AttrField(dwarf.AttrEntrypc) == nil {
		stated.address = d.pastRestart(e.unit, d.firstStatement(e, 0))
	}
	return []entrance{stated}
}

// pastRestart steps over the instructions that fill Go's scratch register on arm64. The runtime
// starts such a sequence again if it preempts a goroutine inside it, which would be a second hit.
func (d *Data) pastRestart(u *unit, address uint64) uint64 {
	const mask, immediateToX27, longest = 0x1c00001f, 0x1000001b, 4
	var code [4]byte
	for i := 0; i < longest && d.arch.Name == "arm64" && u.language() == Go; i++ {
		if _, err := d.program.ReadAt(code[:], elfsym.Address(address)); err != nil || d.decode(code[:])&mask != immediateToX27 {
			break
		}
		address += uint64(len(code))
	}
	return address
}

// entryAddress is where a function or inlined copy says it starts, which need not be its lowest address.
func (e entry) entryAddress() (uint64, bool) {
	if address, ok := e.Val(dwarf.AttrEntrypc).(uint64); ok {
		return address, true
	}
	ranges := e.ranges()
	if len(ranges) == 0 {
		return 0, false
	}
	offset, _ := e.Val(dwarf.AttrEntrypc).(int64)
	return ranges[0][0] + uint64(offset), true
}

// declaredAt returns the line and column of e's declaration.
func (e entry) declaredAt() [2]int64 {
	line, _ := e.with(dwarf.AttrDeclLine).number(dwarf.AttrDeclLine)
	column, _ := e.with(dwarf.AttrDeclColumn).number(dwarf.AttrDeclColumn)
	return [2]int64{line, column}
}

// inlinedIn returns the copies inside e, and with deep those inside them too.
func inlinedIn(e entry, deep bool) (copies []entry) {
	e.walk(func(inner entry, _ int) bool {
		if inner.Tag == dwarf.TagInlinedSubroutine {
			copies = append(copies, inner)
		}
		return deep || inner.Tag == dwarf.TagLexDwarfBlock
	})
	return copies
}

// repeatedMarks finds the other entrances of a copy whose start gcc duplicated to save a jump.
// It marks each with a statement at the function's name, but gives the address of only one.
func (d *Data) repeatedMarks(e entry, stated uint64) (others []entrance) {
	declared := e.declaredAt()
	for _, row := range d.statementsIn(e) {
		if row.position == declared && declared[1] != 0 && row.address != stated {
			others = append(others, row.entrance)
		}
	}
	if others != nil && slices.ContainsFunc(inlinedIn(e, true), func(inner entry) bool { return inner.declaredAt() == declared }) {
		return nil // the marks may be the inner copy's
	}
	return others
}

// firstStatement finds the start of a copy that LLVM or Go scattered. Its lowest address may be its end, moved to the top of a loop.
func (d *Data) firstStatement(e entry, depth int) uint64 {
	first, _ := e.entryAddress()
	if len(e.ranges()) < 2 || depth > 16 {
		return first
	}
	declared, earliest := e.declaredAt()[0], int64(1<<62)
	var nested [][2]uint64
	var call entry
	for _, inner := range inlinedIn(e, false) {
		ranges := inner.ranges()
		if line, _ := inner.number(dwarf.AttrCallLine); len(ranges) > 0 && declared <= line && line < earliest {
			earliest, call = line, inner
		}
		nested = append(nested, ranges...)
	}
	for _, row := range d.statementsIn(e) {
		line := row.position[0]
		if declared <= line && line < earliest && !slices.ContainsFunc(nested, func(r [2]uint64) bool { return r[0] <= row.address && row.address < r[1] }) {
			earliest, first, call = line, row.address, entry{}
		}
	}
	if call.Entry != nil {
		return d.firstStatement(call, depth+1)
	}
	return first
}

// statement is a row of the line table that begins one.
type statement struct {
	entrance
	// position is its line and column.
	position     [2]int64
	endsPrologue bool
}

func (d *Data) statementsIn(e entry) (found []statement) {
	u := e.unit
	if u.statements == nil {
		all := []statement{}
		sparse := u.language() == Go // it leaves many statements of inlined code unmarked
		d.rows(u.lineReader(), func(row *dwarf.LineEntry, view uint64) {
			if row.IsStmt || sparse {
				all = append(all, statement{entrance{row.Address, view}, [2]int64{int64(row.Line), int64(row.Column)}, row.PrologueEnd})
			}
		})
		sorting.Stable(all, func(a, b statement) int { return cmp.Compare(a.address, b.address) })
		u.statements = all
	}
	for _, r := range e.ranges() {
		i := sort.Search(len(u.statements), func(i int) bool { return u.statements[i].address >= r[0] })
		for ; i < len(u.statements) && u.statements[i].address < r[1]; i++ {
			found = append(found, u.statements[i])
		}
	}
	return found
}
