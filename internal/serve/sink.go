package serve

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
)

// sink turns a run's records into metrics. One follower counts calls as they begin, so that those
// which last for hours or never return are not missed, and another times them as they end.
type sink struct {
	followers  []*calls.Follower
	metrics    *binaryMetrics
	unreadable uint64
	records    atomic.Uint64
	// started is closed once the kernel is recording.
	started chan struct{}
	start   sync.Once
}

func newSink(table *model.Table, names model.Names, metrics *binaryMetrics) (*sink, error) {
	bySite := metrics.seriesBySite(table)
	counting, err := calls.NewFollower(table, names, counter{bySite, metrics}, calls.Options{EntriesOnly: true})
	if err != nil {
		return nil, err
	}
	s := &sink{followers: []*calls.Follower{counting}, metrics: metrics, started: make(chan struct{})}
	if table.Calls {
		timing, err := calls.NewFollower(table, names, timer{bySite, metrics}, calls.Options{})
		if err != nil {
			return nil, err
		}
		s.followers = append(s.followers, timing)
	}
	return s, nil
}

func (s *sink) Record(record *events.Record) error {
	s.records.Add(1)
	for _, f := range s.followers {
		if err := f.Record(record); err != nil {
			return err
		}
	}
	return nil
}

func (s *sink) Process(event model.ProcessEvent) (err error) {
	for _, f := range s.followers {
		err = errors.Join(err, f.Process(event))
	}
	return err
}

func (s *sink) Idle(now uint64) (err error) {
	s.start.Do(func() { close(s.started) })
	for _, f := range s.followers {
		err = errors.Join(err, f.Idle(now))
	}
	s.countUnreadable()
	return err
}

func (s *sink) Close(end model.End) (err error) {
	for _, f := range s.followers {
		err = errors.Join(err, f.Close(end))
	}
	s.countUnreadable()
	return err
}

func (s *sink) countUnreadable() {
	total := s.followers[0].Totals().Unreadable
	s.metrics.lost.Add(float64(total - s.unreadable))
	s.unreadable = total
}

// counter is the [calls.Consumer] of entries and losses.
type counter struct {
	bySite  []siteSeries
	metrics *binaryMetrics
}

func (c counter) Hit(hit *model.Hit, _ *calls.Call) error {
	c.bySite[hit.ProbeID].hits.Inc()
	return nil
}

func (counter) Call(*calls.Call) error { return nil }

func (c counter) Lost(loss model.Loss) error {
	c.metrics.gaps.Inc()
	c.metrics.lost.Add(float64(max(loss.Count, 0)))
	return nil
}

// timer is the [calls.Consumer] of calls that have ended.
type timer struct {
	bySite  []siteSeries
	metrics *binaryMetrics
}

func (t timer) Call(call *calls.Call) error {
	series := &t.bySite[call.Entry.ProbeID]
	switch {
	case call.Outcome.Unfinished():
		t.metrics.unfinished[call.Outcome].Inc()
	case call.Outcome == calls.Untimed:
		series.untimed.Inc()
	default:
		series.duration.Observe(call.Duration.Seconds())
	}
	return nil
}

// Hit accounts for the inlined calls of a function whose other calls are timed.
func (t timer) Hit(hit *model.Hit, _ *calls.Call) error {
	if untimed := t.bySite[hit.ProbeID].untimed; untimed != nil {
		untimed.Inc()
	}
	return nil
}

func (timer) Lost(model.Loss) error { return nil }
