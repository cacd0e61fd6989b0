package run

import (
	"cmp"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/linux/frames"
	"github.com/uprobe/uprobe/internal/linux/kernelclock"
)

// stackLooker checks on open calls by reading their threads' stacks.
type stackLooker struct {
	localTid func(rawTid int) int
	// reached returns how far the records have come.
	reached func() uint64
	checker frames.Checker
}

func (*stackLooker) Now() uint64 { return uint64(kernelclock.Monotonic()) }

func (l *stackLooker) EndRound() { l.checker.Tidy(l.Now()) }

func (l *stackLooker) Look(call *calls.Call, now uint64) (calls.Presence, uint64) {
	const usualWordSize = 8
	entry := &call.Entry
	frame := frames.Frame{
		Pid: entry.Pid, Tid: l.localTid(entry.RawTid), Goroutine: entry.Goroutine,
		Entered: entry.Time, OpenAt: l.reached(),
		Position: entry.Position, ReturnAddress: entry.ReturnAddress, Trampoline: call.MayHaveTrampoline(),
		WordSize: cmp.Or(entry.Probe.WordSize, usualWordSize),
	}
	state, asOf := l.checker.Look(frame, now)
	switch state {
	case frames.Present:
		return calls.Inside, asOf
	case frames.Gone:
		return calls.Outside, asOf
	default:
		return calls.Unchecked, asOf
	}
}
