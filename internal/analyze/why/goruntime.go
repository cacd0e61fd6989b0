package why

import (
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/model"
)

// Go's runtime does its own work on a stack of the thread's. A sample copies only that one, so nothing says which of
// the program's lines the work is for. The runtime's frames do say what work it is.

// goStackSwitches are where such a stack ends. Those of cgo are not among them, as the code above is the program's.
var goStackSwitches = []string{
	"runtime.systemstack", "runtime.morestack", "runtime.mcall", "runtime.gogo",
	"runtime.nanotime1", "runtime.walltime", "time.now",
}

// goWork has the starts of the names that tell each kind. An earlier kind may call on a later one.
var goWork = []struct {
	name     string
	prefixes []string
}{
	{"[growing the stack]", []string{"runtime.copystack"}},
	{"[collecting garbage]", []string{"runtime.gc", "runtime.wbBufFlush", "runtime.(*gcWork)", "runtime.(*sweepLocked)"}},
	{"[stopping the world]", []string{"runtime.stopTheWorld", "runtime.startTheWorld"}},
	{"[starting a goroutine]", []string{"runtime.newproc"}},
	{"[allocating memory]", []string{"runtime.(*mheap)", "runtime.(*mcache)", "runtime.allocmcache", "runtime.persistentalloc"}},
	{"[scheduling]", []string{"runtime.mcall", "runtime.gopreempt_m", "runtime.preemptPark", "runtime.ready"}},
	{"[reading the clock]", []string{"runtime.nanotime1", "runtime.walltime", "time.now"}},
}

var inGoRuntime = model.Frame{Func: "[Go runtime]"}

// IsGoRuntimeWork reports whether a cause's stack only names such work.
func IsGoRuntimeWork(stack *model.Stack) bool { return slices.Contains(stack.Frames(), inGoRuntime) }

// asGoRuntimeWork returns plain words in place of a stack of the runtime's own. It reports false for any other stack.
func asGoRuntimeWork(frames []model.Frame) ([]model.Frame, bool) {
	last := len(frames) - 1
	if !slices.Contains(goStackSwitches, strings.TrimSuffix(frames[last].Func, ".abi0")) {
		return nil, false
	}
	for _, work := range goWork {
		for _, prefix := range work.prefixes {
			if slices.ContainsFunc(frames, func(frame model.Frame) bool { return strings.HasPrefix(frame.Func, prefix) }) {
				return []model.Frame{{Func: work.name}, inGoRuntime}, true
			}
		}
	}
	called := frames[max(last-1, 0)]
	called.Line = 0
	return []model.Frame{called, inGoRuntime}, true
}
