package view

func appendPeriod(dst []byte, p period) []byte {
	return appendNumber(appendNumber(dst, `,"time_ns":`, p.to), `,"interval_ns":`, p.length())
}

// writeJSON puts the period's losses on every row, so that all lines have one shape.
// Only a period with losses and nothing else gets a line of the type "lost".
func (r *ranking) writeJSON(t *tally, p period) error {
	rows, _ := r.top(t, len(t.rows))
	if len(rows) == 0 {
		line := appendKnown([]byte(`{"type":"lost","count":`), int64(t.lost), t.unsizedGaps == 0)
		return r.write(append(appendPeriod(line, p), "}\n"...))
	}
	var line []byte
	for _, row := range rows {
		line = appendFuncJSON(line[:0], r.table.Funcs[row.fn])
		line[0] = '{'
		line = append(line, row.key...)
		switch row.kind {
		case arrivals:
		case returns:
			line = append(line, `,"return":true`...)
		case jumps:
			line = append(line, `,"tail_call":true`...)
		}
		if row.other {
			line = append(line, `,"other":true`...)
		}
		line = appendNumber(line, `,"count":`, row.count)
		if r.timed {
			line = r.appendTimingJSON(line, row)
		}
		line = appendKnown(append(appendPeriod(line, p), `,"lost":`...), int64(t.lost), t.unsizedGaps == 0)
		if err := r.write(append(line, "}\n"...)); err != nil {
			return err
		}
	}
	return nil
}

func (r *ranking) appendTimingJSON(dst []byte, row *row) []byte {
	keys := [...]string{`,"min_ns":`, `,"p50_ns":`, `,"p90_ns":`, `,"p99_ns":`, `,"max_ns":`}
	for i, d := range row.spread() {
		dst = appendKnown(append(dst, keys[i]...), int64(d), row.count > 0)
	}
	dst = appendKnown(append(dst, `,"total_ns":`...), int64(row.total), row.count > 0)
	dst = appendNumber(appendNumber(dst, `,"untimed":`, row.untimed), `,"unfinished":`, row.unfinished)
	dst = appendKnown(append(dst, `,"probe_cost_ns":`...), int64(r.options.ProbeCost), r.options.ProbeCost > 0)
	dst = append(dst, `,"histogram":[`...)
	for _, bar := range row.bars() {
		dst = appendNumber(appendNumber(separate(dst), `{"from_ns":`, bar.low), `,"below_ns":`, bar.high)
		dst = append(appendNumber(dst, `,"count":`, bar.count), '}')
	}
	dst = append(dst, `],"slowest":[`...)
	for _, call := range row.slowest {
		dst = append(separate(dst), call.shown...)
	}
	return append(dst, ']')
}
