package view

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/text"
)

const (
	// detailedRows get a histogram and their slowest calls, unless Top says how many.
	detailedRows = 5
	barWidth     = 40
	// A longer run of empty bars is shown as one line.
	maxEmptyBars = 2
)

// writeDetails writes what follows the table of the latency view.
func (r *ranking) writeDetails(page *bytes.Buffer, t *tally, rows []rankedRow) {
	detailed := rows
	if r.view.options.Top == 0 {
		detailed = rows[:min(len(rows), detailedRows)]
	}
	for _, row := range detailed {
		if row.count() > 0 {
			r.writeRowDetails(page, t, row)
		}
	}
	page.WriteByte('\n')
	if len(detailed) < len(rows) {
		fmt.Fprintf(page, "Histograms are for the first %d rows; --top N shows them for N.\n", len(detailed))
	}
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

func (r *ranking) writeRowDetails(page *bytes.Buffer, t *tally, row rankedRow) {
	title := r.rowName(row)
	for i := range r.by {
		if r.by[i].By != aggregate.ByStack {
			title += ", " + keyTitle(&r.by[i]) + " " + row.keyText(i)
		}
	}
	if all := row.sums.Counts.All(); all > row.count() {
		title += fmt.Sprintf(" (the %d of %d calls that were timed)", row.count(), all)
	}
	heading := text.AppendEscaped(nil, title)
	if r.byStack() {
		heading = r.appendRowStack(heading, t, row)
	}
	fmt.Fprintf(page, "\n%s\n", heading)
	writeBars(page, row.durations().Bars())
	page.WriteString("  slowest:\n")
	for _, call := range row.sums.Latency.Slowest {
		fmt.Fprintf(page, "  %6s  %s", text.Duration(call.Duration), call.Description)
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

func hasCalls(bar aggregate.Bar) bool { return bar.Count > 0 }

func writeBars(page *bytes.Buffer, bars []aggregate.Bar) {
	var tallest uint64
	for _, bar := range bars {
		tallest = max(tallest, bar.Count)
	}
	for i := 0; i < len(bars); i++ {
		if empty := slices.IndexFunc(bars[i:], hasCalls); empty > maxEmptyBars {
			fmt.Fprintf(page, "  %9s\n", "...")
			i += empty - 1
			continue
		}
		bar := bars[i]
		low := text.Duration(time.Duration(bar.Low))
		high := text.Duration(time.Duration(min(bar.High, math.MaxInt64)))
		// Rounding up keeps a lone outlier visible.
		length := (bar.Count*barWidth + tallest - 1) / tallest
		line := fmt.Sprintf("  %6s - %6s  %*d  %s",
			low, high, len(number(tallest)), bar.Count, strings.Repeat("#", int(length)))
		page.WriteString(strings.TrimRight(line, " ") + "\n")
	}
}
