package view

import (
	"bytes"
	"fmt"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/output/envelope"
	"github.com/uprobe/uprobe/internal/text"
)

// This file says how much the rows for the rest could hide, once --by has taken more values than a table holds.

// rest returns those rows. The tally must have been ranked.
func (t *tally) rest() (rows []rankedRow) {
	for _, row := range t.ranked {
		if row.sums.Other {
			rows = append(rows, row)
		}
	}
	return rows
}

// atLeast marks a figure of a row whose key may have more events among the rest, or which is in [doubt].
func (r rankedRow) atLeast(figure string) string {
	if r.mark == "" && r.sums.Partial() {
		return ">=" + figure
	}
	return r.mark + figure
}

func (r *ranking) writeHidden(page *bytes.Buffer, t *tally) {
	var most aggregate.Bound
	for _, row := range t.rest() {
		most.Events, most.Weight = max(most.Events, row.sums.Hidden.Events), max(most.Weight, row.sums.Hidden.Weight)
	}
	if most.Events == 0 {
		return
	}
	fmt.Fprintf(page, "%s holds at most %s", otherLabel, text.Count(most.Events, "event"))
	switch {
	case most.Weight == aggregate.Unbounded:
	case r.query.Sum != nil:
		fmt.Fprintf(page, " and a sum of %d", most.Weight)
	case r.timed:
		page.WriteString(" and " + text.Duration(time.Duration(most.Weight)))
	}
	page.WriteString(" of any one key\n")
}

func (r *ranking) appendHiddenJSON(dst []byte, row rankedRow) []byte {
	hidden := row.sums.Hidden
	switch {
	case row.sums.Other:
		dst = append(dst, `,"each_at_most":{`...)
	case row.sums.Partial():
		dst = append(dst, `,"partial":true,"missing_at_most":{`...)
	default:
		return dst
	}
	dst = envelope.AppendNumber(dst, `"count":`, hidden.Events)
	switch {
	case r.query.Sum != nil && hidden.Weight == aggregate.Unbounded:
		dst = append(dst, `,"sum":null`...)
	case r.query.Sum != nil:
		dst = envelope.AppendNumber(dst, `,"sum":`, hidden.Weight)
	case r.timed:
		dst = envelope.AppendNumber(dst, `,"total_ns":`, hidden.Weight)
	}
	return append(dst, '}')
}
