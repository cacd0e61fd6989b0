package view

import (
	"time"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/output/envelope"
)

// In JSON a graph is the trace view's objects, each with its place among the calls.

func (g *graph) writeHitJSON(hit *model.Hit, parentID uint64, depth int) error {
	line := g.format.appendPointJSON(g.line[:0], hit)
	line = appendPlaceJSON(line, parentID, depth)
	g.line = append(line, "}\n"...)
	return g.view.write(g.line)
}

func (g *graph) writeCallJSON(c *calls.Call) error {
	line := g.format.appendCallJSON(g.line[:0], c)
	line = envelope.AppendNumber(line, `,"id":`, c.ID)
	line = appendPlaceJSON(line, c.ParentID, c.Depth)
	switch c.Outcome {
	case calls.Returned:
		line = appendSelfJSON(line, c.Self, c.SelfAtMost)
	case calls.Untimed: // its type is "call" too, so it has the same keys
		line = append(line, `,"self_ns":null`...)
	}
	g.line = append(line, "}\n"...)
	return g.view.write(g.line)
}

func appendPlaceJSON(dst []byte, parentID uint64, depth int) []byte {
	dst = envelope.AppendNumber(dst, `,"depth":`, depth)
	return envelope.AppendIfKnown(dst, `,"parent":`, parentID, parentID != 0)
}

// appendSelfJSON gives an upper bound another key, so that nobody takes it for self time.
func appendSelfJSON(dst []byte, self time.Duration, atMost bool) []byte {
	if atMost {
		return envelope.AppendNumber(dst, `,"self_ns":null,"self_at_most_ns":`, self)
	}
	return envelope.AppendNumber(dst, `,"self_ns":`, self)
}
