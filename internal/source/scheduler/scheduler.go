// Package scheduler follows what the traced threads do between their hits, with perf events of its own,
// and weaves that into a run's records as [model.StateChange]s. It works alike on every route.
//
//	events.go  opens the events, and parse.go reads their records as observations
//	queue.go   empties the kernel's buffers in a goroutine, and puts the observations in time order
//	tracker.go joins them into changes, with switches.go, reason.go, cpus.go and quota.go
package scheduler

import (
	"errors"
	"fmt"

	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/tracefs"
)

// Options say whom to follow, and how closely.
type Options struct {
	// Processes are followed with events on their threads. If it is nil, every process is, with events on each CPU.
	Processes *procs.Scope
	// Tracepoints is where the scheduler's own events are described. They fire for the whole system, and give
	// [model.Wakeups]. If it is nil, none is opened.
	Tracepoints *tracefs.FS
	// Sampling is what to copy where a thread stops, runs or wakes another.
	Sampling model.Sampling
	// BufferBytes, unless 0, is the size of each CPU's buffer for switches and wake-ups.
	BufferBytes int
}

// A Source has its events open.
type Source struct {
	events   *eventSet
	queue    *queue
	tracker  *tracker
	pointers stackPointers
}

// Open starts to follow the threads. The caller closes the source.
func Open(options Options) (*Source, error) {
	reasons := readReasons()
	set, err := openEvents(options)
	if err != nil {
		return nil, fmt.Errorf("cannot follow the threads' switches with perf events: %w", err)
	}
	clock := perfevent.NewClock()
	quotas := newQuotas(clock)
	if options.Processes != nil {
		for _, pid := range options.Processes.Processes() {
			quotas.of(pid, clock.Now())
		}
	}
	q, err := startQueue(set, clock, quotas)
	if err != nil {
		return nil, errors.Join(err, set.close())
	}
	joiner := newTracker(set, reasons, quotas, q.snapshots)
	return &Source{events: set, queue: q, tracker: joiner, pointers: stackPointers{}}, nil
}

// Coverage says what the changes show.
func (s *Source) Coverage() model.Coverage {
	if s.events.tracepoints == nil {
		return model.Switches
	}
	return model.Wakeups
}

// Degraded returns why there are no wake-ups although they were asked for, or nil.
func (s *Source) Degraded() error { return s.events.degraded }

// Close closes the events.
func (s *Source) Close() error { return errors.Join(s.queue.stop(), s.events.close()) }

// Into returns a sink that passes everything on to the given one, each after the changes that came before it.
func (s *Source) Into(sink model.Sink) model.Sink {
	s.tracker.sink = sink
	return &weaver{Source: s, sink: sink}
}

type weaver struct {
	*Source
	sink    model.Sink
	started bool
}

func (w *weaver) catchUp(time uint64) error {
	for {
		seen, err := w.queue.next(time)
		if seen == nil {
			return err
		}
		w.pointers.note(seen, w.tracker.threads)
		if err := w.tracker.take(seen); err != nil {
			return err
		}
	}
}

func (w *weaver) Record(record *model.Record) error {
	if err := w.catchUp(record.Time); err != nil {
		return err
	}
	return w.sink.Record(record)
}

func (w *weaver) Process(event model.ProcessEvent) error {
	if err := w.catchUp(event.Time); err != nil {
		return err
	}
	return w.sink.Process(event)
}

func (w *weaver) Idle(now uint64) error {
	if !w.started { // the run counts from its first time, and the events were opened before that
		w.started = true
		if err := w.sink.Idle(now); err != nil {
			return err
		}
		return w.tracker.announce(w.events.threads, now)
	}
	if err := w.catchUp(now); err != nil {
		return err
	}
	return w.sink.Idle(now)
}

func (w *weaver) Close(end model.End) error {
	err := w.catchUp(end.Time)
	if err == nil {
		err = w.tracker.flush()
	}
	if errors.Is(err, model.ErrEnough) {
		err = nil
	}
	return errors.Join(w.sink.Close(end), err)
}
