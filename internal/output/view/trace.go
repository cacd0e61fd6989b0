package view

import (
	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/text"
)

// trace prints a line for each hit, and for each call as it ends.
// It builds each in the free part of the writer's buffer, so that writing it moves nothing.
type trace struct {
	view   *View
	format *format
}

func (t *trace) Hit(hit *model.Hit, _ *calls.Call) error {
	f, line := t.format, t.view.w.AvailableBuffer()
	if f.json {
		line = append(f.appendPointJSON(line, hit), "}\n"...)
	} else {
		line = f.appendWhen(line, hit)
		line = f.appendPoint(line, hit)
		line = f.endLine(line, hit)
	}
	return t.view.write(line)
}

func (t *trace) Call(c *calls.Call) error {
	if t.view.progress.Full() {
		return nil
	}
	f, line := t.format, t.view.w.AvailableBuffer()
	if f.json {
		line = append(f.appendCallJSON(line, c), "}\n"...)
	} else {
		line = f.appendWhen(line, &c.Entry)
		line = f.appendInvocation(line, &c.Entry)
		if c.Outcome == calls.Returned {
			line = f.appendResults(line, c.Exit)
			line = text.AppendDuration(append(line, "  "...), c.Duration)
			line = appendInflated(line, c)
		} else {
			line = appendUnreturnedCall(line, c)
		}
		line = f.endLine(line, &c.Entry)
	}
	return t.view.write(line)
}

func (t *trace) Lost(loss model.Loss) error {
	return t.view.write(t.format.appendLoss(t.view.w.AvailableBuffer(), loss))
}

func (*trace) idle(uint64) error  { return nil }
func (*trace) close(uint64) error { return nil }
