package view

import (
	"bytes"
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/output/envelope"
	"github.com/uprobe/uprobe/internal/text"
	"github.com/uprobe/uprobe/internal/text/table"
)

// This file shows --sum and --hist.

// shownDistributions is how many rows get the histogram of --hist, unless Top says how many.
const shownDistributions = 20

// notInSum and notInHistogram count the events whose value is not known. They need the flag to be given.
func (r rankedRow) notInSum() uint64       { return r.count() - r.sums.Sum.Count }
func (r rankedRow) notInHistogram() uint64 { return r.count() - r.sums.Distribution.Sum.Count }

func (r *ranking) addAmountColumns(columns *columns[rankedRow], t *tally) {
	if r.query.Sum == nil {
		return
	}
	// What a row lacks could take from its sum.
	lacksNegatives := slices.ContainsFunc(t.rest(), func(rest rankedRow) bool { return rest.sums.Sum.HasNegative })
	columns.add(table.Right(text.Escape("SUM("+r.query.Sum.ValueName+")")), func(row rankedRow) string {
		switch {
		case row.sums.Sum.Count == 0:
			return absentLabel
		case row.sums.Partial() && lacksNegatives:
			return "~" + row.sums.Sum.Int().String()
		}
		return row.atLeast(row.sums.Sum.Int().String())
	})
	columns.addCountIfAny("NOT IN SUM", rankedRow.notInSum)
}

// sumOfText goes on from the number of events in some rows.
func (r *ranking) sumOfText(rows []rankedRow) string {
	if r.query.Sum == nil {
		return ""
	}
	sum := new(big.Int)
	for _, row := range rows {
		sum.Add(sum, row.sums.Sum.Int())
	}
	return " and a sum of " + sum.String()
}

func (r *ranking) writeDistributions(page *bytes.Buffer, t *tally, rows []rankedRow) {
	detailed := r.firstOf(rows, shownDistributions)
	for _, row := range detailed {
		remark := ": " + r.query.Hist.ValueName
		if row.notInHistogram() > 0 {
			remark += fmt.Sprintf(" (known in %d of %s)", row.sums.Distribution.Sum.Count, text.Count(row.count(), "event"))
		}
		r.writeRowHeading(page, t, row, remark)
		writeBarLines(page, bucketLines(row.sums.Distribution.Buckets()))
	}
	if len(detailed) < len(rows) {
		page.WriteByte('\n')
	}
	writeUndetailed(page, detailed, rows)
}

// bucketLines labels each bucket with the first and the last integer that it holds.
func bucketLines(buckets []aggregate.Bucket) []barLine {
	const to = " .. "
	var fromWidth, lastWidth int
	for _, bucket := range buckets {
		fromWidth, lastWidth = max(fromWidth, len(bucket.From().String())), max(lastWidth, len(bucket.Last().String()))
	}
	lines := make([]barLine, len(buckets))
	for i, bucket := range buckets {
		from, last := bucket.From().String(), bucket.Last().String()
		end := fmt.Sprintf("%s%*s", to, lastWidth, last)
		if from == last {
			end = strings.Repeat(" ", len(end))
		}
		lines[i] = barLine{label: fmt.Sprintf("%*s%s", fromWidth, from, end), count: bucket.Count}
	}
	return lines
}

func (r *ranking) appendAmountsJSON(dst []byte, row rankedRow) []byte {
	if r.query.Sum != nil {
		dst = append(dst, `,"sum":`...)
		if row.sums.Sum.Count == 0 {
			dst = append(dst, "null"...)
		} else {
			dst = row.sums.Sum.Int().Append(dst, 10)
		}
		if row.notInSum() > 0 {
			dst = envelope.AppendNumber(dst, `,"not_in_sum":`, row.notInSum())
		}
	}
	if r.query.Hist == nil {
		return dst
	}
	dst = append(dst, `,"histogram":[`...)
	for _, bucket := range row.sums.Distribution.Buckets() {
		dst = bucket.From().Append(append(envelope.Separate(dst), `{"from":`...), 10)
		dst = bucket.Below().Append(append(dst, `,"below":`...), 10)
		dst = append(envelope.AppendNumber(dst, `,"count":`, bucket.Count), '}')
	}
	dst = append(dst, ']')
	if row.notInHistogram() > 0 {
		dst = envelope.AppendNumber(dst, `,"not_in_histogram":`, row.notInHistogram())
	}
	return dst
}

// noteCaveats takes a tally that is complete, for the closing lines.
func (r *ranking) noteCaveats(t *tally) {
	for _, sums := range t.table.Rows() {
		row := rankedRow{sums: sums}
		if sums.Other {
			r.unkeyed += sums.Counts.All()
		}
		if r.query.Sum != nil {
			r.unsummed += row.notInSum()
		}
		if r.query.Hist != nil {
			r.undrawn += row.notInHistogram()
		}
	}
}

// caveats returns the closing lines on events that are not where they might be looked for.
func (r *ranking) caveats(noun string) (lines []string) {
	if r.unkeyed > 0 {
		var keys []string
		for _, dimension := range r.query.Dimensions {
			keys = append(keys, cmp.Or(dimension.ValueName, dimension.By.String()))
		}
		lines = append(lines, fmt.Sprintf("%s went to rows marked %s, as --by %s took too many values; narrow it with --filter",
			text.Count(r.unkeyed, noun), otherLabel, strings.Join(keys, ",")))
	}
	if r.unsummed > 0 {
		lines = append(lines, r.query.Sum.WhyLeftOut(text.Count(r.unsummed, noun)))
	}
	if r.undrawn > 0 {
		lines = append(lines, r.query.Hist.WhyLeftOut(text.Count(r.undrawn, noun)))
	}
	return lines
}
