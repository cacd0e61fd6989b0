package procs

import (
	"slices"
	"testing"
)

func TestLineageFollowsForksAndReusedIDs(t *testing.T) {
	const root, child, grandchild, stranger = 5_000_001, 5_000_002, 5_000_003, 5_000_004
	l := lineage{scope: Scope{Pids: []int{root}}, members: map[int]membership{root: {from: forever, until: forever}}}
	fork := func(time uint64, parent, pid int) {
		l.apply(&change{kind: forked, time: time, pid: pid, tid: pid, parentPID: parent})
	}
	l.apply(&change{kind: execed, time: 10, pid: root, tid: root})
	fork(20, root, child)
	fork(30, child, grandchild)
	fork(40, 1, stranger)
	fork(50, stranger, child)
	for name, c := range map[string]struct {
		pid  int
		time uint64
		want bool
	}{
		"the launcher before its exec": {root, 9, false},
		"the command":                  {root, 10, true},
		"a child":                      {child, 49, true},
		"an orphan":                    {grandchild, 60, true},
		"a stranger":                   {stranger, 60, false},
		"a stranger with a child's id": {child, 50, false},
	} {
		if got := l.has(c.pid, c.time); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestSpansJoinWhereTheyTouch(t *testing.T) {
	got := spans{}.with(50, 60).with(10, 20).with(30, 40).with(20, 35).with(52, 54)
	if want := (spans{{10, 40}, {50, 60}}); !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
	for address, want := range map[uint64]bool{9: false, 10: true, 39: true, 40: false, 50: true, 60: false} {
		if got.holds(address) != want {
			t.Errorf("holds(%d) is not %v", address, want)
		}
	}
}
