package view

import (
	"cmp"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/text"
	"github.com/uprobe/uprobe/internal/text/table"
)

// A call's Mark says how much of it has been printed.
const (
	unprinted uint8 = iota
	opened
	left
)

const (
	durationWidth = 8
	// Deeper calls are not indented further, but numbered.
	maxIndent = 16
	blanks    = "                                                "
)

// graph prints calls inside their callers. A caller's opening line is printed
// only once something inside it is, so nothing waits for a long call to return.
type graph struct {
	*View
	format *format
	tracks tracks
	totals []funcTotal
	line   []byte
	around []*calls.Call
	// needsResult says that only calls whose result passes the filter are shown for their own sake.
	needsResult bool
}

type funcTotal struct {
	fn int
	// followed says that the function has an entry, so that its other hits are calls too: those of its inlined copies.
	followed bool
	// count is of the calls that were timed.
	count, untimed, unfinished uint64
	total, self                time.Duration
	selfAtMost                 bool
}

func newGraph(v *View) *graph {
	g := &graph{View: v, format: newFormat(v.table, v.options), totals: make([]funcTotal, len(v.table.Funcs))}
	g.needsResult = v.table.NeedsResult()
	g.tracks = tracks{w: v.w, format: g.format, byKey: map[uint64]*track{}}
	for fn := range g.totals {
		g.totals[fn].fn = fn
	}
	for i := range v.table.Probes {
		if site := &v.table.Probes[i]; site.Role == model.RoleEntry {
			g.totals[site.Func].followed = true
		}
	}
	return g
}

func (g *graph) shallow(depth int) bool { return g.options.Depth == 0 || depth < g.options.Depth }

func (g *graph) Hit(hit *model.Hit, within *calls.Call) error {
	if total := &g.totals[hit.Probe.Func]; total.followed && hit.Probe.Role == model.RoleHit {
		total.untimed++
	}
	var depth int
	var parentID uint64
	if within != nil {
		depth, parentID = within.Depth+1, within.ID
	}
	if !g.shallow(depth) || g.options.Min > 0 {
		return nil
	}
	f := g.format
	var err error
	if f.json {
		g.line = append(appendPlaceJSON(f.appendPointJSON(g.line[:0], hit), parentID, depth), "}\n"...)
		err = g.write(g.line)
	} else {
		g.line = f.endLine(f.appendPoint(appendMargin(g.openAround(within), -1, depth), hit), hit)
		err = g.tracks.add(hit, g.line, depth == 0, g.progress.Now())
	}
	return err
}

func (g *graph) Call(c *calls.Call) error {
	total := &g.totals[c.Entry.Probe.Func]
	if c.Outcome.Unfinished() {
		total.unfinished++
		// A call that has outlived the one around it was left there, and is not known to have lasted.
		outlived := c.ParentID != 0 && c.Parent() == nil
		lasted := c.Outcome == calls.Running && !outlived && time.Duration(g.progress.Now()-c.Entry.Time) >= g.options.Min
		if c.Mark == opened || c.Mark == unprinted && (g.options.Min == 0 || lasted) && !g.progress.Full() {
			return g.print(c)
		}
		return nil
	}
	if c.Outcome == calls.Untimed {
		total.untimed++
	} else {
		total.count++
		total.total += c.Own
		total.self += c.Self
		total.selfAtMost = total.selfAtMost || c.SelfAtMost
	}
	if c.Duration >= g.options.Min || c.Mark == opened {
		return g.print(c)
	}
	return nil
}

func (g *graph) print(c *calls.Call) error {
	f := g.format
	if !g.shallow(c.Depth) {
		return nil
	}
	if f.json {
		line := appendPlaceJSON(appendNumber(f.appendCallJSON(g.line[:0], c), `,"id":`, c.ID), c.ParentID, c.Depth)
		if c.Outcome == calls.Returned {
			line = appendSelfJSON(line, c.Self, c.SelfAtMost)
		}
		g.line = append(line, "}\n"...)
		return g.write(g.line)
	}
	if c.Outcome == calls.Returned {
		return g.endCall(c, f.appendResults(g.startCall(c, c.Duration), c.Exit))
	}
	return g.endCall(c, appendUnreturned(g.startCall(c, -1), c.Outcome))
}

// Leave implements [calls.Nester].
func (g *graph) Leave(c *calls.Call) error {
	hidden := g.needsResult || g.options.Min > 0 || !g.shallow(c.Depth)
	if g.format.json || c.Mark != opened && (hidden || c.Mark == left) {
		return nil
	}
	note := "  (left without returning)"
	switch {
	case c.FilteredOut && c.Exit == nil:
		note = "  (no result to filter)"
	case c.FilteredOut:
		note = "  (result filtered out)"
	}
	err := g.endCall(c, append(g.startCall(c, -1), note...))
	c.Mark = left
	return err
}

// startCall returns the lines that open the calls around c, and the start of its own last line.
func (g *graph) startCall(c *calls.Call, duration time.Duration) []byte {
	line := appendMargin(g.openAround(c.Parent()), duration, c.Depth)
	if c.Mark == opened {
		return append(append(line, "} "...), g.format.site(&c.Entry).name...)
	}
	return g.format.appendInvocation(line, &c.Entry)
}

func (g *graph) endCall(c *calls.Call, line []byte) error {
	if c.Mark == opened {
		g.line = append(line, '\n')
	} else {
		g.line = g.endFirstLine(line, c)
	}
	return g.tracks.add(&c.Entry, g.line, c.Parent() == nil, g.progress.Now())
}

