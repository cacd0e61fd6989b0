package heap

import (
	"time"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/model"
)

// Options say which snapshots an [Output] takes.
type Options struct {
	// Older leaves out the younger blocks.
	Older time.Duration
	// Interval, unless 0, asks for snapshots on the way as well as at the end.
	Interval time.Duration
	// Show takes each snapshot. It may be nil.
	Show func(*Snapshot) error
}

// Output is the [pipeline.Output] that keeps a ledger.
type Output struct {
	options  Options
	ledger   *Ledger
	progress pipeline.Progress
	// intervals counts those that are over.
	intervals uint64
	// unreadable is how many such records have been dealt with.
	unreadable uint64
	last       Snapshot
}

// NewOutput returns an output that has yet to begin.
func NewOutput(options Options) *Output { return &Output{options: options} }

// Needs implements [pipeline.Output].
func (*Output) Needs() model.Needs { return Needs() }

// Begin implements [pipeline.Output].
func (o *Output) Begin(table *model.Table, progress pipeline.Progress) (err error) {
	o.progress = progress
	o.ledger, err = New(table, o.options.Older)
	return err
}

// Hit implements [pipeline.Output].
func (o *Output) Hit(hit *model.Hit, within *calls.Call) error {
	err := o.reach(hit.Time)
	o.ledger.Hit(hit, within)
	return err
}

// Start implements [calls.Starter].
func (o *Output) Start(call *calls.Call) error {
	err := o.reach(call.Entry.Time)
	o.ledger.Start(call)
	return err
}

// Call implements [pipeline.Output].
func (o *Output) Call(call *calls.Call) (err error) {
	if call.Exit != nil {
		err = o.reach(call.Exit.Time)
	}
	o.ledger.Call(call)
	return err
}

// Lost implements [pipeline.Output]. No snapshot comes first, as the gap may have begun before it was due.
func (o *Output) Lost(loss model.Loss) error {
	o.ledger.Lost(loss)
	return nil
}

// Process implements [pipeline.ProcessWatcher].
func (o *Output) Process(event model.ProcessEvent) error {
	o.ledger.Process(event)
	return nil
}

// Idle implements [pipeline.Output].
func (o *Output) Idle(now uint64) error { return o.reach(now) }

// End implements [pipeline.Output].
func (o *Output) End() error { return o.show(o.progress.Totals().Time) }

// Last returns the latest snapshot, which after End is the final one.
func (o *Output) Last() *Snapshot { return &o.last }

// reach shows the last interval that is over by now, unless that has been done.
func (o *Output) reach(now uint64) error {
	interval := uint64(o.options.Interval)
	if interval == 0 {
		return nil
	}
	start := o.progress.Start()
	over := (now - min(start, now)) / interval
	if over <= o.intervals {
		return nil
	}
	o.intervals = over
	return o.show(start + over*interval)
}

func (o *Output) show(now uint64) error {
	totals := o.progress.Totals()
	if totals.Unreadable > o.unreadable { // any of them may have been a free
		o.unreadable = totals.Unreadable
		o.ledger.Lost(model.Loss{Time: now})
	}
	o.last = o.ledger.Snapshot(now)
	o.last.Run, o.last.Since = totals, min(max(totals.Start, o.last.LastLoss), now)
	if o.options.Show == nil {
		return nil
	}
	return o.options.Show(&o.last)
}
