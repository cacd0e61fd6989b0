package view

import (
	"time"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/output/envelope"
	"github.com/uprobe/uprobe/internal/text"
)

// appendUnreturnedCall says what became of a call whose return was not seen, and how long it has lasted.
func appendUnreturnedCall(dst []byte, c *calls.Call) []byte {
	dst = appendUnreturned(dst, c.Outcome)
	switch {
	case c.Lasted == 0 || c.Outcome == calls.Untimed:
		return dst
	case !c.Open():
		return appendAtLeast(dst, c)
	case c.Presence == calls.Inside:
		return text.AppendDuration(append(dst, ", still running after "...), c.Lasted)
	case c.Entry.Probe.Span != nil:
		return text.AppendDuration(append(dst, ", no end after "...), c.Lasted)
	}
	return text.AppendDuration(append(dst, ", no end seen in "...), c.Lasted)
}

func appendAtLeast(dst []byte, c *calls.Call) []byte {
	if c.Lasted == 0 {
		return dst
	}
	return text.AppendDuration(append(dst, " after at least "...), c.Lasted)
}

// appendLastedJSON gives an age another key than a bound, and neither that of a duration.
func appendLastedJSON(dst []byte, c *calls.Call) []byte {
	if !c.Open() {
		return envelope.AppendNumber(dst, `,"at_least_ns":`, c.Lasted)
	}
	if c.Presence == calls.Inside {
		dst = append(dst, `,"running":true`...)
	}
	return envelope.AppendNumber(dst, `,"age_ns":`, c.Lasted)
}

// announcedAge is how old a call must be to get a line before its end. Most slow calls end sooner, and have just one.
const announcedAge = time.Second

// announced is the Mark of a call that has had such a line.
const announced uint8 = 1

// Running implements [pipeline.CallWatcher]. A trace of slow calls must not be silent on one that hangs.
func (v *View) Running(c *calls.Call) error {
	t, isTrace := v.body.(*trace)
	if !isTrace || v.table.Selection.IsZero() || c.Lasted < announcedAge || c.Mark == announced {
		return nil
	}
	c.Mark = announced
	f, line := t.format, v.w.AvailableBuffer()
	if f.json {
		line = f.appendEventJSON(line, envelope.Running, &c.Entry, nil, false)
		line = append(envelope.AppendNumber(line, `,"age_ns":`, c.Lasted), "}\n"...)
	} else {
		line = f.appendInvocation(f.appendWhen(line, &c.Entry), &c.Entry)
		line = text.AppendDuration(append(line, "  still running after "...), c.Lasted)
		line = f.endLine(line, &c.Entry)
	}
	return v.write(line)
}
