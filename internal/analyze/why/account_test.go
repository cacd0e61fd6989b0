package why

import (
	"slices"
	"testing"
)

func TestALongRunOnACPULeavesNoGapInTheIntervals(t *testing.T) {
	const samples = 3 * MaxIntervals
	var log []Interval
	for i := range uint64(samples) {
		log = append(log, Interval{Start: i, End: i + 1, Cause: Cause{State: OnCPU}})
	}
	blocked := Interval{Start: samples, End: samples + 1, Cause: Cause{State: Blocked}}
	var a account
	a.add(append(log, blocked), "f", new(shapes), MaxIntervals)
	if want := []Interval{{End: samples, Cause: Cause{State: OnCPU}}, blocked}; !slices.Equal(a.intervals, want) {
		t.Errorf("got %d intervals, from %+v", len(a.intervals), a.intervals[0])
	}
}
