package why

import (
	"cmp"
	"math/bits"
	"slices"
	"time"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/sorting"
)

// MaxIntervals is the most that are kept of one call.
const MaxIntervals = 512

// An account is the details of one call.
type account struct {
	// In shares, each sample so far stands for the time on CPU since the last, as the period can change in a call.
	shares shares
	// sampled is the sum of those times, and unsampled what has gone by since.
	sampled, unsampled time.Duration
	// first is the first sample, until a second shows the period. The call's start has cut its own gap short.
	first     *Share
	intervals []Interval
}

// add takes a call's next intervals, and keeps at most so many of them all.
func (a *account) add(intervals []Interval, function string, shapes *shapes, most int) {
	for _, interval := range intervals {
		own := shapes.of(interval.Stack, function, interval.State == OnCPU)
		other := shapes.of(interval.OtherStack, "", false)
		if interval.Reason == model.OnLock {
			interval.Reason = own.lockReason()
		}
		interval.Stack, interval.OtherStack = own.stack, other.stack
		if interval.End > interval.Start {
			a.intervals = append(a.intervals, interval)
		}

		share := Share{Cause: interval.Cause, Time: interval.Duration()}
		switch {
		case interval.State == Runnable: // where it happened to be is no cause
			share.Stack, own = nil, shape{}
		case interval.State == OnCPU && interval.Stack == nil:
			a.unsampled += share.Time
			continue
		case interval.State == OnCPU:
			// A longer gap means that samples were lost, and the next one says nothing of that time.
			share.Time, share.Samples = min(max(a.unsampled+share.Time, 1), model.LongestSamplePeriod), 1
			a.unsampled = 0
		}
		share.key = causeKey{
			state: share.State, stack: own.text, reason: share.Reason, includesRunnable: share.IncludesRunnable,
			otherComm: share.Other.Comm, otherStack: other.text, quota: share.Quota,
		}
		if share.Samples > 0 {
			a.addSample(share)
		} else {
			a.shares.add(share, maxCallCauses)
		}
	}
	if len(a.intervals) > most {
		a.intervals = joinOnCPU(a.intervals)
	}
	if len(a.intervals) > most {
		sorting.Stable(a.intervals, func(x, y Interval) int { return cmp.Compare(y.Duration(), x.Duration()) })
		a.intervals = slices.Clone(a.intervals[:most])
		sorting.Sort(a.intervals, func(x, y Interval) int { return cmp.Compare(x.Start, y.Start) })
	}
}

func (a *account) addSample(sample Share) {
	if a.sampled == 0 && a.first == nil {
		a.first = new(sample)
		return
	}
	a.settleFirst(sample.Time)
	a.sampled += sample.Time
	a.shares.add(sample, maxCallCauses)
}

// settleFirst adds the first sample, if that is still to do.
func (a *account) settleFirst(period time.Duration) {
	if a.first != nil {
		a.first.Time = period
		a.sampled += period
		a.shares.add(*a.first, maxCallCauses)
		a.first = nil
	}
}

// joinOnCPU makes one interval of each run on a CPU, which every sample has cut. That loses only the samples' stacks.
func joinOnCPU(intervals []Interval) []Interval {
	joined := intervals[:0]
	for _, next := range intervals {
		last := len(joined) - 1
		if last < 0 || next.State != OnCPU || joined[last].State != OnCPU || joined[last].End != next.Start {
			joined = append(joined, next)
			continue
		}
		joined[last].End, joined[last].Stack = next.End, nil
	}
	return joined
}

// causes shares out the call's time on CPU, to the nanosecond, and returns all its causes.
func (a *account) causes(onCPU time.Duration) []Share {
	a.settleFirst(model.LongestSamplePeriod) // alone, it gets all the time whatever it weighs
	if a.sampled == 0 {
		a.shares.add(Share{Time: onCPU}, maxCallCauses)
	}
	var sampled, given time.Duration
	for i := range a.shares.list {
		share := &a.shares.list[i]
		share.Calls = 1
		if share.Samples > 0 {
			sampled += share.Time
			high, low := bits.Mul64(uint64(onCPU), uint64(sampled))
			upToHere, _ := bits.Div64(high, low, uint64(a.sampled))
			share.Time, given = time.Duration(upToHere)-given, time.Duration(upToHere)
		}
	}
	return a.shares.ranked()
}
