package trace

import (
	"time"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
)

// sender is the [pipeline.Output] that copies hits and calls into the public types, as the pipeline reuses its own.
type sender struct {
	needs     model.Needs
	events    chan<- Event
	abandoned <-chan struct{}
	table     *model.Table
	progress  pipeline.Progress
}

func (s *sender) Needs() model.Needs { return s.needs }

func (s *sender) Begin(table *model.Table, progress pipeline.Progress) error {
	s.table, s.progress = table, progress
	return nil
}

func (s *sender) send(event Event) error {
	select {
	case s.events <- event:
		return nil
	case <-s.abandoned:
		return model.ErrEnough
	}
}

func (s *sender) Hit(hit *model.Hit, _ *calls.Call) error { return s.send(s.copyHit(hit)) }

func (s *sender) Call(call *calls.Call) error {
	event := Call{Entry: s.copyHit(&call.Entry), Depth: call.Depth, Returned: call.Outcome == calls.Returned}
	if event.Returned {
		event.Duration, event.Inflated, event.Results = call.Duration, call.Inflated(), copyValues(call.Exit)
		for _, recipe := range call.Exit.After() {
			event.After = append(event.After, copyValue(recipe, &call.Exit.Slots))
		}
	} else {
		event.Reason = call.Outcome.String()
	}
	return s.send(event)
}

func (s *sender) Lost(loss model.Loss) error {
	event := Loss{Time: time.Duration(loss.Time), Count: loss.Count, Reason: Untracked}
	switch loss.Cause {
	case "":
		event.Reason = BufferFull
	case model.Escape:
		event.Reason = Escaped
	}
	return s.send(event)
}

func (*sender) Idle(uint64) error { return nil }

// End reports the losses that show only in the totals.
func (s *sender) End() error {
	totals := s.progress.Totals()
	if dropped := totals.Unseen + totals.Unreadable; dropped > 0 {
		loss := Loss{Time: time.Duration(s.progress.Now()), Count: int64(dropped), Reason: Dropped}
		_ = s.send(loss) // it fails only if no one is reading any more
	}
	return nil
}

func (s *sender) copyHit(hit *model.Hit) Hit {
	function := s.table.Funcs[hit.Probe.Func]
	event := Hit{
		Function: function.Name, File: function.Path, Approximate: function.Approximate,
		Time: time.Duration(hit.Time), CPU: hit.CPU,
		Pid: hit.Pid, Tid: hit.Tid, Goroutine: hit.Goroutine, Comm: string(hit.Comm()),
		ArgsUnknown: hit.Probe.ArgsUnknown, Return: hit.Probe.Leaves(),
	}
	switch {
	case !event.Return:
		event.Args = copyValues(hit)
	case !hit.Probe.Tail: // at a jump to another function, the result is not yet known
		event.Results = copyValues(hit)
	}
	if s.needs.Callers && hit.Caller.Address != 0 {
		event.Caller = hit.Caller.String()
	}
	return event
}

func copyValues(hit *model.Hit) []Value {
	var values []Value
	for i := range hit.Probe.Values {
		values = append(values, copyValue(&hit.Probe.Values[i], &hit.Slots))
	}
	return values
}

func copyValue(recipe *value.Value, slots *value.Slots) Value {
	return Value{
		Name:   recipe.Name,
		Text:   string(recipe.AppendText(nil, slots)),
		JSON:   recipe.AppendJSON(nil, slots),
		Status: recipe.Status(slots),
	}
}
