package session

import (
	"context"
	"errors"
	"slices"

	"github.com/uprobe/uprobe/internal/attach/backend"
	"github.com/uprobe/uprobe/internal/attach/steps"
	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/pack"
	"github.com/uprobe/uprobe/tracefs"
)

var errInterrupted = errors.New("interrupted before tracing began")

// arm defines the probes and puts their breakpoints in place.
func (s *Session) arm(ctx context.Context) error {
	if err := s.define(ctx); err != nil {
		return err
	}
	formats, err := s.readFormats()
	if err != nil {
		return err
	}
	s.loadCounter()
	if err := s.attach(formats); err != nil {
		closeErr := s.counting.close()
		s.counting = nil
		return errors.Join(err, closeErr)
	}
	s.table = s.layout.Table // a copy, as the layout belongs to the plan
	s.table.Formats = formats
	return nil
}

func (s *Session) define(ctx context.Context) error {
	done := 0
	for _, step := range s.instance.Define(s.layout) {
		if ctx.Err() != nil {
			return errInterrupted
		}
		if err := s.journal.Apply(step); err != nil {
			return err
		}
		done += step.Probes
		if s.config.Progress != nil {
			s.config.Progress(done, len(s.layout.Definitions))
		}
	}
	s.defined = s.journal.Mark()
	return nil
}

func (s *Session) readFormats() ([]string, error) {
	var formats []string
	for _, event := range s.layout.Events {
		format, err := s.config.FS.Instance("").Format(event.Event)
		if err != nil {
			return nil, err
		}
		formats = append(formats, format)
	}
	return formats, nil
}

// attach starts the route's back end. Perf can still fail at this point, as for want of descriptors.
func (s *Session) attach(formats []string) error {
	request := backend.Request{
		Instance: s.instance, Layout: s.layout, Formats: formats, Sampling: s.config.Sampling,
		Processes: s.processes(), Command: s.command, Cgroup: s.cgroup.folder,
		AskedKB: s.config.BufferKB, FittingKB: s.fittingKB,
		Journal: &s.journal, Notify: s.config.Notify,
	}
	attached, err := s.attachByRoute(request)
	for errors.Is(err, perfevent.ErrUnavailable) && s.route.Route() != model.RouteInstance {
		if err := s.useRoute(s.route.After(err)); err != nil {
			return err
		}
		attached, err = s.attachByRoute(request)
	}
	if err != nil {
		return err
	}
	s.backend, s.stream = attached, attached.Stream()
	return nil
}

// attachByRoute puts perf events on each CPU in the place of an instance, whose events can run no counter.
func (s *Session) attachByRoute(request backend.Request) (backend.Backend, error) {
	if s.counting != nil && s.route.Route() == model.RouteInstance {
		attached, err := backend.Attach(model.RoutePerCPU, request)
		if !errors.Is(err, perfevent.ErrUnavailable) {
			return attached, err
		}
		s.goWithoutCounter(err)
	}
	return backend.Attach(s.route.Route(), request)
}

// armSkippingRefused copes with an instruction that passed our checks and not this kernel's.
// One such fails a whole event, and the kernel does not say which it was.
func (s *Session) armSkippingRefused(ctx context.Context) error {
	start := s.journal.Mark()
	failure := s.arm(ctx)
	if !backend.MayBeRefusal(failure) {
		return failure
	}
	if err := s.journal.UndoTo(start); err != nil {
		return err
	}
	refused, err := s.findRefused(ctx, s.layout.Definitions)
	switch {
	case err != nil:
		return err
	case len(refused) == 0:
		return failure
	}
	rest, err := s.config.Replan(refused)
	switch {
	case err != nil:
		return err
	case rest == nil:
		return failure
	}
	s.useLayout(rest)
	return s.arm(ctx)
}

// findRefused halves the definitions until it has those that cannot be enabled.
func (s *Session) findRefused(ctx context.Context, definitions []pack.Definition) ([]pack.Definition, error) {
	if ctx.Err() != nil {
		return nil, errInterrupted
	}
	layout := &pack.Layout{Definitions: definitions}
	trial := slices.Concat([]steps.Step{s.instance.Pause()}, s.instance.Define(layout), s.instance.Enable(layout))
	start := s.journal.Mark()
	err := s.journal.Apply(trial...)
	if undoErr := s.journal.UndoTo(start); undoErr != nil {
		return nil, undoErr
	}
	switch {
	case !errors.Is(err, tracefs.ErrUnsupportedInstruction):
		return nil, err
	case len(definitions) == 1:
		return definitions, nil
	}
	half := len(definitions) / 2
	first, err := s.findRefused(ctx, definitions[:half])
	if err != nil {
		return nil, err
	}
	second, err := s.findRefused(ctx, definitions[half:])
	return slices.Concat(first, second), err
}
