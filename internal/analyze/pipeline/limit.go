package pipeline

import (
	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
)

// limiter is the last stage. It counts what the output takes, and ends the run when that is enough.
type limiter struct {
	output Output
	needs  model.Needs
	// limit is 0 if there is none.
	shown, limit uint64
}

func (l *limiter) full() bool { return l.limit != 0 && l.shown >= l.limit }

func (l *limiter) count() error {
	l.shown++
	if l.full() {
		return model.ErrEnough
	}
	return nil
}

func (l *limiter) Hit(hit *model.Hit, within *calls.Call) error {
	if !l.needs.LoneExits && hit.Probe.Role == model.RoleExit {
		return nil
	}
	if err := l.output.Hit(hit, within); err != nil {
		return err
	}
	return l.count()
}

func (l *limiter) Call(call *calls.Call) error {
	if call.Outcome.Unfinished() && !l.needs.CountsUnfinished {
		return l.output.Call(call)
	}
	if l.full() {
		return nil
	}
	if err := l.output.Call(call); err != nil {
		return err
	}
	return l.count()
}

func (l *limiter) Lost(loss model.Loss) error { return l.output.Lost(loss) }
