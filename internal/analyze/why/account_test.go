package why

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/model"
)

// A script is the intervals of a call, one after another.
type script struct {
	intervals []Interval
	spent     Split
}

func (s *script) add(state State, length time.Duration, stack string) {
	start := uint64(s.spent.Sum())
	s.spent[state] += length
	s.intervals = append(s.intervals, Interval{start, uint64(s.spent.Sum()), Cause{State: state, Stack: stackOf(stack)}})
}

func (s *script) causes() []Share {
	var call account
	call.add(s.intervals, "handle", new(shapes), MaxIntervals)
	return call.causes(s.spent[OnCPU])
}

func timeUnder(causes []Share, function string) (sum time.Duration) {
	for _, cause := range causes {
		if slices.ContainsFunc(cause.Stack.Frames(), func(frame model.Frame) bool { return frame.Func == function }) {
			sum += cause.Time
		}
	}
	return sum
}

func TestAWaitKeepsItsCauseAfterManyStacksOnCPU(t *testing.T) {
	var call script
	for i := range 2 * maxCallCauses {
		call.add(OnCPU, 1, fmt.Sprint("f", i))
	}
	call.add(Blocked, 8000, "read")
	if got := spell(call.causes()[:1]); got != "8000 blocked <read" {
		t.Error(got)
	}
}

func TestALongWaitKeepsItsCauseAfterManyOthers(t *testing.T) {
	var call script
	for i := range 3 * maxCallCauses {
		call.add(Blocked, 2, fmt.Sprint("f", i))
	}
	for range 5000 {
		call.add(Blocked, 1, "read")
		call.add(Blocked, 1, "write")
	}
	causes := call.causes()
	if got := spell(causes[:2]); got != "5000 blocked <read; 5000 blocked <write" || !causes[2].Rest {
		t.Error(spell(causes[:3]))
	}
	if sum := sumOf(causes).Time; sum != call.spent.Sum() || len(causes) > maxCallCauses {
		t.Errorf("%d causes have %v of %v", len(causes), sum, call.spent.Sum())
	}
}

func TestLateWorkOnCPUGetsItsShareAfterManyStacks(t *testing.T) {
	const each = 10 * maxCallCauses
	var call script
	for _, phase := range []string{"plan", "scan", "sort"} {
		for i := range each {
			call.add(OnCPU, 1, fmt.Sprint("f", i, " ", phase, " handle"))
		}
	}
	for range each {
		call.add(OnCPU, 1, "spin handle")
	}
	causes := call.causes()
	for _, phase := range []string{"plan", "scan", "sort", "spin"} {
		if got := timeUnder(causes, phase); got < each*8/10 || got > each*12/10 {
			t.Errorf("%s has %d of its %d", phase, got, each)
		}
	}
	if sum := sumOf(causes); sum.Time != 4*each || sum.Samples != 4*each || len(causes) > maxCallCauses {
		t.Errorf("%d causes have %+v", len(causes), sum)
	}
	if spell(causes) != spell(call.causes()) {
		t.Error("the same call has two answers")
	}
}
