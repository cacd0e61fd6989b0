package export

import (
	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/output/envelope"
	"github.com/uprobe/uprobe/internal/text"
)

// The two events of an asynchronous slice, which viewers draw on tracks of its own.
const (
	asyncBeginPhase phase = "b"
	asyncEndPhase   phase = "e"
)

// writeKeyed writes a span that pairs by a key. Such spans overlap freely, so no thread's track can hold them.
func (c *chrome) writeKeyed(call *calls.Call) error {
	entry := &call.Entry
	t, name, length := c.visit(entry), c.run.label(entry), call.Duration
	if call.Outcome != calls.Returned {
		name, length = name+" (unfinished)", call.Lasted
	}
	line := c.beginAsync(asyncBeginPhase, name, t, call.ID, entry.Time)
	if err := c.end(c.appendContext(c.appendArgs(line, entry), entry)); err != nil {
		return err
	}
	line = c.beginAsync(asyncEndPhase, name, t, call.ID, entry.Time+uint64(length))
	if call.Outcome != calls.Returned {
		return c.end(text.AppendJSON(envelope.AppendKey(line, "[unfinished]"), call.Outcome.String()))
	}
	return c.end(c.appendReturn(line, call.Exit))
}

func (c *chrome) beginAsync(kind phase, name string, t *track, id, time uint64) []byte {
	line := append(c.begin(kind, name, t), `,"cat":"span","id":"`...)
	line = append(appendHex(line, id), '"')
	return append(appendMicros(line, `,"ts":`, time), `,"args":{`...)
}
