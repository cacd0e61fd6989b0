package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/sorting"
	"github.com/uprobe/uprobe/internal/text/suggest"
)

func (u *unit) lineReader() *dwarf.LineReader {
	u = u.inProgram()
	f := u.file
	// A decoder parses the abbreviations of all that it is given, so this one gets only the unit.
	if u.withLines == nil {
		u.withLines = f.decoder(f.section("info")[u.start:u.end], f.section("line"))
	}
	root := *u.root().Entry
	root.Offset -= u.start
	return must(u.withLines.LineReader(&root))
}

// rows visits the line table of the code that the linker kept. view counts the earlier rows at the same address.
func (d *Data) rows(lines *dwarf.LineReader, visit func(row *dwarf.LineEntry, view uint64)) {
	var row dwarf.LineEntry
	var previous, view uint64
	for first, kept := true, false; lines != nil; first = row.EndSequence {
		if err := lines.Next(&row); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			panic(failure{err})
		}
		view++
		if first || row.Address != previous {
			view, previous = 0, row.Address
		}
		if first {
			kept = d.isCode(row.Address)
		}
		if kept && !row.EndSequence && row.File != nil {
			visit(&row, view)
		}
	}
}

// Line returns where a source line starts in each function and inlined copy that has code for it.
// file may be any whole trailing part of the path that the compiler saw.
func (d *Data) Line(file string, line int) (addresses []elfsym.Address, err error) {
	file = path.Clean(file)
	named := func(f *dwarf.LineFile) bool {
		return f != nil && strings.HasSuffix(f.Name, path.Base(file)) && strings.HasSuffix("/"+path.Clean(f.Name), "/"+strings.TrimPrefix(file, "/"))
	}
	err = d.ask(func() error {
		known, next, others := false, 0, map[string]bool{}
		for _, u := range d.main.units {
			lines := u.lineReader()
			if lines == nil || u.root().Tag == dwarf.TagPartialUnit || u.root().Tag == dwarf.TagTypeUnit {
				continue
			}
			if !slices.ContainsFunc(lines.Files(), named) {
				for _, f := range lines.Files() {
					if f != nil {
						others[path.Base(f.Name)] = true
					}
				}
				continue
			}
			known = true
			var rows []dwarf.LineEntry
			d.rows(lines, func(row *dwarf.LineEntry, _ uint64) {
				switch {
				case !row.IsStmt:
				case row.Line == line && named(row.File):
					rows = append(rows, *row)
				case row.Line > line && (next == 0 || row.Line < next) && named(row.File):
					next = row.Line
				}
			})
			if len(rows) == 0 {
				continue
			}
			// Without the entries, the copies of an inlined line cannot be told apart.
			if err := d.whole(u).splitError; err != nil {
				addresses = nil
				return err
			}
			addresses = append(addresses, d.lineStarts(d.whole(u), rows)...)
		}
		switch {
		case len(addresses) > 0:
			return nil
		case !known:
			return fmt.Errorf("%s has no code from a source file %s%s", d.program.Path(), file, suggest.Hint(suggest.Nearest(path.Base(file), maps.Keys(others))))
		case next == 0:
			return fmt.Errorf("%s has no code at or after line %d", file, line)
		}
		return fmt.Errorf("%s has no code for line %d; the next line with code is %d", file, line, next)
	})
	slices.Sort(addresses)
	return slices.Compact(addresses), err
}

// lineStarts picks from the rows of one line those that are reached once each time it runs.
func (d *Data) lineStarts(u *unit, rows []dwarf.LineEntry) (addresses []elfsym.Address) {
	sorting.Stable(rows, func(a, b dwarf.LineEntry) int { return cmp.Compare(a.Address, b.Address) })
	// When gcc optimises it marks each statement once, so a repeat is a copy made by unrolling or threading.
	marksCopies, _ := u.gccOptimisation()
	first := map[uint64]dwarf.LineEntry{}
	for _, row := range rows {
		var owner uint64
		if function, ok := d.functionAt(u, row.Address); ok {
			owner = uint64(function.Offset)
			if blocks := blocksAt(function, row.Address); !marksCopies {
				owner = uint64(blocks[innermostCall(blocks)].Offset)
			}
		} else if symbol, ok := d.program.FunctionAt(elfsym.Address(row.Address)); ok {
			owner = uint64(symbol.Address)
		}
		earlier, seen := first[owner]
		if !seen {
			first[owner] = row
		}
		if !seen || marksCopies && row.Column != 0 && row.Column == earlier.Column {
			addresses = append(addresses, elfsym.Address(d.pastRestart(u, row.Address)))
		}
	}
	return addresses
}

// progress says how far execution at pc has got through its function.
type progress struct {
	inPrologue bool
	line       int64
	// lineBegun is whether some of the line's code comes before pc.
	lineBegun bool
}

func (d *Data) progressAt(function entry, pc uint64) (p progress) {
	start, _ := function.entryAddress()
	var marked, second uint64
	begins := map[int64]uint64{}
	for _, row := range d.statementsIn(function) {
		if row.endsPrologue {
			marked = cmp.Or(marked, row.address)
		}
		if row.address > start {
			second = cmp.Or(second, row.address)
		}
		if start <= row.address && row.address <= pc {
			p.line = row.position[0]
			begins[p.line] = cmp.Or(begins[p.line], row.address)
		}
	}
	p.inPrologue, p.lineBegun = start <= pc && pc < cmp.Or(marked, second), begins[p.line] < pc
	return p
}