func (g *graph) endFirstLine(line []byte, c *calls.Call) []byte {
	if c.Mark == left {
		line = append(line, "  (resumed)"...)
	}
	return g.format.endLine(line, &c.Entry)
}

// openAround returns the opening lines that inner and the calls around it still lack.
func (g *graph) openAround(inner *calls.Call) []byte {
	g.around = g.around[:0]
	for ; inner != nil && inner.Mark != opened; inner = inner.Parent() {
		g.around = append(g.around, inner)
	}
	line := g.line[:0]
	for _, c := range slices.Backward(g.around) {
		line = g.endFirstLine(append(g.format.appendInvocation(appendMargin(line, -1, c.Depth), &c.Entry), " {"...), c)
		c.Mark = opened
	}
	return line
}

// appendMargin appends the duration, unless it is negative, and the indent.
func appendMargin(dst []byte, duration time.Duration, depth int) []byte {
	var buf [32]byte
	shown := buf[:0]
	if duration >= 0 {
		shown = text.AppendDuration(shown, duration)
	}
	dst = append(append(dst, blanks[:max(durationWidth-utf8.RuneCount(shown), 0)]...), shown...)
	dst = append(dst, blanks[:2+2*min(depth, maxIndent)]...)
	if depth > maxIndent {
		dst = append(strconv.AppendInt(append(dst, '['), int64(depth), 10), "] "...)
	}
	return dst
}

func appendPlaceJSON(dst []byte, parentID uint64, depth int) []byte {
	dst = appendNumber(dst, `,"depth":`, depth)
	return appendKnown(append(dst, `,"parent":`...), int64(parentID), parentID != 0)
}

// appendSelfJSON gives an upper bound another key, so that nobody takes it for self time.
func appendSelfJSON(dst []byte, self time.Duration, atMost bool) []byte {
	if atMost {
		return appendNumber(dst, `,"self_ns":null,"self_at_most_ns":`, self)
	}
	return appendNumber(dst, `,"self_ns":`, self)
}

func (g *graph) Lost(loss model.Loss) error {
	if err := g.tracks.flushAll(); err != nil {
		return err
	}
	g.line = g.format.appendLoss(g.line[:0], loss)
	return g.write(g.line)
}

func (g *graph) idle(now uint64) error { return g.tracks.advance(now) }

func (g *graph) close(now uint64) error {
	if err := g.tracks.flushAll(); err != nil {
		return err
	}
	totals := slices.DeleteFunc(g.totals, func(t funcTotal) bool { return t.count+t.untimed+t.unfinished == 0 })
	slices.SortStableFunc(totals, func(a, b funcTotal) int { return cmp.Compare(b.total, a.total) })
	if g.format.json {
		return g.writeTotalsJSON(totals, period{g.progress.Start(), now})
	}
	return g.writeTotals(totals)
}

func (g *graph) writeTotalsJSON(totals []funcTotal, run period) error {
	ended := g.progress.Totals()
	lost := ended.Lost + ended.Unseen + ended.Unreadable
	for _, t := range totals {
		line := appendFuncJSON(append(g.line[:0], `{"type":"total"`...), g.table.Funcs[t.fn])
		line = appendNumber(line, `,"count":`, t.count)
		line = appendNumber(appendNumber(line, `,"untimed":`, t.untimed), `,"unfinished":`, t.unfinished)
		if t.count == 0 {
			line = append(line, `,"total_ns":null,"self_ns":null`...)
		} else {
			line = appendSelfJSON(appendNumber(line, `,"total_ns":`, t.total), t.self, t.selfAtMost)
		}
		line = appendKnown(append(appendPeriod(line, run), `,"lost":`...), int64(lost), ended.UnsizedGaps == 0)
		if err := g.write(append(line, "}\n"...)); err != nil {
			return err
		}
	}
	return nil
}

func (g *graph) writeTotals(totals []funcTotal) error {
	if len(totals) == 0 {
		return nil
	}
	columns := []table.Column{table.Right("COUNT"), table.Right("TOTAL"), table.Right("SELF")}
	anyUntimed := slices.ContainsFunc(totals, func(t funcTotal) bool { return t.untimed > 0 })
	if anyUntimed {
		columns = append(columns, table.Right("UNTIMED"))
	}
	anyUnfinished := slices.ContainsFunc(totals, func(t funcTotal) bool { return t.unfinished > 0 })
	if anyUnfinished {
		columns = append(columns, table.Right("UNFINISHED"))
	}
	label, rows := labeller(g.table.Funcs), make([][]string, len(totals))
	for i, t := range totals {
		rows[i] = []string{number(t.count), text.Duration(t.total), text.Duration(t.self)}
		switch {
		case t.count == 0:
			rows[i][1], rows[i][2] = absentLabel, absentLabel
		case t.selfAtMost:
			rows[i][2] = "<=" + rows[i][2]
		}
		if anyUntimed {
			rows[i] = append(rows[i], number(t.untimed))
		}
		if anyUnfinished {
			rows[i] = append(rows[i], number(t.unfinished))
		}
		rows[i] = append(rows[i], label(t.fn))
	}
	if err := g.w.WriteByte('\n'); err != nil {
		return err
	}
	return table.Write(g.w, append(columns, table.Left("FUNCTION")), rows)
}
