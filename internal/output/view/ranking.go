package view

import (
	"bytes"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
)

// redrawEveryNS is how often a terminal shows the totals so far.
const redrawEveryNS = 250e6

// ranking is the count and latency views: rows that add up events, printed each interval or at the end.
type ranking struct {
	view   *View
	format *format
	label  func(fn int) string
	query  aggregate.Query[shownCall]
	// timed is set in the latency view.
	timed bool
	// needsExits is false when a call can be counted at its entry.
	needsExits bool

	// current is the running interval, or without intervals the whole run.
	current *tally
	// whole is kept besides on a terminal, where each interval replaces the last.
	whole *tally
	// passed counts the intervals before the current one.
	passed uint64
	// joined counts the intervals after it that belong to its period, as a gap reaches into them.
	joined uint64

	// screen is nil unless the rows are redrawn on a terminal.
	screen    *screen
	lastDrawn uint64
	printed   bool

	// These count the events that went to a row for the rest, or had no value for --sum or --hist.
	unkeyed, unsummed, undrawn uint64
}

func newRanking(v *View) (*ranking, error) {
	r := &ranking{
		view:   v,
		format: newFormat(v),
		label:  Labeller(shortFuncs(v.table.Funcs)),
		timed:  v.options.Kind == Latency,
	}
	if err := r.findQuery(); err != nil {
		return nil, err
	}
	r.needsExits = r.timed || v.table.NeedsResult() || r.query.NeedsExits()
	r.current = r.newTally()
	if v.options.Redraws() {
		r.screen = &screen{w: v.w, terminal: v.options.Terminal}
	}
	if r.screen != nil && v.options.Interval > 0 {
		r.whole = r.newTally()
	}
	return r, nil
}

func (r *ranking) findQuery() error {
	query, err := aggregate.NewQuery[shownCall](r.view.table, r.view.options.Grouping())
	query.ReturnsApart, query.Notation, query.MaxKeys = true, textNotation{}, maxCountKeys
	if r.format.json {
		query.Notation = jsonNotation{}
	}
	if query.Hist != nil {
		query.MaxKeys = maxHistogramKeys
	}
	if r.timed {
		query.MaxKeys = maxLatencyKeys
		query.Slowest = slowestKept
		query.Describe = r.describe
	}
	r.query = query
	return err
}

func (r *ranking) newTally() *tally { return &tally{table: aggregate.NewTable(r.view.table, r.query)} }

func (r *ranking) describe(into *shownCall, c *calls.Call) {
	f, line := r.format, (*into)[:0]
	if f.json {
		*into = append(f.appendCallJSON(line, c), '}')
		return
	}
	line = f.appendWhen(line, &c.Entry)
	line = f.appendInvocation(line, &c.Entry)
	if c.Outcome == calls.Returned {
		line = f.appendResults(line, c.Exit)
	} else {
		line = appendUnreturnedCall(line, c)
	}
	*into = f.endLine(line, &c.Entry)
}

func (r *ranking) Hit(hit *model.Hit, _ *calls.Call) error {
	if err := r.advance(hit.Time); err != nil {
		return err
	}
	r.current.table.AddHit(hit)
	if r.whole != nil {
		r.whole.table.AddHit(hit)
	}
	return nil
}

func (r *ranking) tally(tally model.Tally, time uint64) error {
	if err := r.advance(time); err != nil {
		return err
	}
	probe := &r.view.table.Probes[tally.Probe]
	r.current.table.AddTally(tally, probe)
	if r.whole != nil {
		r.whole.table.AddTally(tally, probe)
	}
	return nil
}

func (r *ranking) Call(c *calls.Call) error {
	if c.Outcome.Unfinished() && r.view.progress.Full() {
		return nil
	}
	var now uint64
	if c.Outcome == calls.Returned {
		now = c.Exit.Time
	} else {
		now = r.view.progress.Now()
	}
	if err := r.advance(now); err != nil {
		return err
	}
	r.current.table.AddCall(c)
	if r.whole != nil {
		r.whole.table.AddCall(c)
	}
	return nil
}

