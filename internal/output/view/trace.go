package view

import (
	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/text"
)

// trace prints a line for each hit, and for each call as it ends.
type trace struct {
	*View
	format *format
	line   []byte
}

func (f *format) appendWhen(dst []byte, hit *model.Hit) []byte {
	return append(f.appendTask(append(appendTime(dst, hit.Time), ' '), hit), ' ')
}

func (t *trace) Hit(hit *model.Hit, _ *calls.Call) error {
	f := t.format
	if f.json {
		t.line = append(f.appendPointJSON(t.line[:0], hit), "}\n"...)
	} else {
		t.line = f.endLine(f.appendPoint(f.appendWhen(t.line[:0], hit), hit), hit)
	}
	return t.write(t.line)
}

func (t *trace) Call(c *calls.Call) error {
	if t.progress.Full() {
		return nil
	}
	f := t.format
	if f.json {
		t.line = append(f.appendCallJSON(t.line[:0], c), "}\n"...)
	} else {
		line := f.appendInvocation(f.appendWhen(t.line[:0], &c.Entry), &c.Entry)
		if c.Outcome == calls.Returned {
			line = text.AppendDuration(append(f.appendResults(line, c.Exit), "  "...), c.Duration)
		} else {
			line = appendUnreturned(line, c.Outcome)
		}
		t.line = f.endLine(line, &c.Entry)
	}
	return t.write(t.line)
}

func (t *trace) Lost(loss model.Loss) error {
	t.line = t.format.appendLoss(t.line[:0], loss)
	return t.write(t.line)
}

func (*trace) idle(uint64) error  { return nil }
func (*trace) close(uint64) error { return nil }
