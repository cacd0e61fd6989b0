// Package trace traces functions in running programs, as `uprobe trace` does and by the same code.
//
// It probes only where that is safe, reads values by their source names and types, keeps the probed file
// from being overwritten meanwhile, and removes all that it has set up. It needs root.
//
// It installs no signal handler, and starts no process unless main calls [EnableHelpers].
// Without helpers, a program that is killed leaves its probes in place until the next trace or `uprobe clean`.
package trace

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"sync"

	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/linux/self"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/run"
)

// ErrOverwritten says that tracing stopped early, because someone opened a probed file for writing.
var ErrOverwritten = errors.New("tracing stopped, as a probed file was about to be overwritten")

// queuedEvents smooths the handover to the caller. A longer backlog waits in the kernel's buffers.
const queuedEvents = 256

// Session is a trace in progress. Its methods may be called from any goroutine.
type Session struct {
	run    *run.Run
	events chan Event
	// stop ends the recording. Closing abandoned also drops what has not been read.
	stop      context.CancelFunc
	abandoned chan struct{}
	abandon   sync.Once
	// finished is closed once the probes are gone, and err is then set.
	finished chan struct{}
	err      error
}

// Start returns once hits are being recorded. Unless it fails, the caller must close the session.
// If ctx ends first, the error matches ctx's.
//
// Recording ends when ctx does, when the traced processes have all exited, or at [Session.Close].
func Start(ctx context.Context, spec Spec) (*Session, error) {
	s, err := start(ctx, spec)
	switch {
	case err == nil:
		return s, nil
	case errors.Is(err, self.ErrNoHelpers):
		return nil, fmt.Errorf("%w (%w)", ErrNeedsHelpers, err)
	case ctx.Err() != nil:
		return nil, fmt.Errorf("%w (%w)", err, ctx.Err())
	case errors.Is(err, os.ErrPermission) && os.Geteuid() != 0:
		return nil, diag.Hintf(err, "tracing needs root")
	}
	return nil, err
}

func start(ctx context.Context, spec Spec) (*Session, error) {
	if err := spec.check(); err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, errors.New("tracing did not begin")
	}
	notify := spec.notifier()
	plan, notes, err := run.Prepare(spec.forDriver(), host.This())
	for _, list := range []diag.List{notes.Found, notes.Placed, notes.Skips(len(notes.Skipped))} {
		for _, note := range list {
			notify(note)
		}
	}
	if err != nil {
		return nil, err
	}

	s := &Session{events: make(chan Event, queuedEvents), abandoned: make(chan struct{}), finished: make(chan struct{})}
	recording := make(chan struct{})
	options := run.Options{NoSignals: true, Notify: notify, Ready: func(*run.Plan) { close(recording) }}
	if err := s.attach(ctx, spec, plan, options); err != nil {
		plan.Close()
		return nil, err
	}
	// The run goes on whether or not its events are read, as someone has to watch for writers of the probed files.
	ctx, s.stop = context.WithCancel(ctx)
	go s.stream(ctx, plan, notify)
	select {
	case <-recording:
	case <-s.finished:
	}
	if !isClosed(recording) {
		return nil, s.Close()
	}
	return s, nil
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

func (s *Session) attach(ctx context.Context, spec Spec, plan *run.Plan, options run.Options) (err error) {
	if options.FS, err = spec.openTracefs(options.Notify); err != nil {
		return err
	}
	if s.run, err = run.Start(ctx, plan, options); err != nil {
		return err
	}
	if err := s.run.Connect(&sender{needs: spec.needs(), events: s.events, abandoned: s.abandoned}); err != nil {
		return errors.Join(err, s.run.Close())
	}
	return nil
}

// stream lasts as long as the run, and then undoes it.
func (s *Session) stream(ctx context.Context, plan *run.Plan, notify func(diag.Diagnostic)) {
	defer close(s.events)
	defer close(s.finished)
	defer plan.Close()
	err := s.run.Stream(ctx)
	if err == nil {
		s.explain(notify)
	}
	if err == nil && s.run.End().CutShort() {
		err = ErrOverwritten
	}
	s.err = errors.Join(err, s.run.Close())
}

// explain tells of what no event shows.
func (s *Session) explain(notify func(diag.Diagnostic)) {
	for _, file := range s.run.End().Changed {
		notify(diag.Warningf("%s", file.Warning()))
	}
	if why := s.run.Silence(); why != "" {
		notify(diag.Notef("%s", why))
	}
}

// Events yields each event once, in time order, until all that was recorded has been read. A call comes when it ends.
// A loop that is left early can be taken up again. The traced program never waits: a slow reader gets a [Loss].
func (s *Session) Events() iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for event := range s.events {
			if isClosed(s.abandoned) || !yield(event) {
				return
			}
		}
	}
}

// Close removes the probes, drops the events that have not been read, and returns whatever went wrong since Start.
// To read every event, end the context instead and let [Session.Events] finish first.
// A command keeps running. Closing again returns the same.
func (s *Session) Close() error {
	s.abandon.Do(func() { close(s.abandoned) })
	s.stop()
	<-s.finished
	return s.err
}

// ExitStatus waits for the spec's Command, and returns its status as a shell would. It is 0 if there is no command.
func (s *Session) ExitStatus() int {
	command := s.run.Command()
	if command == nil {
		return 0
	}
	return command.Status()
}
