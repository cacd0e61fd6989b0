package scheduler

import (
	"slices"
	"testing"
	"time"
)

func TestSamplesAreSparseOnlyWhileACPUSwitchesOften(t *testing.T) {
	var p pace
	var now uint64
	for _, step := range []struct {
		name          string
		length        time.Duration
		first, second uint64
		changes       []int
	}{
		{"each CPU is below the limit", time.Second, 3000, 3000, nil},
		{"one is above it", time.Second, 10, 5000, []int{1}},
		{"between the limits", time.Second, 3000, 3000, nil},
		{"too short a pause to tell", time.Millisecond, 0, 0, nil},
		{"the threads move", time.Second, 5000, 0, []int{0, 1}},
		{"calm", time.Second, 1000, 1000, []int{0}},
	} {
		now += uint64(step.length)
		p.of(0).switches += step.first
		p.of(1).switches += step.second
		if got := p.changes(now); !slices.Equal(got, step.changes) {
			t.Errorf("%s: %v changed, want %v", step.name, got, step.changes)
		}
	}
}
