package scheduler

import (
	"testing"
	"time"
)

func TestSamplesAreSparseOnlyWhileACPUSwitchesOften(t *testing.T) {
	p := pace{switches: map[int32]uint64{}}
	var now uint64
	for _, step := range []struct {
		name          string
		length        time.Duration
		first, second uint64
		changes       bool
	}{
		{"each CPU is below the limit", time.Second, 3000, 3000, false},
		{"one is above it", time.Second, 10, 5000, true},
		{"between the limits", time.Second, 3000, 0, false},
		{"too short a pause to tell", time.Millisecond, 0, 0, false},
		{"calm", time.Second, 1000, 1000, true},
	} {
		now += uint64(step.length)
		p.switches[0] += step.first
		p.switches[1] += step.second
		if p.changes(now) != step.changes {
			t.Errorf("%s: sparse is %v", step.name, p.sparse)
		}
	}
}
