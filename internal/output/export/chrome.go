package export

import (
	"bytes"
	"maps"
	"slices"
	"strconv"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/text"
)

const (
	// Goroutines get thread ids beyond any that Linux gives.
	firstGoroutineTid = 1 << 22
	// maxTracks exceeds [calls.MaxOpen], so that some are always idle and can be forgotten.
	maxTracks = calls.MaxOpen + 10_000
)

// A call's Mark says where it is.
const (
	onTrack uint8 = iota + 1
	offTrack
)

// chrome writes the Trace Event format: a complete event for each call, as it ends.
//
// Slices of a track must nest, and the calls of a thread that switches between coroutines do not.
// So a call that its thread leaves is cut there, and goes on in a new slice if the thread comes back.
type chrome struct {
	*run
	tracks  map[trackKey]*track
	nextTid int
	// forgotAt is when tracks were last forgotten, and so the earliest that a resumed slice may start.
	forgotAt      uint64
	line, scratch []byte
	written       bool
	// needsResult says that only calls whose result passes the filter get a slice.
	needsResult bool
}

// trackKey is a thread, or a goroutine of a process.
type trackKey struct {
	pid, rawTid int
	goroutine   uint64
}

type track struct {
	pid, tid int
	comm     []byte
	// open holds the slices that have begun, outermost first.
	open []slice
	// reached is the latest start or end of a slice.
	reached uint64
}

type slice struct {
	call    *calls.Call
	start   uint64
	resumed bool
}

func newChrome(r *run) *chrome {
	r.w.WriteString(`{"displayTimeUnit":"ns","traceEvents":[`)
	return &chrome{run: r, tracks: map[trackKey]*track{}, nextTid: firstGoroutineTid, needsResult: r.table.NeedsResult()}
}

func (c *chrome) trackOf(hit *model.Hit) *track {
	key := trackKey{pid: hit.Pid, goroutine: hit.Goroutine}
	if hit.Goroutine == 0 {
		key.rawTid = hit.RawTid
	}
	t := c.tracks[key]
	if t != nil {
		return t
	}
	if len(c.tracks) >= maxTracks {
		maps.DeleteFunc(c.tracks, func(_ trackKey, t *track) bool { return len(t.open) == 0 })
		c.forgotAt = max(c.forgotAt, hit.Time)
	}
	t = &track{pid: hit.Pid, tid: hit.Tid}
	if hit.Goroutine != 0 {
		t.tid = c.nextTid
		c.nextTid++
	}
	if t.pid == 0 { // viewers take 0 for the idle task
		t.pid = t.tid
	}
	c.tracks[key] = t
	c.nameTrack(t, hit)
	return t
}

// visit returns the track of something that happens now, and follows the name of its thread.
func (c *chrome) visit(hit *model.Hit) *track {
	t := c.trackOf(hit)
	if comm := commOf(hit); hit.Goroutine == 0 && len(comm) > 0 && !bytes.Equal(comm, t.comm) {
		c.nameTrack(t, hit)
	}
	return t
}

func (c *chrome) nameTrack(t *track, hit *model.Hit) {
	t.comm = append(t.comm[:0], commOf(hit)...)
	name := text.AppendEscaped(nil, t.comm)
	if t.pid == hit.Tid || hit.Goroutine != 0 {
		c.writeName(t, "process_name", name)
	}
	if hit.Goroutine != 0 {
		name = appendHex([]byte("goroutine "), hit.Goroutine)
	}
	c.writeName(t, "thread_name", name)
}

func (c *chrome) writeName(t *track, kind string, name []byte) {
	if len(name) > 0 {
		c.w.Write(append(text.AppendJSON(append(c.begin("M", kind, t), `,"args":{"name":`...), name), "}}"...))
	}
}

// begin returns the start of an event, which is on no track if t is nil.
func (c *chrome) begin(phase, name string, t *track) []byte {
	line := c.line[:0]
	if c.written {
		line = append(line, ',')
	}
	c.written = true
	line = text.AppendJSON(append(append(append(line, "\n"+`{"ph":"`...), phase...), `","name":`...), name)
	if t == nil {
		return append(line, `,"pid":0,"tid":0,"s":"g"`...)
	}
	return appendInt(append(appendInt(append(line, `,"pid":`...), t.pid), `,"tid":`...), t.tid)
}

