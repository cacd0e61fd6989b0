package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

const millisecond = uint64(time.Millisecond)

func TestATimeThatOurClockCannotHaveGiven(t *testing.T) {
	const unreadAt, now = 500 * millisecond, 520 * millisecond
	for stamp, want := range map[uint64]bool{510: false, 520: false, 470: false, 525: true, 390: true} {
		if got := isImpossible(stamp*millisecond, unreadAt, now); got != want {
			t.Errorf("%d ms is impossible: %t", stamp, got)
		}
	}
}

// skewedWaits has a thread wait for 50 of every 60 ms. The samples of the waits from 5 to 19 are on another clock.
func skewedWaits(skew time.Duration, waits int) (all []observation) {
	for i := range waits {
		from := uint64(1000+60*i) * millisecond
		sampled := from - 1
		if i >= 5 && i < 20 {
			sampled += uint64(skew)
		}
		sample := about(by(stopSample, sampled, 0, 1), at(fmt.Sprint(from)))
		all = append(all, sample, by(switchedOut, from, 0, 1), by(switchedIn, from+50*millisecond, 0, 1))
	}
	slices.SortStableFunc(all, func(a, b observation) int { return cmp.Compare(a.time, b.time) })
	return all
}

func TestNoWaitGetsTheStackOfAnother(t *testing.T) {
	const waits = 60
	for _, skew := range []int{0, 5, 15, -5, -30, -65, -90} {
		sink := new(transcript)
		tracker := newTracker(new(eventSet), nil, &quotas{byPid: map[int]lookup{1: {time: 1 << 62}}}, new(snapshots))
		tracker.sink = sink
		for _, seen := range append([]observation{by(born, 1, 0, 1)}, skewedWaits(time.Duration(skew)*time.Millisecond, waits)...) {
			if err := tracker.take(&seen); err != nil {
				t.Fatal(err)
			}
		}
		withStack := 0
		for _, line := range sink.lines {
			wait, place, hasStack := strings.Cut(line, " at ")
			if !hasStack {
				continue
			}
			withStack++
			if wait != "blocked "+place {
				t.Errorf("skew %d ms: %s", skew, line)
			}
		}
		// The stacks are back a second after the other tool has gone.
		if withStack < 25 || skew == 0 && withStack != waits {
			t.Errorf("skew %d ms: %d waits have a stack", skew, withStack)
		}
	}
}
