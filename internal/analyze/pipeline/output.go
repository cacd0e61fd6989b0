package pipeline

import (
	"iter"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
)

// An Output takes a run as hits and calls. It may also be a [calls.Starter], a [calls.Nester],
// a [CallWatcher], a [ProcessWatcher], a [Tallier] or a [Recorder].
type Output interface {
	// Needs is asked before a live run is planned, to decide what its probes fetch.
	// It is asked again after Begin, when an output that has seen the table may find that it needs Calls.
	Needs() model.Needs
	// Begin comes before any event. It fails if the table lacks something that the output must have.
	Begin(*model.Table, Progress) error
	calls.Consumer
	// Idle says that everything up to now has been passed on, and is the moment to flush.
	Idle(now uint64) error
	// End follows the last event.
	End() error
}

// Progress tells an output how far its run has come.
type Progress interface {
	// Start returns the time at which the run began.
	Start() uint64
	// Now returns the time up to which the output has had everything.
	Now() uint64
	// Wall returns the date and time of a record's time. It means nothing unless the table has a WallOffset.
	Wall(at uint64) time.Time
	// Totals returns the counts so far.
	Totals() calls.Totals
	// OpenCalls visits the calls that have yet to end, and are known to pass the filters by now.
	OpenCalls(now uint64) iter.Seq[*calls.Call]
	// Shown counts the hits and finished calls that the output has taken.
	Shown() uint64
	// Full reports that Shown has reached the limit. Only the calls that are still open come after that.
	Full() bool
}

// A ProcessWatcher is an [Output] that also takes the news of processes, after the calls that it ended.
type ProcessWatcher interface {
	Process(model.ProcessEvent) error
}

// A Tallier is an [Output] that also takes hits which are added up already. One whose needs are TotalsOnly must be.
type Tallier interface {
	Tally(tally model.Tally, time uint64) error
}

// A Recorder is an [Output] that also stores what its hits were made from, so that they can be made again.
type Recorder interface {
	// Remember returns names that answer as the given ones do, and keep their answers.
	Remember(model.Names) model.Names
	// Stack takes the stack of a hit of the record that comes next.
	Stack(model.ProbeStack)
	// Record and Process follow the hits and calls that they led to. The raw material of stacks is not for keeping.
	Record(*model.Record) error
	ProcessWatcher
}

// Discard is the [Output] that ignores everything. An output that cares for little embeds it.
type Discard struct{}

func (Discard) Needs() model.Needs                 { return model.Needs{} }
func (Discard) Begin(*model.Table, Progress) error { return nil }
func (Discard) Hit(*model.Hit, *calls.Call) error  { return nil }
func (Discard) Call(*calls.Call) error             { return nil }
func (Discard) Lost(model.Loss) error              { return nil }
func (Discard) Idle(uint64) error                  { return nil }
func (Discard) End() error                         { return nil }
