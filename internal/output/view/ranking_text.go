package view

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/text"
	"github.com/uprobe/uprobe/internal/text/table"
)

// maxTextRows is as many functions as one run can probe. JSON has every row.
const maxTextRows = 20_000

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

// keyText returns the cell for one of the keys.
func (r rankedRow) keyText(dimension int) string {
	if r.sums.Other {
		return otherLabel
	}
	return strings.Split(r.key, cellBreak)[dimension]
}

// writeText writes a table, then what it leaves out, then for latency the details of its first rows.
func (r *ranking) writeText(page *bytes.Buffer, t *tally, p period, headed bool, mostRows int) error {
	if headed {
		start := r.view.progress.Start()
		from, to := time.Duration(p.from-start), time.Duration(p.to-start)
		fmt.Fprintf(page, "%.3fs to %.3fs\n", from.Seconds(), to.Seconds())
	}
	if r.byStack() && r.view.options.Top == 0 {
		mostRows = min(mostRows, shownStacks)
	}
	rows, rest := r.top(t, mostRows)
	if len(rows) == 0 {
		page.WriteString("no events\n")
	} else if err := r.writeTable(page, t, rows, p); err != nil {
		return err
	}
	if len(rest) > 0 {
		fmt.Fprintf(page, "and %s with %s\n", text.Count(len(rest), "more row"), r.eventsIn(rest))
		if r.byStack() && r.view.options.Top == 0 {
			page.WriteString("--top N shows N stacks, and --format html all of them as a flame graph.\n")
		}
	}
	switch {
	case t.losses.UnsizedGaps > 0:
		page.WriteString("LOST an unknown number of events, so these counts are too low\n")
	case t.losses.Events > 0:
		fmt.Fprintf(page, "LOST %s, so these counts are too low\n", text.Count(t.losses.Events, "event"))
	}
	if r.timed && slices.ContainsFunc(rows, func(row rankedRow) bool { return row.count() > 0 }) {
		r.writeDetails(page, t, rows)
	}
	return nil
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

// writeTable puts names last, as they can be of any length.
func (r *ranking) writeTable(page *bytes.Buffer, t *tally, rows []rankedRow, p period) error {
	columns := newColumns(rows)
	columns.addCount("COUNT", rankedRow.count)
	if r.timed {
		addLatencyColumns(columns)
	}
	columns.addCountIfAny("UNTIMED", rankedRow.untimed)
	columns.addCountIfAny("UNFINISHED", rankedRow.unfinished)
	if !r.timed && r.view.options.Interval > 0 && p.length() > 0 {
		columns.add(table.Right("PER SECOND"), func(row rankedRow) string {
			return strconv.FormatFloat(float64(row.count())*float64(time.Second)/float64(p.length()), 'f', 1, 64)
		})
	}
	columns.add(table.Left("FUNCTION"), r.rowName)
	for i := range r.by {
		if r.by[i].By != aggregate.ByStack {
			columns.add(table.Left(text.Escape(keyTitle(&r.by[i]))), func(row rankedRow) string { return row.keyText(i) })
		}
	}
	if r.byStack() {
		var plain bytes.Buffer
		if err := columns.write(&plain); err != nil {
			return err
		}
		r.writeWithStacks(page, plain.Bytes(), t, rows)
		return nil
	}
	return columns.write(page)
}

func addLatencyColumns(columns *columns[rankedRow]) {
	type durations = aggregate.Histogram[time.Duration]
	add := func(title string, figure func(*durations) time.Duration) {
		columns.add(table.Right(title), func(row rankedRow) string {
			if row.count() == 0 {
				return absentLabel
			}
			return text.Duration(figure(row.durations()))
		})
	}
	add("MIN", func(d *durations) time.Duration { return d.Min })
	add("P50", func(d *durations) time.Duration { return d.Percentile(50) })
	add("P90", func(d *durations) time.Duration { return d.Percentile(90) })
	add("P99", func(d *durations) time.Duration { return d.Percentile(99) })
	add("MAX", func(d *durations) time.Duration { return d.Max })
	add("TOTAL", func(d *durations) time.Duration { return d.Sum })
}
