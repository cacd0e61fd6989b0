package export

import (
	"strconv"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/output/envelope"
	"github.com/uprobe/uprobe/internal/text"
)

// phase is a kind of event in the Trace Event format.
type phase string

const (
	metadataPhase phase = "M"
	completePhase phase = "X"
	instantPhase  phase = "i"
)

func (c *chrome) writeName(t *track, kind string, name []byte) {
	if len(name) == 0 {
		return
	}
	line := append(c.begin(metadataPhase, kind, t), `,"args":{"name":`...)
	_ = c.end(text.AppendJSON(line, name)) // the writer keeps its error for the next event
}

// begin returns the start of an event, which is on no track if t is nil.
func (c *chrome) begin(kind phase, name string, t *track) []byte {
	line := c.line[:0]
	if c.written {
		line = append(line, ',')
	}
	c.written = true
	line = append(line, "\n"+`{"ph":"`...)
	line = append(line, kind...)
	line = text.AppendJSON(append(line, `","name":`...), name)
	if t == nil {
		return append(line, `,"pid":0,"tid":0,"s":"g"`...)
	}
	line = appendInt(append(line, `,"pid":`...), t.pid)
	return appendInt(append(line, `,"tid":`...), t.tid)
}

// beginInstant returns the start of an event without a length, up to its arguments. With no track it spans them all.
func (c *chrome) beginInstant(name string, t *track, time uint64) []byte {
	line := c.begin(instantPhase, name, t)
	if t != nil {
		line = append(line, `,"s":"t"`...)
	}
	line = appendMicros(line, `,"ts":`, time)
	return append(line, `,"args":{`...)
}

// beginSlice returns the start of an event with a length, up to its arguments.
func (c *chrome) beginSlice(name string, t *track, start, length uint64) []byte {
	line := c.begin(completePhase, name, t)
	line = appendMicros(line, `,"ts":`, start)
	line = appendMicros(line, `,"dur":`, length)
	return append(line, `,"args":{`...)
}

// end closes the arguments and the event, and writes it.
func (c *chrome) end(line []byte) error {
	c.line = append(line, "}}"...)
	return c.run.write(c.line)
}

// appendMicros appends a key, and nanoseconds as microseconds with three decimals.
func appendMicros(dst []byte, key string, ns uint64) []byte {
	dst = strconv.AppendUint(append(dst, key...), ns/1000, 10)
	return append(dst, '.', '0'+byte(ns/100%10), '0'+byte(ns/10%10), '0'+byte(ns%10))
}

// appendValue keeps to numbers and strings, which every viewer shows, and to text for what JSON would round or hide.
func (c *chrome) appendValue(dst []byte, v *value.Value, slots *value.Slots) []byte {
	c.scratch = v.AppendCell(c.scratch[:0], slots)
	switch {
	case isExactNumber(c.scratch):
		return append(dst, c.scratch...)
	case isWholeString(c.scratch) && v.Kind != value.Bytes && v.Rich == nil:
		return v.AppendJSON(dst, slots)
	}
	return text.AppendJSON(dst, c.scratch)
}

func (c *chrome) appendArgs(dst []byte, hit *model.Hit) []byte {
	for i := range hit.Probe.Values {
		dst = c.appendValue(envelope.AppendKey(dst, argName(hit.Probe.Values, i)), &hit.Probe.Values[i], &hit.Slots)
	}
	return dst
}

func (c *chrome) appendReturn(dst []byte, exit *model.Hit) []byte {
	for _, v := range exit.After() {
		dst = c.appendValue(envelope.AppendKey(dst, model.AfterPrefix+v.Name), v, &exit.Slots)
	}
	switch values := results(exit); {
	case len(values) == 1:
		return c.appendValue(envelope.AppendKey(dst, "return"), &values[0], &exit.Slots)
	case len(values) > 1:
		c.scratch = appendResults(c.scratch[:0], exit)
		return text.AppendJSON(envelope.AppendKey(dst, "return"), c.scratch)
	}
	return dst
}

// appendContext appends the stack or the caller. Brackets keep such keys apart from the names of arguments.
func (c *chrome) appendContext(dst []byte, hit *model.Hit) []byte {
	switch {
	case len(hit.Stack.Frames()) > 0:
		c.scratch = c.run.stacks.Append(c.scratch[:0], hit.Stack)
		return text.AppendJSON(envelope.AppendKey(dst, "[stack]"), c.scratch)
	case hit.Caller.Func != "":
		return text.AppendJSON(envelope.AppendKey(dst, "[caller]"), hit.Caller.Func)
	}
	return dst
}
