package export

import (
	"bytes"
	"strings"

	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/text"
)

// csvRow builds one row after another, and quotes their cells so that a spreadsheet shows what they say.
type csvRow struct {
	cells [][]byte
	// note gathers the remarks for the column of that name.
	note          []byte
	line, scratch []byte
}

// end returns the row as a line, which lasts until the next, and empties the cells.
func (r *csvRow) end() []byte {
	r.setText(colNote, r.note)
	r.note = r.note[:0]
	line := r.line[:0]
	for i, cell := range r.cells {
		line = append(append(line, cell...), ',')
		r.cells[i] = cell[:0]
	}
	line[len(line)-1] = '\n'
	r.line = line
	return line
}

// setText takes text that is already escaped.
func (r *csvRow) setText(column int, escaped []byte) {
	if len(escaped) > 0 {
		r.cells[column] = appendTextCell(r.cells[column], escaped)
	}
}

func (r *csvRow) setString(column int, raw string) {
	r.scratch = text.AppendEscaped(r.scratch[:0], raw)
	r.setText(column, r.scratch)
}

func (r *csvRow) setInt(column int, n int64) { r.cells[column] = appendInt(r.cells[column], n) }

func (r *csvRow) addNote(subject, note string) {
	if note == "" {
		return
	}
	if len(r.note) > 0 {
		r.note = append(r.note, ", "...)
	}
	if subject != "" {
		r.note = append(text.AppendEscaped(r.note, subject), ": "...)
	}
	r.note = text.AppendEscaped(r.note, note)
}

func (r *csvRow) setValue(column int, v *value.Value, slots *value.Slots) {
	r.scratch = v.AppendCell(r.scratch[:0], slots)
	switch {
	case isExactNumber(r.scratch):
		r.cells[column] = append(r.cells[column], r.scratch...)
	case isWholeString(r.scratch):
		r.setText(column, unquote(r.scratch))
	default:
		r.setText(column, r.scratch)
	}
}

// unquote takes the quotes off a string, in place. Its other escapes stay.
func unquote(quoted []byte) []byte {
	inner, plain := quoted[1:len(quoted)-1], quoted[:0]
	for i := 0; i < len(inner); i++ {
		if inner[i] == '\\' && i+1 < len(inner) {
			i++
			if inner[i] != '"' {
				plain = append(plain, '\\')
			}
		}
		plain = append(plain, inner[i])
	}
	return plain
}

// formulaStarts are the characters that make a spreadsheet evaluate a cell.
const formulaStarts = "=+-@"

// appendTextCell quotes text that has no control characters, such that a spreadsheet keeps it as text.
func appendTextCell(dst, cell []byte) []byte {
	dst = append(dst, '"')
	if !staysText(cell) {
		dst = append(dst, '\'')
	}
	for i, c := range cell {
		switch {
		case c == '"':
			dst = append(dst, `""`...)
		case c == ';' && startsFormula(cell[i+1:]):
			// Where the decimal sign is a comma, Excel splits at semicolons, even within these quotes.
			dst = append(dst, `\x3b`...)
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}

func startsFormula(b []byte) bool {
	b = bytes.TrimLeft(b, ` "`)
	return len(b) > 0 && strings.IndexByte(formulaStarts, b[0]) >= 0
}

// staysText reports a cell that no spreadsheet takes for a formula, a number, a date or a truth value.
func staysText(cell []byte) bool {
	const lowerCaseBit = 0x20
	const months = "jan feb mar apr may jun jul aug sep oct nov dec"
	first := cell[0] | lowerCaseBit
	switch {
	case bytes.HasPrefix(cell, []byte("0x")), strings.IndexByte(`/_{[<"`, cell[0]) >= 0:
		return true
	case first < 'a' || first > 'z':
		return false
	case bytes.EqualFold(cell, []byte("true")), bytes.EqualFold(cell, []byte("false")):
		return false
	case len(cell) > 3 && '0' <= cell[len(cell)-1] && cell[len(cell)-1] <= '9':
		for i := 0; i < len(months); i += 4 {
			if bytes.EqualFold(cell[:3], []byte(months[i:i+3])) {
				return false
			}
		}
	}
	return true
}
