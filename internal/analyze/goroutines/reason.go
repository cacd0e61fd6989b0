package goroutines

import (
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/model"
)

// parksIn says why a goroutine parks, by how the names of the functions that it is in begin. The runtime's own number
// for that changes its meaning with each release, and before Go 1.20 does not tell a mutex from any other semaphore.
var parksIn = []struct {
	reason   model.WaitReason
	prefixes []string
}{
	{model.OnChannel, []string{"runtime.chansend", "runtime.chanrecv"}},
	{model.OnSelect, []string{"runtime.selectgo", "runtime.block"}},
	{model.OnMutex, []string{"sync.(*Mutex).", "sync.(*RWMutex).", "internal/sync.(*Mutex).", "internal/poll.(*fdMutex)."}},
	{model.OnCondition, []string{"sync.(*Cond)."}},
	{model.OnWaitGroup, []string{"sync.(*WaitGroup)."}},
	{model.OnSleep, []string{"time.Sleep"}},
	{model.OnNetwork, []string{"net."}},
	{model.OnFile, []string{"os."}},
	{model.OnCoroutine, []string{"runtime.coroswitch"}},
}

// reasonOf goes by the innermost function that tells, short of the program's own. It returns "" if none does.
func reasonOf(stack *model.Stack) model.WaitReason {
	frames := stack.Frames()
	if own := slices.IndexFunc(frames, func(frame model.Frame) bool { return !frame.InGoLibrary() }); own >= 0 {
		frames = frames[:own]
	}
	if slices.ContainsFunc(frames, collects) { // even if that waits by way of a channel
		return model.OnGC
	}
	for _, frame := range frames {
		for _, place := range parksIn {
			if slices.ContainsFunc(place.prefixes, func(prefix string) bool { return strings.HasPrefix(frame.Func, prefix) }) {
				return place.reason
			}
		}
	}
	return ""
}

func collects(frame model.Frame) bool {
	return strings.HasPrefix(frame.Func, "runtime.gc") || frame.Func == "runtime.GC"
}

// runsTimer recognises the stack of a timer that has expired, before and since Go 1.23.
func runsTimer(stack *model.Stack) bool {
	return slices.ContainsFunc(stack.Frames(), func(frame model.Frame) bool {
		return frame.Func == "runtime.runOneTimer" || frame.Func == "runtime.(*timer).unlockAndRun"
	})
}
