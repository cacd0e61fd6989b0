package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"errors"
	"io"
	"slices"
	"sort"

	"github.com/uprobe/uprobe/elfsym"
)

// keptLineRows bounds the line tables that a [Locator] keeps decoded, at about 6 MB.
const keptLineRows = 250_000

// Position is a place in the source. What the DWARF does not say is left empty.
type Position struct {
	Function, File string
	Line           int
}

// Locator finds the source positions of many addresses. Its methods may be called concurrently.
type Locator struct {
	data   *Data
	tables map[*unit]*lineTable
	rows   int
}

// lineTable is the line table of one unit, in order of address.
type lineTable struct {
	files []*dwarf.LineFile
	rows  []lineRow
}

type lineRow struct {
	address    uint64
	file       *dwarf.LineFile
	size, line uint32
}

// NewLocator returns a locator that has decoded nothing yet.
func (d *Data) NewLocator() *Locator { return &Locator{data: d, tables: map[*unit]*lineTable{}} }

// Positions returns the position of the instruction at an address, and then that of each call through which it was
// inlined. The last is in the function that holds the code. There are none if the DWARF does not cover the address.
func (l *Locator) Positions(at elfsym.Address) ([]Position, error) {
	var positions []Position
	err := l.data.ask(func() error {
		positions = l.positions(uint64(at))
		return nil
	})
	return positions, err
}

func (l *Locator) positions(pc uint64) (positions []Position) {
	u, ok := l.data.unitAt(pc)
	if !ok || u.splitError != nil { // the line may be that of an inlined function, which could not be named
		return nil
	}
	table := l.table(u)
	here := table.positionAt(pc)
	function, ok := l.data.functionAt(u, pc)
	if !ok {
		return []Position{here}
	}
	calls := slices.DeleteFunc(blocksAt(function, pc), func(e entry) bool { return e.Tag == dwarf.TagLexDwarfBlock })
	for i, call := range slices.Backward(calls) {
		if i > 0 && call.continues(calls[i-1]) {
			continue
		}
		here.Function = call.spellings()[0]
		positions = append(positions, here)
		here = table.callSite(call)
	}
	return positions
}

func (l *Locator) table(u *unit) *lineTable {
	table, ok := l.tables[u]
	if ok {
		return table
	}
	table = l.data.readLineTable(u)
	if l.rows+len(table.rows) > keptLineRows {
		clear(l.tables)
		l.rows = 0
	}
	l.tables[u] = table
	l.rows += len(table.rows)
	return table
}

func (d *Data) readLineTable(u *unit) *lineTable {
	table := &lineTable{}
	lines := u.lineReader()
	if lines == nil {
		return table
	}
	var row dwarf.LineEntry
	kept := false
	for previous := (dwarf.LineEntry{EndSequence: true}); ; previous = row {
		err := lines.Next(&row)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			panic(failure{err})
		}
		if previous.EndSequence {
			kept = d.isCode(row.Address)
		} else if kept && previous.Address < row.Address {
			table.rows = append(table.rows, lineRow{
				address: previous.Address, size: uint32(row.Address - previous.Address),
				file: previous.File, line: uint32(previous.Line),
			})
		}
	}
	table.files = lines.Files()
	slices.SortStableFunc(table.rows, func(a, b lineRow) int { return cmp.Compare(a.address, b.address) })
	return table
}

func (t *lineTable) positionAt(pc uint64) Position {
	i := sort.Search(len(t.rows), func(i int) bool { return t.rows[i].address > pc })
	if i == 0 {
		return Position{}
	}
	row := t.rows[i-1]
	if pc-row.address >= uint64(row.size) || row.file == nil {
		return Position{}
	}
	return Position{File: row.file.Name, Line: int(row.line)}
}

// callSite returns where an inlined copy was called from.
func (t *lineTable) callSite(call entry) Position {
	file, ok := call.number(dwarf.AttrCallFile)
	if !ok || file < 0 || file >= int64(len(t.files)) || t.files[file] == nil {
		return Position{}
	}
	line, _ := call.number(dwarf.AttrCallLine)
	return Position{File: t.files[file].Name, Line: int(line)}
}