func (c *chrome) end(line []byte) error {
	c.line = append(line, "}}"...)
	return c.write(c.line)
}

func appendMicros(dst []byte, key string, ns uint64) []byte {
	dst = strconv.AppendUint(append(dst, key...), ns/1000, 10)
	return append(dst, '.', '0'+byte(ns/100%10), '0'+byte(ns/10%10), '0'+byte(ns%10))
}

func (t *track) push(call *calls.Call, start uint64, resumed bool) {
	t.reached = max(t.reached, start)
	t.open, call.Mark = append(t.open, slice{call, t.reached, resumed}), onTrack
}

// resume puts a call, and those around it, back on their track.
func (c *chrome) resume(t *track, call *calls.Call) {
	var chain []*calls.Call
	for ; call != nil && call.Mark == offTrack; call = call.Parent() {
		chain = append(chain, call)
	}
	for _, call := range slices.Backward(chain) {
		t.push(call, max(c.forgotAt, t.reached+1), true)
	}
}

func (c *chrome) Start(call *calls.Call) error {
	t := c.visit(&call.Entry)
	c.resume(t, call.Parent())
	t.push(call, call.Entry.Time, false)
	return nil
}

func (c *chrome) Call(call *calls.Call) error {
	if call.Outcome == calls.Returned {
		t := c.trackOf(&call.Entry)
		c.resume(t, call)
		return c.close(t, call, call.Exit.Time, "")
	}
	if call.Outcome == calls.Untimed {
		return c.markUntimed(call)
	}
	if call.Mark != onTrack {
		return nil // its slice already says that it was left
	}
	var at uint64
	if call.Outcome == calls.Running {
		at = c.progress.Now()
	}
	return c.close(c.trackOf(&call.Entry), call, at, call.Outcome.String())
}

// markUntimed writes an instant at the call's entry, as a slice would give it a length.
func (c *chrome) markUntimed(call *calls.Call) error {
	entry := &call.Entry
	t := c.trackOf(entry)
	if call.Mark == onTrack {
		if _, err := c.pop(t, call); err != nil {
			return err
		}
	}
	line := c.appendArgs(c.beginInstant(c.label(entry)+untimedMark, t, entry.Time), entry)
	return c.end(c.appendContext(line, entry))
}

// beginInstant returns the start of an event without a length, up to its arguments.
func (c *chrome) beginInstant(name string, t *track, time uint64) []byte {
	return append(appendMicros(c.begin("i", name, t), `,"s":"t","ts":`, time), `,"args":{`...)
}

func (c *chrome) Leave(call *calls.Call) error {
	if call.Mark != onTrack {
		return nil
	}
	t := c.trackOf(&call.Entry)
	if !c.needsResult {
		return c.close(t, call, 0, "left")
	}
	_, err := c.pop(t, call)
	return err
}

// pop takes a call off its track, and cuts the slices that are still open inside it.
func (c *chrome) pop(t *track, call *calls.Call) (slice, error) {
	for len(t.open) > 0 {
		top := t.open[len(t.open)-1]
		t.open, top.call.Mark = t.open[:len(t.open)-1], offTrack
		if top.call == call {
			return top, nil
		}
		if err := c.writeSlice(t, top, 0, "left"); err != nil {
			return slice{}, err
		}
	}
	return slice{call, t.reached, true}, nil
}

// close ends a slice at a time, or at 0 when its call was last known to be alive.
func (c *chrome) close(t *track, call *calls.Call, at uint64, unfinished string) error {
	s, err := c.pop(t, call)
	if err != nil {
		return err
	}
	return c.writeSlice(t, s, at, unfinished)
}

