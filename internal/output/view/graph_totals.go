package view

import (
	"cmp"
	"slices"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/output/envelope"
	"github.com/uprobe/uprobe/internal/sorting"
	"github.com/uprobe/uprobe/internal/text"
	"github.com/uprobe/uprobe/internal/text/table"
)

// graphTotals adds up each function's calls, for the table under a graph.
type graphTotals struct {
	view  *View
	table *aggregate.Table[aggregate.NoDescription]
	// followed says which functions have an entry. Their other hits are calls too: those of their inlined copies.
	followed []bool
}

type funcTotal = *aggregate.Row[aggregate.NoDescription]

func newGraphTotals(v *View) *graphTotals {
	t := &graphTotals{
		view:     v,
		table:    aggregate.NewTable(v.table, aggregate.Query[aggregate.NoDescription]{}),
		followed: make([]bool, len(v.table.Funcs)),
	}
	for i := range v.table.Probes {
		if probe := &v.table.Probes[i]; probe.Role == model.RoleEntry && !probe.Hidden {
			t.followed[probe.Func] = true
		}
	}
	return t
}

func (t *graphTotals) addHit(hit *model.Hit) {
	if hit.Probe.Role == model.RoleHit && t.followed[hit.Probe.Func] {
		t.table.AddHit(hit)
	}
}

func (t *graphTotals) addCall(call *calls.Call) { t.table.AddCall(call) }

func timedCalls(row funcTotal) uint64      { return row.Counts.Returned }
func untimedCalls(row funcTotal) uint64    { return row.Counts.Untimed + row.Counts.AllHits() }
func unfinishedCalls(row funcTotal) uint64 { return row.Counts.Unfinished }

// write prints the functions that were called, the longest first.
func (t *graphTotals) write(run period) error {
	rows := slices.Clone(t.table.Rows())
	sorting.Sort(rows, func(a, b funcTotal) int {
		return cmp.Or(cmp.Compare(b.Times.Total, a.Times.Total), cmp.Compare(a.Func, b.Func))
	})
	if t.view.options.JSON {
		return t.writeJSON(rows, run)
	}
	return t.writeText(rows)
}

func (t *graphTotals) writeJSON(rows []funcTotal, run period) error {
	ended := t.view.progress.Totals()
	losses := aggregate.Losses{Events: ended.Lost + ended.Unseen + ended.Unreadable, UnsizedGaps: ended.UnsizedGaps}
	var line []byte
	for _, row := range rows {
		line = envelope.Open(line[:0], envelope.Total)
		line = appendFuncJSON(line, t.view.table.Funcs[row.Func])
		line = envelope.AppendNumber(line, `,"count":`, timedCalls(row))
		line = envelope.AppendNumber(line, `,"untimed":`, untimedCalls(row))
		line = envelope.AppendNumber(line, `,"unfinished":`, unfinishedCalls(row))
		line = appendInflatedCountJSON(line, &row.Counts)
		if timedCalls(row) == 0 {
			line = append(line, `,"total_ns":null,"self_ns":null`...)
		} else {
			line = envelope.AppendNumber(line, `,"total_ns":`, row.Times.Total)
			line = appendSelfJSON(line, row.Times.Self, row.Times.SelfAtMost)
		}
		if err := t.view.write(t.view.times().closeRowJSON(line, run, losses)); err != nil {
			return err
		}
	}
	return nil
}

func (t *graphTotals) writeText(rows []funcTotal) error {
	if len(rows) == 0 {
		return nil
	}
	label := Labeller(shortFuncs(t.view.table.Funcs))
	columns := newColumns(rows)
	columns.addCount("COUNT", timedCalls)
	columns.add(table.Right("TOTAL"), totalText)
	columns.add(table.Right("SELF"), selfText)
	columns.addCountIfAny("UNTIMED", untimedCalls)
	columns.addCountIfAny("UNFINISHED", unfinishedCalls)
	columns.add(table.Left("FUNCTION"), func(row funcTotal) string { return withInflated(label(row.Func), &row.Counts) })
	if err := t.view.w.WriteByte('\n'); err != nil {
		return err
	}
	return columns.write(t.view.w)
}

func totalText(row funcTotal) string {
	if timedCalls(row) == 0 {
		return absentLabel
	}
	return text.Duration(row.Times.Total)
}

func selfText(row funcTotal) string {
	switch {
	case timedCalls(row) == 0:
		return absentLabel
	case row.Times.SelfAtMost:
		return "<=" + text.Duration(row.Times.Self)
	}
	return text.Duration(row.Times.Self)
}
