package why

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"unique"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/sorting"
)

// These bound the causes of each state that are kept apart, in one call and in all the slow calls of a group.
const maxCallCauses, maxGroupCauses = 512, 1024

// causeKey is what tells causes apart. The threads of a pool, which share a name, are one cause.
type causeKey struct {
	stack, otherStack      unique.Handle[string]
	reason                 model.WaitReason
	otherComm, quota       string
	state                  State
	includesRunnable, rest bool
}

// shares adds up time by cause. A large cause is kept however late it comes.
type shares struct {
	list  []Share
	index map[causeKey]int
	// inState counts them, so that the many stacks of a computation cannot crowd out a wait that follows it.
	inState [states]int
	// random always starts alike, so that a recording gives the same answer as its run.
	random rand.PCG
}

// add adds to the share with the same key. It keeps about so many in each state.
func (s *shares) add(share Share, most int) {
	_, known := s.index[share.key]
	switch {
	case known || s.inState[share.State] < most:
	case share.Samples > 0:
		s.standIn(share)
		return
	case share.State != OnCPU:
		s.dropShortest(share.State)
	}
	s.put(share)
}

func (s *shares) put(share Share) {
	i, known := s.index[share.key]
	if !known {
		if s.index == nil {
			s.index = map[causeKey]int{}
		}
		s.index[share.key], s.list = len(s.list), append(s.list, share)
		s.inState[share.State]++
		return
	}
	sum := &s.list[i]
	sum.Time += share.Time
	sum.Samples += share.Samples
	sum.Calls += share.Calls
	if sum.Other.Tid != share.Other.Tid {
		sum.Other.Tid = 0
	}
	if sum.Other.Goroutine != share.Other.Goroutine {
		sum.Other.Goroutine = 0
	}
	if sum.Other.Pid != share.Other.Pid {
		sum.Other.Pid = 0
	}
}

// weight is a sampled share's time, or its samples if it got none.
func (s *Share) weight() uint64 { return cmp.Or(uint64(s.Time), s.Samples) }

// standIn makes one share of a new sampled stack and the lightest. Each has a chance by its weight to stand for
// both, which leaves the estimate for any function unbiased.
func (s *shares) standIn(share Share) {
	lightest := -1
	for i := range s.list {
		if s.list[i].Samples > 0 && (lightest < 0 || s.list[i].weight() < s.list[lightest].weight()) {
			lightest = i
		}
	}
	kept := &s.list[lightest]
	if s.random.Uint64()%(kept.weight()+share.weight()) < share.weight() {
		delete(s.index, kept.key)
		s.index[share.key] = lightest
		*kept, share = share, *kept
	}
	kept.Time += share.Time
	kept.Samples += share.Samples
}

// dropShortest moves the shorter half of a state's waits to its rest. They are exact, so none may stand for another.
func (s *shares) dropShortest(state State) {
	all, room := slices.Clone(s.list), s.inState[state]/2
	sorting.Stable(all, longestFirst)
	s.list, s.inState = s.list[:0], [states]int{}
	clear(s.index)
	for _, share := range all {
		if share.State == state && s.inState[state] >= room {
			share.Cause, share.Rest = Cause{State: state, IncludesRunnable: share.IncludesRunnable}, true
			share.key = causeKey{state: state, includesRunnable: share.IncludesRunnable, rest: true}
		}
		s.put(share)
	}
}

// ranked returns the shares that have any time, the largest first.
func (s *shares) ranked() []Share {
	ranked := slices.DeleteFunc(slices.Clone(s.list), func(share Share) bool { return share.Time == 0 })
	sorting.Stable(ranked, longestFirst)
	return ranked
}

func longestFirst(a, b Share) int { return cmp.Compare(b.Time, a.Time) }