func (r *ranking) Lost(loss model.Loss) error {
	if loss.Cause == "" {
		r.stretchTo(loss.Time)
	} else if err := r.advance(loss.Time); err != nil {
		return err
	}
	r.current.losses.Add(loss)
	if r.whole != nil {
		r.whole.losses.Add(loss)
	}
	return nil
}

func (r *ranking) intervalStart() uint64 {
	return r.view.progress.Start() + r.passed*uint64(r.view.options.Interval)
}

// stretchTo makes one period of the intervals that a gap lies in, as it is not known which of them lost what.
func (r *ranking) stretchTo(gapEnd uint64) {
	interval, from := uint64(r.view.options.Interval), r.intervalStart()
	if interval > 0 && gapEnd > from {
		r.joined = max(r.joined, (gapEnd-from)/interval)
	}
}

// advance reports the current interval if it has ended by now.
func (r *ranking) advance(now uint64) error {
	interval := uint64(r.view.options.Interval)
	if interval == 0 {
		return nil
	}
	from := r.intervalStart()
	ended := period{from, from + (r.joined+1)*interval}
	if now < from || now-from < ended.length() {
		return nil
	}
	r.passed += (now - from) / interval
	r.joined = 0
	defer r.current.reset()
	r.showOpenCalls(ended)
	if r.whole == nil {
		r.noteCaveats(r.current)
	}
	if r.screen != nil {
		return r.redraw(r.current, ended)
	}
	if r.current.empty() {
		return nil
	}
	return r.print(r.current, ended, true)
}

func (r *ranking) idle(now uint64) error {
	if r.screen == nil || r.view.options.Interval > 0 {
		return r.advance(now)
	}
	if now < max(r.lastDrawn, r.view.progress.Start())+redrawEveryNS {
		return nil
	}
	r.lastDrawn = now
	r.showOpenCalls(period{to: now})
	return r.redraw(r.current, period{r.view.progress.Start(), now})
}

func (r *ranking) close(now uint64) error {
	run := period{r.view.progress.Start(), now}
	if r.screen != nil {
		r.screen.erase()
	}
	if r.whole != nil {
		r.current = r.whole
	} else if err := r.advance(now); err != nil {
		return err
	}
	if r.timed {
		r.current.table.ClearOpen() // they have all been counted by now
	}
	r.noteCaveats(r.current)
	totals := r.view.progress.Totals()
	r.current.losses.Events += totals.Unseen + totals.Unreadable
	switch {
	case r.current.empty():
		return nil
	case r.view.options.Interval > 0 && r.whole == nil:
		return r.print(r.current, period{r.intervalStart(), now}, true)
	}
	return r.print(r.current, run, false)
}

// print writes rows that stay. headed puts their period above them.
func (r *ranking) print(t *tally, p period, headed bool) error {
	if r.view.options.JSON {
		return r.writeJSON(t, p)
	}
	var page bytes.Buffer
	if r.printed {
		page.WriteByte('\n')
	}
	r.printed = true
	if err := r.writeLasting(&page, t, p, headed); err != nil {
		return err
	}
	return r.view.write(page.Bytes())
}

func (r *ranking) redraw(t *tally, p period) error {
	room := r.screen.size()
	var page bytes.Buffer
	if err := r.writeLive(&page, t, p, room); err != nil {
		return err
	}
	r.screen.draw(page.Bytes(), room)
	return nil
}

// top returns the rows to print, and those left out.
func (r *ranking) top(t *tally, most int) (shown, rest []rankedRow) {
	rows := t.rank(r.view.table.Funcs, r.spell)
	if r.view.options.Top > 0 {
		most = min(most, r.view.options.Top)
	}
	most = min(most, len(rows))
	return rows[:most], rows[most:]
}

// spell returns a key as it is printed: in JSON its members, and in text its cells with [cellBreak] between them.
// Stacks are long, so they are spelled only as their rows are printed.
func (r *ranking) spell(key aggregate.Key) string {
	var room [64]byte
	if r.format.json {
		return string(appendKeyJSON(room[:0], r.query.Dimensions, key))
	}
	return string(appendKeyText(room[:0], key))
}
