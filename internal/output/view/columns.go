package view

import (
	"io"
	"slices"

	"github.com/uprobe/uprobe/internal/text/table"
)

// columns builds a table a column at a time, so that a title stands beside the code for its cells.
type columns[Row any] struct {
	rows   []Row
	titles []table.Column
	cells  []func(Row) string
}

func newColumns[Row any](rows []Row) *columns[Row] { return &columns[Row]{rows: rows} }

func (c *columns[Row]) add(title table.Column, cell func(Row) string) {
	c.titles = append(c.titles, title)
	c.cells = append(c.cells, cell)
}

func (c *columns[Row]) addCount(title string, count func(Row) uint64) {
	c.add(table.Right(title), func(row Row) string { return number(count(row)) })
}

// addCountIfAny leaves out a column that would be all zeros.
func (c *columns[Row]) addCountIfAny(title string, count func(Row) uint64) {
	if slices.ContainsFunc(c.rows, func(row Row) bool { return count(row) > 0 }) {
		c.addCount(title, count)
	}
}

func (c *columns[Row]) write(w io.Writer) error { return c.grid().write(w) }

// grid fills in the cells.
func (c *columns[Row]) grid() *grid {
	lines := make([][]string, len(c.rows))
	for i, row := range c.rows {
		lines[i] = make([]string, len(c.cells))
		for j, cell := range c.cells {
			lines[i][j] = cell(row)
		}
	}
	return &grid{titles: c.titles, lines: lines}
}
