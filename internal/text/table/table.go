// Package table prints the aligned tables of every verb in one style.
package table

import (
	"bytes"
	"io"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/renderer"
	"github.com/olekukonko/tablewriter/tw"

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
	titles, aligns := make([]string, len(columns)), make(tw.Alignment, len(columns))
	for i, column := range columns {
		titles[i], aligns[i] = column.Title, tw.AlignLeft
		if column.Right {
			aligns[i] = tw.AlignRight
		}
	}
	var padded bytes.Buffer
	t := tablewriter.NewTable(&padded,
		tablewriter.WithRenderer(renderer.NewBlueprint(tw.Rendition{
			Borders:  tw.BorderNone,
			Symbols:  tw.NewSymbols(tw.StyleNone),
			Settings: tw.Settings{Separators: tw.SeparatorsNone, Lines: tw.LinesNone},
		})),
		tablewriter.WithPadding(tw.Padding{Right: "  ", Overwrite: true}),
		tablewriter.WithHeaderAutoFormat(tw.Off),
		tablewriter.WithHeaderAutoWrap(tw.WrapNone),
		tablewriter.WithRowAutoWrap(tw.WrapNone),
		tablewriter.WithTrimSpace(tw.Off),
		tablewriter.WithAlignment(aligns),
	)
	t.Header(titles)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = text.Escape(cell)
		}
		if err := t.Append(cells); err != nil {
			return err
		}
	}
	if err := t.Render(); err != nil {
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
