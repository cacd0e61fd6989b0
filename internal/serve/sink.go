package serve

import (
	"sync"
	"sync/atomic"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/model"
)

// sink is the [pipeline.Output] that turns a run into metrics. It counts calls as they begin,
// so that those which last for hours or never return are not missed, and times them as they end.
type sink struct {
	metrics  *binaryMetrics
	byProbe  []probeSeries
	progress pipeline.Progress
	// grouper is nil unless there is a grouping.
	grouping aggregate.Grouping
	grouper  *grouper
	// countsLate says that a call is counted as it ends, since only then is it known to pass the filters.
	countsLate bool
	// unreadable is how many unreadable records the metrics have been told of.
	unreadable uint64
	// unbounded is the same for the calls of the --within site whose end was not seen.
	unbounded uint64
	// records counts the hits, also those that failed the filter. Other goroutines read it.
	records atomic.Uint64
	// started is closed once the kernel is recording.
	started chan struct{}
	start   sync.Once
}

func newSink(metrics *binaryMetrics) *sink {
	return &sink{metrics: metrics, started: make(chan struct{})}
}

func (s *sink) Needs() model.Needs {
	needs := s.grouping.Needs()
	needs.Calls = true
	needs.TotalsOnly = s.grouping.IsZero() // unless the run follows calls
	return needs
}

func (s *sink) Begin(table *model.Table, progress pipeline.Progress) (err error) {
	s.byProbe, s.progress = s.metrics.seriesByProbe(table), progress
	s.countsLate = table.DropsCalls()
	if !s.grouping.IsZero() {
		s.grouper, err = newGrouper(s.metrics, table, s.grouping)
	}
	return err
}

// Start implements [calls.Starter].
func (s *sink) Start(call *calls.Call) error {
	if !s.countsLate {
		s.byProbe[call.Entry.ProbeID].hits.Inc()
	}
	return nil
}

func (s *sink) Hit(hit *model.Hit, _ *calls.Call) error {
	if s.grouper != nil {
		s.grouper.table.AddHit(hit)
	}
	series := &s.byProbe[hit.ProbeID]
	series.hits.Inc()
	if series.untimed != nil { // an inlined call of a function whose other calls are timed
		series.untimed.Inc()
	}
	return nil
}

// Tally implements [pipeline.Tallier].
func (s *sink) Tally(tally model.Tally, _ uint64) error {
	series := &s.byProbe[tally.Probe]
	series.hits.Add(tally.Hits)
	if series.untimed != nil {
		series.untimed.Add(tally.Hits)
	}
	return nil
}

func (s *sink) Call(call *calls.Call) error {
	if s.grouper != nil {
		s.grouper.addCall(call)
	}
	series := &s.byProbe[call.Entry.ProbeID]
	if s.countsLate {
		series.hits.Inc()
	}
	switch {
	case call.Outcome.Unfinished():
		s.metrics.unfinished[call.Outcome].Inc()
	case call.Outcome == calls.Untimed, call.Inflated(): // a histogram has no room for a mere bound
		series.untimed.Inc()
	default:
		series.duration.Observe(call.Duration.Seconds())
	}
	return nil
}

func (s *sink) Lost(loss model.Loss) error {
	s.metrics.gaps.Inc()
	s.metrics.lost.Add(uint64(max(loss.Count, 0)))
	return nil
}

func (s *sink) Idle(uint64) error {
	s.start.Do(func() { close(s.started) })
	s.publishTotals()
	return nil
}

func (s *sink) End() error {
	s.publishTotals()
	return nil
}

func (s *sink) publishTotals() {
	if s.grouper != nil {
		s.grouper.flush()
	}
	totals := s.progress.Totals()
	s.records.Store(totals.Records)
	s.metrics.lost.Add(totals.Unreadable - s.unreadable)
	s.unreadable = totals.Unreadable
	if totals.Enclosing > 0 {
		unbounded := totals.Overstayed + totals.Abandoned
		s.metrics.all.unbounded.With(s.metrics.label).Add(unbounded - s.unbounded)
		s.unbounded = unbounded
	}
}
