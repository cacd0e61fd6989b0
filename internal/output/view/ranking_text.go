package view

import (
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/text"
	"github.com/uprobe/uprobe/internal/text/table"
)

const functionTitle = "FUNCTION"

func number(n uint64) string { return strconv.FormatUint(n, 10) }

func (r *ranking) rowName(row rankedRow) string {
	name := r.label(row.sums.Func)
	switch row.sums.Kind {
	case aggregate.Returns:
		return name + "%return"
	case aggregate.TailJumps:
		return name + " (tail call, return not seen)"
	}
	if r.timed {
		return withInflated(name, &row.sums.Counts)
	}
	return name
}

// keyColumns returns the keys that have a column, by their place among all. A stack goes under its row instead.
func (r *ranking) keyColumns() iter.Seq2[int, *aggregate.Dimension] {
	return func(yield func(int, *aggregate.Dimension) bool) {
		for i := range r.query.Dimensions {
			if dimension := &r.query.Dimensions[i]; dimension.By != aggregate.ByStack && !yield(i, dimension) {
				return
			}
		}
	}
}

// eventsIn words what rows add up to.
func (r *ranking) eventsIn(rows []rankedRow) string {
	var exact, approximate uint64
	for _, row := range rows {
		if r.view.table.Funcs[row.sums.Func].Approximate {
			approximate += row.count() + row.untimed()
		} else {
			exact += row.count() + row.untimed()
		}
	}
	if approximate > 0 {
		return text.Count(exact, "event") + " and " + text.Count(approximate, "approximate hit")
	}
	return text.Count(exact, "event")
}

// newGrid puts names last, as they can be of any length.
func (r *ranking) newGrid(t *tally, rows []rankedRow, p period) *grid {
	columns := newColumns(rows)
	columns.add(table.Right("COUNT"), func(row rankedRow) string { return row.atLeast(number(row.count())) })
	if r.timed {
		addLatencyColumns(columns)
	}
	r.addAmountColumns(columns, t)
	columns.addCountIfAny("UNTIMED", rankedRow.untimed)
	columns.addCountIfAny("UNFINISHED", rankedRow.unfinished)
	if r.timed {
		addRunningColumns(columns)
	}
	if !r.timed && r.view.options.Interval > 0 && p.length() > 0 {
		columns.add(table.Right("PER SECOND"), func(row rankedRow) string {
			rate := float64(row.count()) * float64(time.Second) / float64(p.length())
			return row.atLeast(strconv.FormatFloat(rate, 'f', 1, 64))
		})
	}
	if !r.byStack() {
		columns.add(table.Left(functionTitle), r.rowName)
	}
	for i, dimension := range r.keyColumns() {
		columns.add(table.Left(text.Escape(keyTitle(dimension))), func(row rankedRow) string { return row.cells[i] })
	}
	if r.byStack() { // the function is the first frame, and the others follow it
		columns.add(table.Left(functionTitle), r.rowName)
	}
	return columns.grid()
}

// withCells returns the rows of a table with the cells of their keys, as short as will still tell them apart.
func (r *ranking) withCells(ranked []rankedRow) []rankedRow {
	rows, mark := slices.Clone(ranked), r.doubt().mark
	for i, row := range rows {
		rows[i].mark = mark
		rows[i].cells = strings.Split(row.key, cellBreak)
		if row.sums.Other {
			rows[i].cells = slices.Repeat([]string{otherLabel}, len(r.query.Dimensions))
		}
	}
	for i, dimension := range r.keyColumns() {
		abbreviate := withoutAddress
		if dimension.By == aggregate.ByCaller {
			abbreviate = withoutParameters
		}
		var column []string
		for _, row := range rows {
			column = append(column, row.cells[i])
		}
		shorten := shortener(column, abbreviate)
		for _, row := range rows {
			row.cells[i] = strings.Replace(shorten(row.cells[i]), addressBreak, " at ", 1)
		}
	}
	return rows
}

func withoutAddress(cell string) string {
	name, _, _ := strings.Cut(cell, addressBreak)
	return name
}

func addLatencyColumns(columns *columns[rankedRow]) {
	type durations = aggregate.Histogram[time.Duration]
	add := func(title string, figure func(*durations) time.Duration) {
		columns.add(table.Right(title), func(row rankedRow) string {
			if row.count() == 0 {
				return absentLabel
			}
			shown := text.Duration(figure(row.durations()))
			if title == "TOTAL" || title == "MAX" {
				return row.atLeast(shown)
			}
			return shown
		})
	}
	add("MIN", func(d *durations) time.Duration { return d.Min })
	add("P50", func(d *durations) time.Duration { return d.Percentile(50) })
	add("P90", func(d *durations) time.Duration { return d.Percentile(90) })
	add("P99", func(d *durations) time.Duration { return d.Percentile(99) })
	add("MAX", func(d *durations) time.Duration { return d.Max })
	add("TOTAL", func(d *durations) time.Duration { return d.Sum })
}