func (c *chrome) writeSlice(t *track, s slice, at uint64, unfinished string) error {
	entry, name := &s.call.Entry, c.label(&s.call.Entry)
	switch {
	case unfinished != "":
		// Viewers add ts and dur as floats, so slices that end together could seem to cross.
		name, at = name+" (unfinished)", max(at, t.reached+1)
	case s.resumed:
		name += " (resumed)"
	}
	t.reached = max(t.reached, at)
	line := appendMicros(appendMicros(c.begin("X", name, t), `,"ts":`, s.start), `,"dur":`, t.reached-s.start)
	line = c.appendContext(c.appendArgs(append(line, `,"args":{`...), entry), entry)
	if unfinished != "" {
		return c.end(text.AppendJSON(appendKey(line, "[unfinished]"), unfinished))
	}
	if s.resumed {
		line = appendInt(appendKey(line, "[duration_ns]"), s.call.Duration)
	}
	return c.end(c.appendReturn(line, s.call.Exit))
}

func (c *chrome) Hit(hit *model.Hit, within *calls.Call) error {
	t, name := c.visit(hit), c.label(hit)
	c.resume(t, within)
	t.reached = max(t.reached, hit.Time)
	switch {
	case hit.Probe.Tail:
		name += " (tail call)"
	case hit.Probe.Leaves():
		name += " (return)"
	}
	line := c.beginInstant(name, t, hit.Time)
	if hit.Probe.Leaves() {
		line = c.appendReturn(line, hit)
	} else {
		line = c.appendArgs(line, hit)
	}
	return c.end(c.appendContext(line, hit))
}

func (c *chrome) Lost(loss model.Loss) error {
	line := append(appendMicros(c.begin("i", lossText(loss), nil), `,"ts":`, loss.Time), `,"args":{`...)
	if loss.CPU >= 0 {
		line = appendInt(appendKey(line, "cpu"), loss.CPU)
	}
	return c.end(line)
}

func appendKey(dst []byte, key string) []byte {
	if dst[len(dst)-1] != '{' {
		dst = append(dst, ',')
	}
	return append(text.AppendJSON(dst, key), ':')
}

// appendValue keeps to numbers and strings, which every viewer shows, and to text for what JSON would round or hide.
func (c *chrome) appendValue(dst []byte, v *value.Value, slots *value.Slots) []byte {
	c.scratch = v.AppendText(c.scratch[:0], slots)
	switch {
	case isExactNumber(c.scratch):
		return append(dst, c.scratch...)
	case isWholeString(c.scratch) && v.Kind != value.Bytes:
		return v.AppendJSON(dst, slots)
	}
	return text.AppendJSON(dst, c.scratch)
}

func (c *chrome) appendArgs(dst []byte, hit *model.Hit) []byte {
	for i := range hit.Probe.Values {
		dst = c.appendValue(appendKey(dst, argName(hit.Probe.Values, i)), &hit.Probe.Values[i], &hit.Slots)
	}
	return dst
}

func (c *chrome) appendReturn(dst []byte, exit *model.Hit) []byte {
	switch values := results(exit); {
	case len(values) == 1:
		return c.appendValue(appendKey(dst, "return"), &values[0], &exit.Slots)
	case len(values) > 1:
		c.scratch = appendResults(c.scratch[:0], exit)
		return text.AppendJSON(appendKey(dst, "return"), c.scratch)
	}
	return dst
}

func (c *chrome) appendContext(dst []byte, hit *model.Hit) []byte {
	switch {
	case len(hit.Stack) > 0:
		c.scratch = appendStack(c.scratch[:0], hit.Stack)
		return text.AppendJSON(appendKey(dst, "[stack]"), c.scratch)
	case hit.Caller.Name != "":
		return text.AppendJSON(appendKey(dst, "[caller]"), hit.Caller.Name)
	}
	return dst
}

func (*chrome) caveats() []string { return nil }

func (c *chrome) finish(end closing) error {
	for _, warning := range end.warnings {
		if err := c.end(append(appendMicros(c.begin("i", warning, nil), `,"ts":`, end.Time), `,"args":{`...)); err != nil {
			return err
		}
	}
	return c.write(append(text.AppendJSON([]byte("\n"+`],"otherData":{"summary":`), end.headline), "}}\n"...))
}
