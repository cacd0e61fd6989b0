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
	return l.presence(state, asOf)
}

// presence never says that a call was over before it was. One that died with its thread would seem to have been left.
func (l *stackLooker) presence(state frames.State, asOf uint64) (calls.Presence, uint64) {
	isLastLook := asOf <= l.reached() // any other is ahead of the records
	switch {
	case state == frames.Present:
		return calls.Inside, asOf
	case state == frames.Unknown:
		return calls.Unchecked, asOf
	case isLastLook:
		return calls.Outside, asOf
	case state == frames.Exiting: // its exit may have yet to be recorded
		return calls.Unchecked, asOf
	default:
		return calls.Outside, l.Now() // the thread may have died during the look
	}
}
