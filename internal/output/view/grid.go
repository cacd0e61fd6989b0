package view

import (
	"io"
	"slices"
	"unicode/utf8"

	"github.com/uprobe/uprobe/internal/text/table"
)

const (
	columnGap = 2
	// narrowestName is as far as a column of names is cut.
	narrowestName = 12
)

// grid is a table whose cells are filled in, and whose columns can still give way to a narrow terminal.
type grid struct {
	titles []table.Column
	lines  [][]string
}

func (g *grid) write(w io.Writer) error { return table.Write(w, g.titles, g.lines) }

// find returns the first column with a title, or -1.
func (g *grid) find(title string) int {
	return slices.IndexFunc(g.titles, func(column table.Column) bool { return column.Title == title })
}

func (g *grid) drop(column int) {
	g.titles = slices.Delete(g.titles, column, column+1)
	for i, line := range g.lines {
		g.lines[i] = slices.Delete(line, column, column+1)
	}
}

// isConstant reports a column whose cells are all the same.
func (g *grid) isConstant(column int) bool {
	return !slices.ContainsFunc(g.lines, func(line []string) bool { return line[column] != g.lines[0][column] })
}

func (g *grid) widths() []int {
	widths := make([]int, len(g.titles))
	for i, column := range g.titles {
		widths[i] = utf8.RuneCountInString(column.Title)
		for _, line := range g.lines {
			widths[i] = max(widths[i], utf8.RuneCountInString(line[i]))
		}
	}
	return widths
}

func (g *grid) width() int {
	total := -columnGap
	for _, width := range g.widths() {
		total += width + columnGap
	}
	return total
}

// squeeze shares a width among the columns of names, taking from the widest. It cuts the cells in their middles,
// as names tend to differ at one end. Unless cutsLast, the last column is left whole: it can wrap without moving another.
func (g *grid) squeeze(width int, cutsLast bool) {
	widths := g.widths()
	excess := g.width() - width
	for ; excess > 0; excess-- {
		widest := -1
		for i, column := range g.titles {
			if !column.Right && widths[i] > narrowestName && (widest < 0 || widths[i] > widths[widest]) {
				widest = i
			}
		}
		if widest < 0 {
			break
		}
		widths[widest]--
	}
	if !cutsLast || excess > 0 { // the screen would cut it a second time
		widths = widths[:len(widths)-1]
	}
	for _, line := range g.lines {
		for i := range widths {
			line[i] = cutMiddle(line[i], widths[i])
		}
	}
}

func cutMiddle(cell string, width int) string {
	runes := []rune(cell)
	if len(runes) <= width {
		return cell
	}
	head := width / 2
	tail := width - head - 1
	return string(runes[:head]) + "…" + string(runes[len(runes)-tail:])
}
