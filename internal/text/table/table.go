// Package table prints the aligned tables of every verb in one style.
package table

import (
	"bytes"
	"io"

	"github.com/uprobe/uprobe/internal/text"
)

// Column is a heading and how the cells under it align.
type Column struct {
	Title string
	Right bool
}

// Left returns a column of text.
func Left(title string) Column { return Column{Title: title} }

// Right returns a column of numbers.
func Right(title string) Column { return Column{Title: title, Right: true} }

// Write prints rows under their headings. Cells are escaped for a terminal and never cut or wrapped.
func Write(w io.Writer, columns []Column, rows [][]string) error {
	escaped := make([][]string, len(rows))
	for i, row := range rows {
		for _, cell := range row {
			escaped[i] = append(escaped[i], text.Escape(cell))
		}
	}
	var padded bytes.Buffer
	if err := pad(&padded, columns, escaped); err != nil {
		return err
	}
	// Trailing blanks would wrap short rows on a narrow terminal.
	trimmed := make([]byte, 0, padded.Len())
	for line := range bytes.Lines(padded.Bytes()) {
		trimmed = append(append(trimmed, bytes.TrimRight(line, " \n")...), '\n')
	}
	_, err := w.Write(trimmed)
	return err
}
