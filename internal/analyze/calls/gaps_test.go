package calls_test

import (
	"testing"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
)

func (r *run) lose() {
	if err := r.Record(&model.Record{Time: r.now, Lost: 1}); err != nil {
		r.Fatal(err)
	}
}

// afterCrowd has had a gap while many threads were in calls. It returns the last of their tracks.
func afterCrowd(t testing.TB) (r *run, lastTrack uint64) {
	r = start(t, ownExits())
	r.onCall = func(c *calls.Call) { lastTrack = max(lastTrack, c.Entry.Track) }
	for r.probe.Tid = 1; r.probe.Tid < calls.MaxOpen; r.probe.Tid++ {
		r.enter(f, 900, 0)
	}
	r.lose()
	r.probe.Tid--
	return r, lastTrack
}

func TestAGapLetsGoOfACrowdOfThreads(t *testing.T) {
	r, lastTrack := afterCrowd(t)
	var got []calls.Outcome
	r.onCall = func(c *calls.Call) {
		if got = append(got, c.Outcome); c.Entry.Track <= lastTrack {
			t.Error("the crowd is still there for each later gap to walk")
		}
	}
	r.enter(f, 900, 1)
	r.exit(f, 900, 1)
	if r.close(); len(got) != 1 || got[0] != calls.Returned {
		t.Error(got)
	}
}

func BenchmarkGapAfterACrowd(b *testing.B) {
	r, _ := afterCrowd(b)
	for b.Loop() {
		r.enter(f, 900, 0)
		r.lose()
		r.log = r.log[:0]
	}
}
