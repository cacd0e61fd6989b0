package view

import (
	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/text"
)

// trace prints a line for each hit, and for each call as it ends.
type trace struct {
	view   *View
	format *format
	line   []byte
}

func (t *trace) Hit(hit *model.Hit, _ *calls.Call) error {
	f := t.format
	if f.json {
		t.line = append(f.appendPointJSON(t.line[:0], hit), "}\n"...)
	} else {
		line := f.appendWhen(t.line[:0], hit)
		line = f.appendPoint(line, hit)
		t.line = f.endLine(line, hit)
	}
	return t.view.write(t.line)
}

func (t *trace) Call(c *calls.Call) error {
	if t.view.progress.Full() {
		return nil
	}
	f := t.format
	if f.json {
		t.line = append(f.appendCallJSON(t.line[:0], c), "}\n"...)
	} else {
		line := f.appendWhen(t.line[:0], &c.Entry)
		line = f.appendInvocation(line, &c.Entry)
		if c.Outcome == calls.Returned {
			line = f.appendResults(line, c.Exit)
			line = text.AppendDuration(append(line, "  "...), c.Duration)
			line = appendInflated(line, c)
		} else {
			line = appendUnreturnedCall(line, c)
		}
		t.line = f.endLine(line, &c.Entry)
	}
	return t.view.write(t.line)
}

func (t *trace) Lost(loss model.Loss) error {
	t.line = t.format.appendLoss(t.line[:0], loss)
	return t.view.write(t.line)
}

func (*trace) idle(uint64) error  { return nil }
func (*trace) close(uint64) error { return nil }
