package why

import (
	"strconv"
	"testing"

	"github.com/uprobe/uprobe/internal/model"
)

func TestAWaitKeepsItsCauseAfterManyStacksOnCPU(t *testing.T) {
	var intervals []Interval
	for i := range uint64(2 * maxCallCauses) {
		stack := model.NewStack([]model.Frame{{Func: "f" + strconv.FormatUint(i, 10)}}, model.StackWhole)
		intervals = append(intervals, Interval{i, i + 1, Cause{State: OnCPU, Stack: stack}})
	}
	intervals = append(intervals, Interval{1000, 9000, Cause{State: Blocked, Reason: model.OnDisk}})
	var call account
	call.add(intervals, "handle", new(shapes), MaxIntervals)
	causes := call.causes(2 * maxCallCauses)
	if wait, rest := causes[0], causes[1]; wait.Reason != model.OnDisk || !rest.Rest || rest.Samples != maxCallCauses {
		t.Errorf("%+v and %+v", wait, rest)
	}
}
