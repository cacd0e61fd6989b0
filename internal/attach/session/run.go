package session

import (
	"context"
	"errors"

	"github.com/uprobe/uprobe/internal/model"
)

// Run starts recording, calls ready, and starts any command. Then it feeds the sink until ctx ends, the traced
// processes do, the duration is over, a writer comes for a probed file or the sink has had enough. It closes the sink.
func (s *Session) Run(ctx context.Context, sink model.Sink, ready func()) error {
	reader := s.stream.Reader
	reader.WholeGaps = s.table.Calls || s.captures != nil || s.config.Needs.Interval > 0
	s.end.Start = reader.Now()
	if err := s.backend.Start(); err != nil {
		return err
	}
	s.counting.start(s.end.Start)
	audit := s.startAudit()
	feed := s.newFeed(sink)
	emit := audit.counting(since(s.end.Start, s.captures.joining(s.end.Start, feed.record)))
	if err := sink.Idle(s.end.Start); err != nil {
		return err
	}
	if err := s.begin(ready); err != nil {
		return err
	}

	ctx, stop := s.untilOver(ctx)
	defer stop()
	// Another goroutine takes the probes out, so that it happens at once even while the sink is stuck on a full pipe.
	disarmed, finished := make(chan error, 1), make(chan struct{})
	defer close(finished)
	go func() {
		s.files.awaitWriter(ctx)
		stop()
		audit.finish()
		err := s.disarm()
		disarmed <- err
		if err == nil {
			s.files.releaseUnless(finished)
		}
	}()
	err := reader.Run(ctx, emit, func() error {
		s.names.update()
		s.captures.idle(reader.Complete())
		return feed.idle(reader.Complete())
	})
	stop()
	disarmErr := <-disarmed

	if err == nil {
		err = reader.Drain(emit)
	}
	if err == nil {
		err = feed.catchUp(s.end.Time)
	}
	if err == nil {
		err = s.counting.pass(s.end.Time, sink)
	}
	if err == nil {
		s.end.Unseen = audit.unseen(reader.Lost())
	}
	if errors.Is(err, model.ErrEnough) {
		err = nil
	}
	readerErr := reader.Close()
	s.explainTrap()
	if closeErr := sink.Close(s.end); err == nil {
		err = closeErr
	}
	return errors.Join(err, disarmErr, readerErr)
}

// since leaves out the hits from before the run's start. Perf records from the moment that it is attached,
// which is before the duration is counted, and before captures and the scheduler's events are in place.
func since(start uint64, emit func(*model.Record) error) func(*model.Record) error {
	return func(record *model.Record) error {
		if record.Time < start && record.Lost == 0 {
			return nil
		}
		return emit(record)
	}
}

// begin calls ready and starts any command. Until that has begun its own program, its hits are not to be counted.
func (s *Session) begin(ready func()) error {
	if s.command == nil {
		s.counting.admit(s.processes())
		ready()
		return nil
	}
	ready()
	err := s.command.Release()
	s.counting.admit(s.processes())
	return err
}

// disarm ends the recording and takes the breakpoints out. The probes stay defined, so that the rest can be read.
func (s *Session) disarm() error {
	s.end.Time = s.stream.Reader.Now()
	s.counting.shut()
	s.end.Changed = s.files.changes()
	stopErr := errors.Join(s.stream.Reader.Stop(), s.stopCaptures(), s.counting.detach())
	undoErr := s.journal.UndoTo(s.defined)
	s.lowerSemaphores()
	return errors.Join(stopErr, undoErr)
}
