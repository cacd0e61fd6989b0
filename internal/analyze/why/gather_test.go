package why

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/model"
)

func TestSmallCausesOnCPUGoToTheirCaller(t *testing.T) {
	var found Finding
	add := func(state State, length time.Duration, stack string) {
		var frames []model.Frame
		for name := range strings.FieldsSeq(stack) {
			frames = append(frames, model.Frame{Func: name})
		}
		share := Share{Cause: Cause{State: state, Stack: model.NewStack(frames, model.StackWhole)}, Time: length}
		if state == OnCPU {
			share.Samples = uint64(length)
		}
		found.Causes = append(found.Causes, share)
	}
	add(OnCPU, 45, "copy hash query")
	add(OnCPU, 9, "round md5 hash query")
	add(OnCPU, 9, "pad md5 hash query")
	add(OnCPU, 8, "md5 hash query")
	add(OnCPU, 7, "hash query")
	add(OnCPU, 7, "parse query")
	add(Blocked, 6, "read md5 hash query")
	add(OnCPU, 5, "signal")
	add(OnCPU, 4, "")

	var got []string
	for _, each := range Gather(found.Causes, 8) {
		got = append(got, fmt.Sprint(int(each.Time), each.Samples, each.Places, each.Stack.Frames()))
	}
	want := []string{
		"45 45 0 [copy hash query]", "26 26 3 [md5 hash query]", "14 14 2 [query]", "9 9 2 []", "6 0 0 [read md5 hash query]",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if all := Gather(found.Causes, 9); len(all) != 9 {
		t.Errorf("causes that fit became %v", all)
	}
}

func TestStacksThatWereCutShortGoToAFunctionThatTheyShare(t *testing.T) {
	causes := []Share{{Cause: Cause{State: Blocked}, Time: 85}}
	for _, names := range []string{"a eval eval run", "b eval run exec", "c eval eval", "d eval run exec query", "e gc"} {
		stack := model.NewStack(stackOf(names).Frames(), model.StackCopyTooSmall)
		causes = append(causes, Share{Cause: Cause{Stack: stack}, Time: 3, Samples: 3})
	}
	var got []Share
	for _, each := range Gather(causes, 3) {
		got = append(got, each.Share)
	}
	if want := "85 blocked; 12 cpu <eval; 3 cpu <e <gc"; spell(got) != want {
		t.Errorf("got %s, want %s", spell(got), want)
	}
}
