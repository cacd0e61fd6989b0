package calls

import (
	"errors"

	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/model"
)

// Options adjusts a [Follower].
type Options struct {
	// Symbols has callers and stacks named.
	Symbols bool
	// EntriesOnly passes entries on as hits, and drops exits.
	EntriesOnly bool
}

// Follower is the [model.Sink] that feeds a [Consumer].
// Once the consumer has returned [model.ErrEnough], further records are ignored.
type Follower struct {
	decoder *model.Decoder
	pairer  *pairer
	started bool
	enough  bool
	span    model.End
}

// NewFollower validates the table.
func NewFollower(table *model.Table, names model.Names, consumer Consumer, options Options) (*Follower, error) {
	pairer := newPairer(table, consumer, table.Calls && !options.EntriesOnly)
	decoder, err := model.NewDecoder(table, names, pairer)
	if err != nil {
		return nil, err
	}
	decoder.Symbols = options.Symbols
	return &Follower{decoder: decoder, pairer: pairer}, nil
}

// Record implements [model.Sink].
func (f *Follower) Record(record *events.Record) error {
	if f.enough {
		return model.ErrEnough
	}
	f.reach(record.Time)
	return f.note(f.decoder.Record(record))
}

// Process implements [model.Sink].
func (f *Follower) Process(event model.ProcessEvent) error {
	if f.enough {
		return model.ErrEnough
	}
	f.reach(event.Time)
	return f.note(f.decoder.Process(event))
}

// Idle implements [model.Sink].
func (f *Follower) Idle(now uint64) error {
	if f.enough {
		return model.ErrEnough
	}
	f.reach(now)
	return f.note(f.decoder.Idle(now))
}

func (f *Follower) reach(time uint64) {
	if !f.started {
		f.started, f.span.Start = true, time
	}
	f.span.Time = max(f.span.Time, time)
}

func (f *Follower) note(err error) error {
	if err != nil && errors.Is(err, model.ErrEnough) {
		f.enough = true
	}
	return err
}

// Start returns the time of the first record or call of Idle.
func (f *Follower) Start() uint64 { return f.span.Start }

// Now returns the time up to which the consumer has had everything.
func (f *Follower) Now() uint64 { return f.decoder.Settled(f.span.Time) }

// Close passes on the calls that are still open.
func (f *Follower) Close(end model.End) error {
	if end.Start != 0 {
		f.reach(end.Start)
	}
	f.span.Changed = end.Changed
	if !f.enough {
		if end.Time != 0 {
			f.reach(end.Time)
		}
		f.span.Unseen = end.Unseen
		if err := f.note(f.decoder.Flush()); err != nil && !f.enough {
			return err
		}
	}
	if err := f.note(f.pairer.endAll(Running)); !errors.Is(err, model.ErrEnough) {
		return err
	}
	return nil
}

// Totals returns the counts so far.
func (f *Follower) Totals() Totals {
	totals := f.pairer.stats
	totals.Stats, totals.End = f.decoder.Stats(), f.span
	return totals
}
