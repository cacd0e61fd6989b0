package ring

import "math"

// never is the time of a lane that has no record.
const never = math.MaxUint64

// A tournament finds the lane with the earliest time.
//
// It is a binary tree with a leaf for each lane, in which a node holds the earlier of its two children.
// Busy CPUs interleave at random, so a heap would mispredict half of its branches. This has none that depend on times.
type tournament struct {
	// nodes has the root at 1, the children of node i at 2i and 2i+1, and the leaves in its second half.
	nodes []contender
}

type contender struct {
	time uint64
	lane int
}

// newTournament starts every lane at [never].
func newTournament(lanes int) tournament {
	nodes := make([]contender, 2*lanes)
	for i := range nodes {
		nodes[i].time = never
	}
	return tournament{nodes}
}

func (t *tournament) winner() contender {
	if len(t.nodes) == 0 {
		return contender{time: never}
	}
	return t.nodes[1]
}

// set changes a lane's time. That lane wins any tie, which keeps a stack with its event.
func (t *tournament) set(lane int, time uint64) {
	nodes := t.nodes
	i := len(nodes)/2 + lane
	for ; i > 1; i >>= 1 {
		nodes[i] = contender{time, lane}
		rival := nodes[i^1]
		if rival.time < time {
			lane = rival.lane
		}
		time = min(time, rival.time)
	}
	nodes[1] = contender{time, lane}
}
