package events

import "math"

// parseVerboseColumns reads what follows a task's name under the options latency-format and verbose:
// "281   1 255 0000000f 00000000 [154d57256] 5718241.878ms (+0.008ms): ".
// The number in brackets is the time, in microseconds unless the clock is a counter.
func (e *Event) parseVerboseColumns(c *cursor) bool {
	tid, hasTID := c.id()
	c.spaces()
	cpu, hasCPU := c.id()
	if !hasTID || !hasCPU {
		return false
	}
	const skipped = 3 // the flags, the depth of preemption and the line's number
	for range skipped {
		c.spaces()
		if _, ok := c.hex(); !ok {
			return false
		}
	}
	if !c.takeString(" [") {
		return false
	}
	time, ok := c.hex()
	if !ok || !c.takeString("] ") {
		return false
	}
	c.decimal()
	ticks := c.word() == ""
	if !c.takeString(" (") || c.word() == "" || !c.spaces() {
		return false
	}
	if !ticks {
		if time > math.MaxUint64/1000 {
			return false
		}
		time *= 1000
	}
	e.TID, e.CPU, e.Time, e.Ticks = tid, cpu, time, ticks
	return true
}
