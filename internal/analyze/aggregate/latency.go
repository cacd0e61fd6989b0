package aggregate

import "time"

// Latency is the durations of a row's calls. D is what the output keeps to describe a slow call.
type Latency[D any] struct {
	Durations Histogram[time.Duration]
	// Slowest starts with the slowest call. Of two that are equal, the earlier comes first.
	Slowest []SlowCall[D]
	// Unreturned is of the calls that have been counted, and open, unless nil, holds those that have yet to end.
	Unreturned Unreturned
	open       *Latency[D]
	// keep is the query's Slowest.
	keep int
}

// SlowCall is one of the slowest calls of a row.
type SlowCall[D any] struct {
	Duration time.Duration
	// AtLeast says that the call has not returned, so that Duration is only how long it has lasted.
	AtLeast     bool
	Description D
}

// isSlow reports whether a call belongs among the slowest, of which keep are kept.
func (l *Latency[D]) isSlow(duration time.Duration, keep int) bool {
	return len(l.Slowest) < keep || duration > l.Slowest[keep-1].Duration
}

// insertSlow makes room for a slow call. Its description is at first that of the call that it pushed out, if any.
func (l *Latency[D]) insertSlow(duration time.Duration, keep int) *SlowCall[D] {
	if len(l.Slowest) < keep {
		l.Slowest = append(l.Slowest, SlowCall[D]{})
	}
	i := len(l.Slowest) - 1
	l.Slowest[i].Duration, l.Slowest[i].AtLeast = duration, false
	for ; i > 0 && l.Slowest[i-1].Duration < duration; i-- {
		l.Slowest[i-1], l.Slowest[i] = l.Slowest[i], l.Slowest[i-1]
	}
	return &l.Slowest[i]
}
