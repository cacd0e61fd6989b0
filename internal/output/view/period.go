package view

import (
	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/output/envelope"
)

// period is the time that a set of rows covers.
type period struct{ from, to uint64 }

func (p period) length() uint64 { return p.to - min(p.from, p.to) }

// closeRowJSON ends a row with its period and the events that were lost in it.
func (t times) closeRowJSON(dst []byte, p period, losses aggregate.Losses) []byte {
	dst = envelope.AppendPeriod(dst, p.to, p.length())
	dst = t.appendJSON(dst, p.to)
	dst = envelope.AppendIfKnown(dst, `,"lost":`, losses.Events, losses.UnsizedGaps == 0)
	return append(dst, "}\n"...)
}
