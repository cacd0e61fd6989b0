package view

import (
	"slices"

	"github.com/uprobe/uprobe/internal/output/envelope"
	"github.com/uprobe/uprobe/internal/text"
	"github.com/uprobe/uprobe/internal/text/table"
)

// showOpenCalls adds the calls that have yet to end to the rows of the latency view, before they are printed.
func (r *ranking) showOpenCalls(p period) {
	if r.timed {
		r.current.table.SetOpen(r.view.progress.OpenCalls(p.to), p.from)
	}
}

// hasDetails reports a row of the latency view that has a call to list among its slowest.
func (r rankedRow) hasDetails() bool { return len(r.sums.Latency.AllSlowest()) > 0 }

func (r rankedRow) running() uint64 { return r.sums.Latency.AllUnreturned().Running }

// addRunningColumns puts a call that hangs in the table itself, as a small screen has no room for the slowest.
func addRunningColumns(columns *columns[rankedRow]) {
	if !slices.ContainsFunc(columns.rows, func(row rankedRow) bool { return row.running() > 0 }) {
		return
	}
	columns.addCount("OPEN", rankedRow.running)
	columns.add(table.Right("OLDEST"), func(row rankedRow) string {
		if row.running() == 0 {
			return absentLabel
		}
		return text.Duration(row.sums.Latency.AllUnreturned().Oldest)
	})
}

func appendRunningJSON(dst []byte, row rankedRow) []byte {
	unreturned := row.sums.Latency.AllUnreturned()
	if unreturned.Running == 0 {
		return dst
	}
	dst = envelope.AppendNumber(dst, `,"open":`, unreturned.Running)
	return envelope.AppendNumber(dst, `,"oldest_ns":`, unreturned.Oldest)
}
