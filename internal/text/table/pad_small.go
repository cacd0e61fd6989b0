//go:build small

package table

import (
	"bytes"
	"fmt"
	"unicode/utf8"
)

// pad lines up the headings and the cells. Without tablewriter, which is large, every character counts as one column.
func pad(padded *bytes.Buffer, columns []Column, rows [][]string) error {
	titles, widths := make([]string, len(columns)), make([]int, len(columns))
	for i, column := range columns {
		titles[i] = column.Title
	}
	rows = append([][]string{titles}, rows...)
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	for _, row := range rows {
		for i, cell := range row {
			format := "%-*s  "
			if columns[i].Right {
				format = "%*s  "
			}
			fmt.Fprintf(padded, format, widths[i], cell)
		}
		padded.WriteByte('\n')
	}
	return nil
}
