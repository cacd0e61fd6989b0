package view

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/text"
	"github.com/uprobe/uprobe/internal/text/table"
)

const (
	// maxTextRows is as many functions as one run can probe. JSON has every row.
	maxTextRows = 20_000
	// detailedRows get a histogram and their slowest calls, unless Top says how many.
	detailedRows = 5
	barWidth     = 40
	// A longer run of empty bars is shown as one line.
	maxEmptyBars = 2
)

func number(n uint64) string { return strconv.FormatUint(n, 10) }

// labeller names functions, with their file where the name alone would not tell them apart,
// and marks those whose hits are approximate.
func labeller(funcs []model.Func) func(fn int) string {
	paths, shared := map[string]string{}, map[string]bool{}
	for _, fn := range funcs {
		if first, seen := paths[fn.Name]; seen && first != fn.Path {
			shared[fn.Name] = true
		}
		paths[fn.Name] = fn.Path
	}
	return func(fn int) string {
		label := funcs[fn].Name
		if shared[label] {
			label = path.Base(funcs[fn].Path) + ":" + label
		}
		if funcs[fn].Approximate {
			label += " (approximate)"
		}
		return label
	}
}

func (r *ranking) rowName(row *row) string {
	return r.label(row.fn) + [rowKinds]string{returns: "%return", jumps: " (tail call, return not seen)"}[row.kind]
}

func (row *row) keyText() string {
	if row.other {
		return otherLabel
	}
	return row.key
}

func (r *ranking) writeText(page *bytes.Buffer, t *tally, p period, headed bool, mostRows int) error {
	if headed {
		start := r.progress.Start()
		fmt.Fprintf(page, "%.3fs to %.3fs\n", time.Duration(p.from-start).Seconds(), time.Duration(p.to-start).Seconds())
	}
	rows, rest := r.top(t, mostRows)
	if len(rows) == 0 {
		page.WriteString("no events\n")
	} else if err := r.writeTable(page, rows, p); err != nil {
		return err
	}
	if len(rest) > 0 {
		fmt.Fprintf(page, "and %s with %s\n", text.Count(len(rest), "more row"), r.eventsIn(rest))
	}
	switch {
	case t.unsizedGaps > 0:
		page.WriteString("LOST an unknown number of events, so these counts are too low\n")
	case t.lost > 0:
		fmt.Fprintf(page, "LOST %s, so these counts are too low\n", text.Count(t.lost, "event"))
	}
	if r.timed && slices.ContainsFunc(rows, func(row *row) bool { return row.count > 0 }) {
		r.writeDetails(page, rows)
	}
	return nil
}

// eventsIn words what rows add up to.
func (r *ranking) eventsIn(rows []*row) string {
	var exact, approximate uint64
	for _, row := range rows {
		if r.table.Funcs[row.fn].Approximate {
			approximate += row.count + row.untimed
		} else {
			exact += row.count + row.untimed
		}
	}
	if approximate > 0 {
		return text.Count(exact, "event") + " and " + text.Count(approximate, "approximate hit")
	}
	return text.Count(exact, "event")
}

// writeTable puts names last, as they can be of any length.
func (r *ranking) writeTable(page *bytes.Buffer, rows []*row, p period) error {
	columns := []table.Column{table.Right("COUNT")}
	anyUntimed := slices.ContainsFunc(rows, func(row *row) bool { return row.untimed > 0 })
	anyUnfinished := slices.ContainsFunc(rows, func(row *row) bool { return row.unfinished > 0 })
	hasRate := !r.timed && r.options.Interval > 0 && p.length() > 0
	if r.timed {
		for _, title := range [...]string{"MIN", "P50", "P90", "P99", "MAX", "TOTAL"} {
			columns = append(columns, table.Right(title))
		}
	}
	if anyUntimed {
		columns = append(columns, table.Right("UNTIMED"))
	}
	if anyUnfinished {
		columns = append(columns, table.Right("UNFINISHED"))
	}
	if hasRate {
		columns = append(columns, table.Right("PER SECOND"))
	}
	columns = append(columns, table.Left("FUNCTION"))
	if r.keyer != nil {
		columns = append(columns, table.Left(text.Escape(r.keyer.title())))
	}
	cells := make([][]string, len(rows))
	for i, row := range rows {
		line := []string{number(row.count)}
		if r.timed {
			spread := row.spread()
			for _, d := range append(spread[:], row.total) {
				if row.count == 0 {
					line = append(line, absentLabel)
				} else {
					line = append(line, text.Duration(d))
				}
			}
		}
		if anyUntimed {
			line = append(line, number(row.untimed))
		}
		if anyUnfinished {
			line = append(line, number(row.unfinished))
		}
		if hasRate {
			line = append(line, strconv.FormatFloat(float64(row.count)*1e9/float64(p.length()), 'f', 1, 64))
		}
		if line = append(line, r.rowName(row)); r.keyer != nil {
			line = append(line, row.keyText())
		}
		cells[i] = line
	}
	return table.Write(page, columns, cells)
}

func (r *ranking) writeDetails(page *bytes.Buffer, rows []*row) {
	detailed := rows
	if r.options.Top == 0 {
		detailed = rows[:min(len(rows), detailedRows)]
	}
	for _, row := range detailed {
		if row.count == 0 {
			continue
		}
		title := r.rowName(row)
		if r.keyer != nil {
			title += ", " + r.keyer.title() + " " + row.keyText()
		}
		if left := row.untimed + row.unfinished; left > 0 {
			title += fmt.Sprintf(" (the %d of %d calls that were timed)", row.count, row.count+left)
		}
		fmt.Fprintf(page, "\n%s\n", text.Escape(title))
		writeBars(page, row.bars())
		page.WriteString("  slowest:\n")
		for _, call := range row.slowest {
			fmt.Fprintf(page, "  %6s  %s", text.Duration(call.duration), call.shown)
		}
	}
	page.WriteByte('\n')
	if len(detailed) < len(rows) {
		fmt.Fprintf(page, "Histograms are for the first %d rows; --top N shows them for N.\n", len(detailed))
	}
	fmt.Fprintf(page, "Percentiles are within %s.\n", percentileError)
	if cost, median := r.options.ProbeCost, rows[0].percentile(50); cost > 0 && median > 0 {
		fmt.Fprintf(page, "The probes add about %s to each call: %s of the first row's median.\n", text.Duration(cost), share(cost, median))
	}
}

func share(part, whole time.Duration) string {
	switch percent := 100 * float64(part) / float64(whole); {
	case percent >= 100:
		return "nearly all"
	case percent < 1:
		return "under 1%"
	default:
		return fmt.Sprintf("%.0f%%", percent)
	}
}

func hasCalls(b bar) bool { return b.count > 0 }

func writeBars(page *bytes.Buffer, bars []bar) {
	var tallest uint64
	for _, bar := range bars {
		tallest = max(tallest, bar.count)
	}
	for i := 0; i < len(bars); i++ {
		bar := bars[i]
		if empty := slices.IndexFunc(bars[i:], hasCalls); empty > maxEmptyBars {
			fmt.Fprintf(page, "  %9s\n", "...")
			i += empty - 1
			continue
		}
		// Rounding up keeps a lone outlier visible.
		length := (bar.count*barWidth + tallest - 1) / tallest
		line := fmt.Sprintf("  %6s - %6s  %*d  %s", text.Duration(time.Duration(bar.low)), text.Duration(time.Duration(min(bar.high, 1<<63-1))),
			len(number(tallest)), bar.count, strings.Repeat("#", int(length)))
		page.WriteString(strings.TrimRight(line, " ") + "\n")
	}
}
