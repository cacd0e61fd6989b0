package view

import (
	"bytes"
	"fmt"
	"math"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/text"
)

const (
	// detailedRows get a histogram and their slowest calls, unless Top says how many.
	detailedRows = 5
)

// writeDetails writes what follows the table of the latency view.
func (r *ranking) writeDetails(page *bytes.Buffer, t *tally, rows []rankedRow) {
	detailed := r.firstOf(rows, detailedRows)
	for _, row := range detailed {
		if row.hasDetails() {
			r.writeRowDetails(page, t, row)
		}
	}
	page.WriteByte('\n')
	writeUndetailed(page, detailed, rows)
	fmt.Fprintf(page, "Percentiles are within %.1f%%.\n", 100*aggregate.PercentileError)
	cost, median := r.view.options.ProbeCost, rows[0].durations().Percentile(50)
	switch {
	case rows[0].sums.Counts.Inflated > 0:
		page.WriteString("Probes fired many times inside the inflated calls, whose durations are only upper bounds.\n")
	case cost > 0 && median > 0:
		fmt.Fprintf(page, "The probes add about %s to each call: %s of the first row's median.\n",
			text.Duration(cost), share(cost, median))
	}
}

// firstOf returns so many rows, unless Top says how many.
func (r *ranking) firstOf(rows []rankedRow, most int) []rankedRow {
	if r.view.options.Top > 0 {
		return rows
	}
	return rows[:min(len(rows), most)]
}

func writeUndetailed(page *bytes.Buffer, detailed, rows []rankedRow) {
	if len(detailed) < len(rows) {
		fmt.Fprintf(page, "Histograms are for the first %d rows; --top N shows them for N.\n", len(detailed))
	}
}

// writeRowHeading names a row above its histogram.
func (r *ranking) writeRowHeading(page *bytes.Buffer, t *tally, row rankedRow, remark string) {
	title := r.rowName(row)
	for i, dimension := range r.keyColumns() {
		title += ", " + keyTitle(dimension) + " " + row.cells[i]
	}
	heading := text.AppendEscaped(nil, title+remark)
	if r.byStack() {
		heading = r.appendRowStack(heading, t, row)
	}
	fmt.Fprintf(page, "\n%s\n", heading)
}

func (r *ranking) writeRowDetails(page *bytes.Buffer, t *tally, row rankedRow) {
	var remark string
	if all := row.sums.Counts.All(); all > row.count() && row.count() > 0 {
		remark = fmt.Sprintf(" (the %d of %d calls that were timed)", row.count(), all)
	}
	r.writeRowHeading(page, t, row, remark)
	writeBars(page, row.durations().Bars())
	page.WriteString("  slowest:\n")
	for _, call := range row.sums.Latency.AllSlowest() {
		mark := ""
		if call.AtLeast {
			mark = ">"
		}
		fmt.Fprintf(page, " %7s  %s", mark+text.Duration(call.Duration), call.Description)
	}
}

func share(part, whole time.Duration) string {
	percent := 100 * float64(part) / float64(whole)
	switch {
	case percent >= 100:
		return "nearly all"
	case percent < 1:
		return "under 1%"
	default:
		return fmt.Sprintf("%.0f%%", percent)
	}
}

func writeBars(page *bytes.Buffer, bars []aggregate.Bar) {
	lines := make([]barLine, len(bars))
	for i, bar := range bars {
		low := text.Duration(time.Duration(bar.Low))
		high := text.Duration(time.Duration(min(bar.High, math.MaxInt64)))
		lines[i] = barLine{label: fmt.Sprintf("%6s - %6s", low, high), count: bar.Count}
	}
	writeBarLines(page, lines)
}
