package why

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
)

func liveBytes() int64 {
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	return int64(memory.HeapAlloc)
}

// callInNewThread makes a call that waits once, in a thread that then ends. Each takes longer than the last.
func (r *rig) callInNewThread(stack *model.Stack) {
	r.lastID++
	tid, start, wait := int(r.lastID), r.lastID<<32, r.lastID
	call := &calls.Call{ID: r.lastID, Entry: model.Hit{Probe: &r.table.Probes[0], Time: start, Tid: tid}}
	r.Change(&model.StateChange{Kind: model.Ran, Time: start, Tid: tid})
	r.must(r.Start(call))
	r.Change(&model.StateChange{Kind: model.Blocked, Time: start, Tid: tid, Stack: stack})
	r.Change(&model.StateChange{Kind: model.Ran, Time: start + wait, Tid: tid})
	r.finish(call, start+wait)
	r.Change(&model.StateChange{Kind: model.Gone, Time: start + wait, Tid: tid})
}

func TestMemoryStopsGrowingWhenEveryKeyIsNew(t *testing.T) {
	// A leak of one pointer for each key would be twice mostGrowth.
	const firstKeys, laterKeys, mostGrowth = 16 * maxKeys, 64 * maxKeys, 128 << 10
	var stacks []*model.Stack
	for i := range 16 {
		stacks = append(stacks, stackOf(fmt.Sprint("f", i, " handle")))
	}
	for name, least := range map[string]time.Duration{"the slowest": 0, "all are slow": 1, "none is slow": time.Hour} {
		r := newRig(t, Options{Min: least, Dimensions: []aggregate.Dimension{{By: aggregate.ByTid}}})
		addKeys := func(n int) int64 {
			for i := range n {
				r.callInNewThread(stacks[i%len(stacks)])
			}
			return liveBytes()
		}
		before := addKeys(firstKeys)
		if growth := addKeys(laterKeys) - before; growth > mostGrowth {
			t.Errorf("%s: %d more keys took %d more bytes", name, laterKeys, growth)
		}
		findings := r.Findings()
		var counted uint64
		for _, finding := range findings {
			counted += finding.Returned
		}
		if len(findings) > maxKeys+1 || counted != firstKeys+laterKeys {
			t.Errorf("%s: %d groups have %d calls", name, len(findings), counted)
		}
	}
}
