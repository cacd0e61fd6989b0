package export

import (
	"bytes"
	"maps"
	"slices"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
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

// trackKey is a thread, or a goroutine of a process.
type trackKey struct {
	pid, rawTid int
	goroutine   uint64
}

// track is one row of a viewer.
type track struct {
	pid, tid int
	comm     []byte
	// open holds the slices that have begun, outermost first.
	open []slice
	// reached is the latest start or end of a slice.
	reached uint64
	// filled has, in order, the slices that have been written inside the open ones, if states are shown.
	filled []stretch
}

// slice is a call, or the part of it since its thread came back to it.
type slice struct {
	call    *calls.Call
	start   uint64
	resumed bool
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
		c.recountFilled()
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

// push begins a slice.
func (t *track) push(call *calls.Call, start uint64, resumed bool) {
	t.reached = max(t.reached, start)
	t.open = append(t.open, slice{call: call, start: t.reached, resumed: resumed})
	call.Mark = onTrack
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

// pop takes a call off its track, and cuts the slices that are still open inside it.
func (c *chrome) pop(t *track, call *calls.Call) (slice, error) {
	for len(t.open) > 0 {
		top := t.open[len(t.open)-1]
		t.open = t.open[:len(t.open)-1]
		top.call.Mark = offTrack
		if top.call == call {
			return top, nil
		}
		if err := c.writeSlice(t, top, lastKnownAlive, leftReason); err != nil {
			return slice{}, err
		}
	}
	return slice{call: call, start: t.reached, resumed: true}, nil
}
