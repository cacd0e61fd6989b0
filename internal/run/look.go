package run

import (
	"cmp"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/linux/frames"
	"github.com/uprobe/uprobe/internal/linux/kernelclock"
)

// stackLooker checks on open calls by reading their threads' stacks.
type stackLooker struct{ localTid func(rawTid int) int }

func (stackLooker) Now() uint64 { return uint64(kernelclock.Monotonic()) }

func (l stackLooker) Look(call *calls.Call) calls.Presence {
	const usualWordSize = 8
	entry := &call.Entry
	frame := frames.Frame{
		Pid: entry.Pid, Tid: l.localTid(entry.RawTid), Goroutine: entry.Goroutine, Position: entry.Position,
		ReturnAddress: entry.ReturnAddress, Trampoline: call.MayHaveTrampoline(),
		WordSize: cmp.Or(entry.Probe.WordSize, usualWordSize),
	}
	switch frame.Look() {
	case frames.Present:
		return calls.Inside
	case frames.Gone:
		return calls.Outside
	default:
		return calls.Unchecked
	}
}
