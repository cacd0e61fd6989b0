package view

import (
	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
)

// A call's Mark says how much of it has been printed.
const (
	unprinted uint8 = iota
	// opened means that its first line has been, with a brace that is still to be closed.
	opened
	// left means that it was closed without a return, and may yet be resumed.
	left
)

// graph prints calls inside their callers. A caller's opening line is printed
// only once something inside it is, so nothing waits for a long call to return.
//
// This file decides what is shown. graph_text.go and graph_json.go say how.
type graph struct {
	view   *View
	format *format
	tracks tracks
	totals *graphTotals
	// dropsCalls says that only the calls that pass the filters as they end are shown for their own sake.
	dropsCalls bool

	// These are reused from event to event.
	line   []byte
	around []*calls.Call
}

func newGraph(v *View) *graph {
	format := newFormat(v)
	return &graph{
		view:       v,
		format:     format,
		tracks:     tracks{w: v.w, format: format, byKey: map[uint64]*track{}},
		totals:     newGraphTotals(v),
		dropsCalls: v.table.DropsCalls(),
	}
}

func (g *graph) tooDeep(depth int) bool {
	limit := g.view.options.Depth
	return limit != 0 && depth >= limit
}

func (g *graph) Hit(hit *model.Hit, within *calls.Call) error {
	g.totals.addHit(hit)
	var depth int
	var parentID uint64
	if within != nil {
		depth, parentID = within.Depth+1, within.ID
	}
	switch {
	case g.tooDeep(depth), g.view.options.Min > 0: // a hit has no duration, so any minimum hides it
		return nil
	case g.format.json:
		return g.writeHitJSON(hit, parentID, depth)
	}
	return g.writeHitText(hit, within, depth)
}

func (g *graph) Call(c *calls.Call) error {
	g.totals.addCall(c)
	switch {
	case !g.shows(c):
		return nil
	case g.format.json:
		return g.writeCallJSON(c)
	}
	return g.writeCallText(c)
}

// shows reports whether a call that has ended gets its last line.
func (g *graph) shows(c *calls.Call) bool {
	switch {
	case g.tooDeep(c.Depth):
		return false
	case c.Mark == opened:
		return true
	case c.Outcome == calls.Returned:
		return c.Duration >= g.view.options.Min
	case c.Outcome.Unfinished() && (c.Mark == left || g.view.progress.Full()):
		return false
	}
	return c.Lasted >= g.view.options.Min
}

// Leave implements [calls.Nester].
func (g *graph) Leave(c *calls.Call) error {
	if g.format.json || c.Mark == left {
		return nil
	}
	hidden := g.dropsCalls || g.view.options.Min > 0 || g.tooDeep(c.Depth)
	if hidden && c.Mark == unprinted {
		return nil
	}
	err := g.writeLeftText(c)
	c.Mark = left
	return err
}

func (g *graph) Lost(loss model.Loss) error {
	if err := g.tracks.flushAll(); err != nil {
		return err
	}
	g.line = g.format.appendLoss(g.line[:0], loss)
	return g.view.write(g.line)
}

func (g *graph) idle(now uint64) error { return g.tracks.advance(now) }

func (g *graph) close(now uint64) error {
	if err := g.tracks.flushAll(); err != nil {
		return err
	}
	return g.totals.write(period{g.view.progress.Start(), now})
}
