package why

import (
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
)

func TestCallThatWasLeftIsExplainedWhileItLasted(t *testing.T) {
	for _, c := range []struct {
		outcome calls.Outcome
		lasted  time.Duration
		// later is how often its thread waits again before the call is known to be over.
		later int
		want  string
	}{
		{calls.Unwound, 950, 0, "800 blocked sleep +runnable; 150 cpu"},
		{calls.Unwound, 950, 3, "800 blocked sleep +runnable; 150 cpu"},
		{calls.Unwound, 300, 3, "800 blocked sleep +runnable; 100 cpu"},
		{calls.Running, 300, 3, "800 blocked sleep +runnable; 100 cpu"},
		{calls.Running, 950, 3, "800 blocked sleep +runnable; 150 cpu"},
		{calls.Unwound, 50, 3, ""},
		{calls.Unwound, 950, longLog, "950 unknown"},
		{calls.Gap, 950, 0, ""},
	} {
		r := newRig(t, Options{Min: 500})
		call := r.start(1000)
		wait := func(from, to uint64, reason model.WaitReason) {
			r.play(model.StateChange{Kind: model.Blocked, Time: from, Reason: reason}, model.StateChange{Kind: model.Ran, Time: to})
		}
		wait(1100, 1900, model.OnSleep)
		for i := range uint64(c.later) {
			wait(2000+100*i, 2050+100*i, model.OnPipe)
		}
		r.play(model.StateChange{Kind: model.Gone, Time: 900_000})
		call.Outcome, call.Presence, call.Lasted = c.outcome, calls.Outside, c.lasted
		call.LeftBy = 5000
		r.must(r.End(call, 1_000_000))

		found := r.Findings()[0]
		if got := spell(found.Causes); got != c.want || found.Unreturned != 1 {
			t.Errorf("%+v: got %q in %+v", c, got, found)
		}
	}
}
