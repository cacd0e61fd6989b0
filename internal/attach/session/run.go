package session

import (
	"context"
	"errors"
	"fmt"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/text"
)

// Run starts recording and any command, and feeds the sink until ctx ends, the
// traced process does, the duration is over, a writer comes for a probed file or the sink has had enough.
// It closes the sink.
func (s *Session) Run(ctx context.Context, sink model.Sink) error {
	end := model.End{Start: s.reader.Now()}
	s.reader.WholeGaps = s.layout.Table.Calls
	if !s.usePerf {
		if err := s.journal.Apply(s.buffer.Start()); err != nil {
			return err
		}
	}
	audit := s.startAudit()
	feed := &feed{session: s, sink: sink}
	emit := audit.counting(feed.record)
	if err := sink.Idle(end.Start); err != nil {
		return err
	}
	s.Notify(s.readyLine())
	if s.command != nil {
		if err := s.command.Release(); err != nil {
			return err
		}
	}

	ctx, stop := s.untilOver(ctx)
	defer stop()
	// The probes come out at once, even while the sink is stuck on a full pipe.
	disarmed, finished := make(chan error, 1), make(chan struct{})
	defer close(finished)
	go func() {
		s.awaitWriter(ctx)
		stop()
		audit.finish()
		end.Time = s.reader.Now()
		end.Changed = s.changedFiles()
		err := errors.Join(s.reader.Stop(), s.journal.UndoTo(s.armed))
		s.lowerSemaphores()
		disarmed <- err
		if err == nil {
			s.releaseFilesUnless(finished)
		}
	}()
	err := s.reader.Run(ctx, emit, func() error {
		if s.names.tracker != nil {
			s.names.tracker.Update()
		}
		return feed.idle(s.reader.Complete())
	})
	stop()
	stopErr := <-disarmed
	if err == nil {
		err = s.reader.Drain(emit)
	}
	if err == nil {
		err = feed.catchUp(end.Time)
	}
	if err == nil {
		end.Unseen = audit.unseen(s.reader.Lost())
	}
	stopErr = errors.Join(stopErr, s.closeReader())
	if errors.Is(err, model.ErrEnough) {
		err = nil
	}
	s.end = end
	s.explainTrap()
	if closeErr := sink.Close(end); err == nil {
		err = closeErr
	}
	return errors.Join(err, stopErr)
}

func (s *Session) readyLine() string {
	table := &s.layout.Table
	what := table.Funcs[0].Name
	if len(table.Funcs) > 1 {
		what = text.Count(len(table.Funcs), "function")
	}
	if probes := len(s.layout.Definitions); probes != len(table.Funcs) {
		what += " (" + text.Count(probes, "probe") + ")"
	}
	where, until := "every process", "; Ctrl-C stops"
	switch {
	case s.command != nil:
		where, until = s.Command[0], ""
	case s.Pid != 0:
		where = fmt.Sprintf("process %d", s.Pid)
	}
	if s.Duration > 0 {
		until = " for " + s.Duration.String()
	}
	return fmt.Sprintf("Tracing %s in %s%s.", what, where, until)
}
