package view

import (
	"bytes"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
)

// redrawEveryNS is how often a terminal shows the totals so far.
const redrawEveryNS = 250e6

// ranking is the count and latency views: rows that add up events, printed each interval or at the end.
type ranking struct {
	*View
	format *format
	keyer  *keyer
	label  func(fn int) string
	timed  bool
	// needsExits is false when a call can be counted at its entry.
	needsExits bool

	// current is the running interval, or without intervals the whole run.
	current *tally
	// whole is kept besides on a terminal, where each interval replaces the last.
	whole *tally
	// passed counts the intervals before the current one.
	passed uint64

	screen    *screen
	lastDrawn uint64
	printed   bool
}

// period is the time that a tally covers.
type period struct{ from, to uint64 }

func (p period) length() uint64 { return p.to - min(p.from, p.to) }

func newRanking(v *View) (*ranking, error) {
	r := &ranking{View: v, format: newFormat(v.table, v.options), label: labeller(v.table.Funcs), timed: v.options.Kind == Latency}
	r.needsExits = r.timed || v.table.NeedsResult()
	if v.options.By != "" {
		var err error
		if r.keyer, err = newKeyer(v.table, v.options); err != nil {
			return nil, err
		}
		r.needsExits = r.needsExits || r.keyer.inResults
	}
	maxKeys := maxCountKeys
	if r.timed {
		maxKeys = maxLatencyKeys
	}
	r.current = newTally(len(v.table.Funcs), maxKeys)
	if !v.options.JSON {
		r.screen = newScreen(v.w, v.options.Terminal)
	}
	if r.screen != nil && v.options.Interval > 0 {
		r.whole = newTally(len(v.table.Funcs), maxKeys)
	}
	return r, nil
}

func (r *ranking) Hit(hit *model.Hit, _ *calls.Call) error {
	if err := r.advance(hit.Time); err != nil {
		return err
	}
	if r.addHit(r.current, hit).other {
		r.unkeyed++
	}
	if r.whole != nil {
		r.addHit(r.whole, hit)
	}
	return nil
}

// rowOf returns the row of a hit, or of the two ends of a call.
func (r *ranking) rowOf(t *tally, hit, exit *model.Hit) *row {
	row := t.rowOf(r.keyer, hit, exit)
	if r.timed && row.timing == nil {
		row.timing = new(timing)
	}
	return row
}

func (r *ranking) addHit(t *tally, hit *model.Hit) *row {
	row := r.rowOf(t, hit, nil)
	if r.timed {
		row.untimed++ // an inlined copy or a single point has no end to see
	} else {
		row.count++
	}
	return row
}

func (r *ranking) Call(c *calls.Call) error {
	if c.Outcome.Unfinished() && r.progress.Full() {
		return nil
	}
	now := r.progress.Now()
	if c.Outcome == calls.Returned {
		now = c.Exit.Time
	}
	if err := r.advance(now); err != nil {
		return err
	}
	if r.addCall(r.current, c).other {
		r.unkeyed++
	}
	if r.whole != nil {
		r.addCall(r.whole, c)
	}
	return nil
}

func (r *ranking) addCall(t *tally, c *calls.Call) *row {
	row := r.rowOf(t, &c.Entry, c.Exit)
	switch {
	case !r.timed:
		row.count++
		return row
	case c.Outcome == calls.Untimed:
		row.untimed++
		return row
	case c.Outcome.Unfinished():
		row.unfinished++
		return row
	}
	row.count++
	row.add(c.Duration)
	if slot, f := row.slowSlot(c.Duration), r.format; slot != nil && f.json {
		slot.shown = append(f.appendCallJSON(slot.shown[:0], c), '}')
	} else if slot != nil {
		slot.shown = f.endLine(f.appendResults(f.appendInvocation(f.appendWhen(slot.shown[:0], &c.Entry), &c.Entry), c.Exit), &c.Entry)
	}
	return row
}

func (r *ranking) Lost(loss model.Loss) error {
	if err := r.advance(loss.Time); err != nil {
		return err
	}
	for _, t := range [...]*tally{r.current, r.whole} {
		switch {
		case t == nil:
		case loss.Count < 0:
			t.unsizedGaps++
		default:
			t.lost += uint64(loss.Count)
		}
	}
	return nil
}

func (r *ranking) intervalStart() uint64 {
	return r.progress.Start() + r.passed*uint64(r.options.Interval)
}

// advance reports the current interval if it has ended by now.
func (r *ranking) advance(now uint64) error {
	interval := uint64(r.options.Interval)
	if interval == 0 {
		return nil
	}
	from := r.intervalStart()
	if now < from || now-from < interval {
		return nil
	}
	r.passed += (now - from) / interval
	defer r.current.reset()
	if r.screen != nil {
		return r.redraw(r.current, period{from, from + interval})
	}
	if r.current.empty() {
		return nil
	}
	return r.print(r.current, period{from, from + interval}, true)
}

func (r *ranking) idle(now uint64) error {
	if r.screen == nil || r.options.Interval > 0 {
		return r.advance(now)
	}
	if now < max(r.lastDrawn, r.progress.Start())+redrawEveryNS {
		return nil
	}
	r.lastDrawn = now
	return r.redraw(r.current, period{r.progress.Start(), now})
}

func (r *ranking) close(now uint64) error {
	run := period{r.progress.Start(), now}
	if r.screen != nil {
		r.screen.erase()
	}
	if r.whole != nil {
		r.current = r.whole
	} else if err := r.advance(now); err != nil {
		return err
	}
	totals := r.progress.Totals()
	r.current.lost += totals.Unseen + totals.Unreadable
	switch {
	case r.current.empty():
		return nil
	case r.options.Interval > 0 && r.whole == nil:
		return r.print(r.current, period{r.intervalStart(), now}, true)
	}
	return r.print(r.current, run, false)
}

func (r *ranking) print(t *tally, p period, headed bool) error {
	if r.options.JSON {
		return r.writeJSON(t, p)
	}
	var page bytes.Buffer
	if r.printed {
		page.WriteByte('\n')
	}
	r.printed = true
	if err := r.writeText(&page, t, p, headed, maxTextRows); err != nil {
		return err
	}
	return r.write(page.Bytes())
}

func (r *ranking) redraw(t *tally, p period) error {
	// A heading, the titles, the rows left out, losses and the cursor each take a line.
	const otherLines = 5
	width, height := r.screen.size()
	var page bytes.Buffer
	if err := r.writeText(&page, t, p, true, max(height-otherLines, 1)); err != nil {
		return err
	}
	r.screen.draw(page.Bytes(), width, height)
	return nil
}

// top returns the rows to print, and those left out.
func (r *ranking) top(t *tally, most int) (shown, rest []*row) {
	rows := t.ranked(r.table.Funcs)
	if r.options.Top > 0 {
		most = min(most, r.options.Top)
	}
	most = min(most, len(rows))
	return rows[:most], rows[most:]
}
