package serve

import (
	"time"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/output/view"
)

// keysBetweenFlushes bounds a run's own table, which is emptied many times a second.
const keysBetweenFlushes = 4096

// grouper adds up one run for --by, --sum and --hist, and passes its rows on to the metrics.
type grouper struct {
	metrics *binaryMetrics
	funcs   []model.Func
	table   *aggregate.Table[aggregate.NoDescription]
}

// newGrouper takes the grouping with the names that its values have in this run.
func newGrouper(metrics *binaryMetrics, table *model.Table, grouping aggregate.Grouping) (*grouper, error) {
	query, err := aggregate.NewQuery[aggregate.NoDescription](table, grouping)
	if err != nil {
		return nil, err
	}
	query.ReturnsApart, query.Notation, query.MaxKeys = true, view.TextNotation, keysBetweenFlushes
	if metrics.all.grouped.timed {
		query.Slowest, query.Describe = 1, func(*aggregate.NoDescription, *calls.Call) {}
	}
	return &grouper{metrics: metrics, funcs: table.Funcs, table: aggregate.NewTable(table, query)}, nil
}

func (g *grouper) addCall(call *calls.Call) {
	if call.Outcome == calls.Returned && call.Inflated() { // a histogram has no room for a mere bound
		untimed := *call
		untimed.Outcome = calls.Untimed
		call = &untimed
	}
	g.table.AddCall(call)
}

func (g *grouper) flush() {
	now, all := time.Now(), g.metrics.all
	for _, row := range g.table.Rows() {
		name := g.funcs[row.Func].Name
		switch row.Kind {
		case aggregate.Arrivals:
		case aggregate.Returns:
			name += "%return"
		case aggregate.TailJumps: // these are no returns, and are counted as untimed
			continue
		}
		var keys []string
		for _, part := range row.Key.Parts() {
			keys = append(keys, label(view.PartLabel(part)))
		}
		all.grouped.add(g.metrics.label, all.admit(g.metrics.label, label(name)), keys, row, now)
	}
	g.table.Reset()
}
