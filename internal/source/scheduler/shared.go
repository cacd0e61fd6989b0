package scheduler

import "time"

// Without the tracepoints, a stop is sampled by the software event for switches. Some kernels, such as 6.12, prepare one
// such sample for all the events that ask for it. So where another tool samples the same thread, ours can have that
// tool's id, and a time on that tool's clock. With such a time it could pass for the sample of another switch.

const (
	// longestStall is how long a CPU may be held up between stamping a record and making it readable.
	longestStall = uint64(100 * time.Millisecond)
	// doubtLasts is how long a sample that fits no switch speaks against the samples after it.
	doubtLasts = uint64(time.Second)
)

// isImpossible reports a time that our clock cannot have given to a record that came between unreadAt and now.
func isImpossible(stamp, unreadAt, now uint64) bool {
	return stamp > now+commitMargin || stamp+longestStall < unreadAt
}

// A doubt withholds the stacks of stops while their samples may be on another clock.
type doubt struct {
	// until is 0 as long as every sample has fitted a switch.
	until uint64
	// excusedUntil ends the latest loss, in which a switch may lack its record.
	excusedUntil uint64
}

// raise notes a sample that fits no switch.
func (d *doubt) raise(now uint64) {
	if now > d.excusedUntil {
		d.until = max(d.until, now+doubtLasts)
	}
}

// allows reports whether a sample is that of a switch. A hypervisor can hold the two apart, so a gap between them
// counts only once there has been a doubt.
func (d *doubt) allows(sampled, switched uint64) bool {
	later := max(sampled, switched)
	if d.until != 0 && later-min(sampled, switched) > commitMargin {
		d.until = later + doubtLasts
	}
	return later >= d.until
}

// stackOf returns the snapshot of a stop's sample, or nil if it may be of another switch than the thread's latest.
func (t *tracker) stackOf(th *thread, sample *observation) *snapshot {
	if t.doubt.allows(sample.time, th.since) {
		return sample.snapshot
	}
	t.snapshots.put(sample.snapshot)
	return nil
}
