package session

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/attach/steps"
	"github.com/uprobe/uprobe/internal/probe/pack"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/tracefs"
)

// armSkippingRefused copes with an instruction that passed our checks and not this kernel's.
// One such fails a whole event, and the kernel does not say which it was.
func (s *Session) armSkippingRefused(ctx context.Context) error {
	start := s.journal.Mark()
	refusal := s.arm(ctx)
	// perf gives a bare errno, and on arm64 a refused instruction's is EINVAL. The trials below tell what it meant.
	unexplained := s.usePerf && errors.Is(refusal, unix.EINVAL)
	if !errors.Is(refusal, tracefs.ErrUnsupportedInstruction) && !unexplained {
		return refusal
	}
	if errors.Is(refusal, unix.EOPNOTSUPP) {
		return refusal // it holds for the whole file, so there is nothing to search for
	}
	if err := s.journal.UndoTo(start); err != nil {
		return err
	}
	refused, err := s.findRefused(ctx, s.layout.Definitions)
	if err != nil {
		return err
	}
	skipped := map[*target.Site]bool{}
	for _, definition := range refused {
		for _, p := range definition.Members {
			why := fmt.Sprintf("%s: this kernel cannot probe the instruction at offset %s", place.Describe(p.Site), p.Offset)
			if !p.Site.Optional {
				return errors.New("cannot probe " + why)
			}
			skipped[p.Site] = true
			s.Notify("Skipped " + why + ".")
		}
	}
	s.Probes = slices.DeleteFunc(slices.Clone(s.Probes), func(p place.Probe) bool { return skipped[p.Site] })
	if len(refused) == 0 || len(s.Probes) == 0 {
		return refusal
	}
	if err := s.pack(); err != nil {
		return err
	}
	return s.arm(ctx)
}

// findRefused halves the definitions until it has those that cannot be enabled.
func (s *Session) findRefused(ctx context.Context, definitions []pack.Definition) ([]pack.Definition, error) {
	if ctx.Err() != nil {
		return nil, errInterrupted
	}
	trial := &pack.Layout{Definitions: definitions}
	start := s.journal.Mark()
	err := s.journal.Apply(slices.Concat([]steps.Step{s.buffer.Pause()}, s.buffer.Define(trial), s.buffer.Enable(trial))...)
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
