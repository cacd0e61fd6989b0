package view

import (
	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/output/envelope"
)

// writeJSON puts the period's losses on every row, so that all lines have one shape.
// Only a period with losses and nothing else gets a line of the type "lost".
func (r *ranking) writeJSON(t *tally, p period) error {
	rows, _ := r.top(t, len(t.table.Rows()))
	if len(rows) == 0 {
		line := envelope.Open(nil, envelope.Lost)
		line = envelope.AppendIfKnown(line, `,"count":`, t.losses.Events, t.losses.UnsizedGaps == 0)
		line = envelope.AppendPeriod(line, p.to, p.length())
		line = r.format.times.appendJSON(line, p.to)
		return r.view.write(append(line, "}\n"...))
	}
	var line []byte
	doubt := r.doubt()
	for _, row := range rows {
		line = r.appendRowJSON(append(line[:0], '{'), t, row)
		line = append(line, doubt.member...)
		line = r.format.times.closeRowJSON(line, p, t.losses)
		if err := r.view.write(line); err != nil {
			return err
		}
	}
	return nil
}

func (r *ranking) appendRowJSON(dst []byte, t *tally, row rankedRow) []byte {
	dst = appendFuncJSON(dst, r.view.table.Funcs[row.sums.Func])
	dst = append(dst, row.key...)
	if r.byStack() && !row.sums.Other {
		dst = appendStackJSON(dst, t.table.Stack(row.sums.Key))
	}
	switch row.sums.Kind {
	case aggregate.Arrivals:
	case aggregate.Returns:
		dst = append(dst, `,"return":true`...)
	case aggregate.TailJumps:
		dst = append(dst, `,"tail_call":true`...)
	}
	if row.sums.Other {
		dst = append(dst, `,"other":true`...)
	}
	dst = envelope.AppendNumber(dst, `,"count":`, row.count())
	dst = r.appendAmountsJSON(dst, row)
	dst = r.appendHiddenJSON(dst, row)
	if r.timed {
		dst = r.appendLatencyJSON(dst, row)
	}
	return dst
}

func (r *ranking) appendLatencyJSON(dst []byte, row rankedRow) []byte {
	durations, anyTimed := row.durations(), row.count() > 0
	keys := [...]string{`,"min_ns":`, `,"p50_ns":`, `,"p90_ns":`, `,"p99_ns":`, `,"max_ns":`}
	for i, duration := range durations.Spread() {
		dst = envelope.AppendIfKnown(dst, keys[i], duration, anyTimed)
	}
	dst = envelope.AppendIfKnown(dst, `,"total_ns":`, durations.Sum, anyTimed)
	dst = envelope.AppendNumber(dst, `,"untimed":`, row.untimed())
	dst = envelope.AppendNumber(dst, `,"unfinished":`, row.unfinished())
	dst = appendRunningJSON(dst, row)
	dst = appendInflatedCountJSON(dst, &row.sums.Counts)
	cost := r.view.options.ProbeCost
	dst = envelope.AppendIfKnown(dst, `,"probe_cost_ns":`, cost, cost > 0)
	dst = append(dst, `,"histogram":[`...)
	for _, bar := range durations.Bars() {
		dst = envelope.AppendNumber(envelope.Separate(dst), `{"from_ns":`, bar.Low)
		dst = envelope.AppendNumber(dst, `,"below_ns":`, bar.High)
		dst = envelope.AppendNumber(dst, `,"count":`, bar.Count)
		dst = append(dst, '}')
	}
	dst = append(dst, `],"slowest":[`...)
	for _, call := range row.sums.Latency.AllSlowest() {
		dst = append(envelope.Separate(dst), call.Description...)
	}
	return append(dst, ']')
}
