// Package pipeline is the one way from a source's records to an output, whether the run is live or saved:
//
//	source -> joiner -> decoder -> stacks -> pairer -> limiter -> output
package pipeline

import (
	"errors"
	"iter"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/analyze/decode"
	"github.com/uprobe/uprobe/internal/analyze/stacks"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
)

// Pipeline is the [model.Sink] that feeds an [Output], and that output's [Progress].
// Once it has returned [model.ErrEnough], it ignores further records.
type Pipeline struct {
	// joiner is nil unless the source delivers stacks apart from their hits.
	joiner  *decode.Joiner
	stages  stages
	output  Output
	looks   looks
	tallies tallies
	// adder is nil unless records may go to the output as tallies.
	adder *adder

	started, enough bool
	span            model.End
}

// New begins the output. The run ends after limit hits or finished calls, unless that is 0.
func New(table *model.Table, names model.Names, output Output, limit uint64) (*Pipeline, error) {
	p := &Pipeline{output: output, tallies: tallies{table: table}}
	p.tallies.output, _ = output.(Tallier)
	s := &p.stages
	s.wall.first = table.WallOffset
	decoderNames := names
	if recorder, ok := output.(Recorder); ok {
		s.recorder, decoderNames = recorder, recorder.Remember(names)
	}
	s.watcher, _ = output.(ProcessWatcher)
	s.states = newStateStage(table, names, output)
	var err error
	if s.decoder, err = decode.New(table, decoderNames); err != nil {
		return nil, err
	}
	if err := output.Begin(table, p); err != nil {
		return nil, err
	}
	needs := output.Needs()
	s.limiter = limiter{output: output, needs: needs, limit: limit}
	s.decoder.NameCallers = needs.Callers || needs.Stacks || table.Tests(value.Caller)

	pairing := calls.Options{EntriesOnly: !needs.Calls && !table.DropsCalls() && !table.HasCallees()}
	pairing.Starter, _ = output.(calls.Starter)
	pairing.Nester, _ = output.(calls.Nester)
	s.pairer = calls.NewPairer(table, s.decoder, &s.limiter, pairing)

	s.afterDecoder = s.pairer
	if table.Stacks {
		s.stacks = stacks.New(table, names, s.decoder, needs.Stacks)
		s.afterDecoder = stackStage{s}
		p.joiner = s.decoder.NewJoiner(s)
	}
	if err := s.addSurroundings(table, decoderNames, needs); err != nil {
		return nil, err
	}
	s.addGoroutines(table)
	if p.tallies.output != nil && s.recorder == nil {
		p.adder = newAdder(table, needs, limit)
	}
	return p, nil
}

// Record implements [model.Sink].
func (p *Pipeline) Record(record *model.Record) error {
	if p.enough {
		return model.ErrEnough
	}
	if record.Change != nil {
		return p.stages.change(record)
	}
	p.reach(record.Time)
	if record.Tally != nil {
		return p.tally(*record.Tally, record.Time)
	}
	if p.adder != nil && p.adder.add(p.stages.decoder.ProbeOf(record.Data)) {
		p.stages.now = max(p.stages.now, record.Time)
		return nil
	}
	if p.joiner != nil {
		return p.note(p.joiner.Record(record))
	}
	return p.note(p.stages.Record(record))
}

// Process implements [model.Sink].
func (p *Pipeline) Process(event model.ProcessEvent) error {
	if p.enough {
		return model.ErrEnough
	}
	p.reach(event.Time)
	if p.joiner != nil {
		return p.note(p.joiner.Process(event))
	}
	return p.note(p.stages.Process(event))
}

// Idle implements [model.Sink].
func (p *Pipeline) Idle(now uint64) error {
	if p.enough {
		return model.ErrEnough
	}
	p.reach(now)
	if err := p.passAdded(); err != nil {
		return err
	}
	if p.joiner != nil {
		if err := p.note(p.joiner.Idle(now)); err != nil {
			return err
		}
		now = p.joiner.Settled(now)
	}
	p.stages.now = max(p.stages.now, now)
	if err := p.stages.checkWallClock(); err != nil {
		return err
	}
	if err := p.lookAgain(); err != nil {
		return err
	}
	return p.output.Idle(p.Now())
}

// Close passes on the calls that are still open, and ends the output.
func (p *Pipeline) Close(end model.End) error {
	defer p.stages.states.close()
	if p.stages.stacks != nil {
		defer p.stages.stacks.Close()
	}
	if err := p.passAdded(); err != nil {
		return err
	}
	if end.Start != 0 {
		p.reach(end.Start)
	}
	p.span.Changed = end.Changed
	if !p.enough {
		if end.Time != 0 {
			p.reach(end.Time)
		}
		p.span.Unseen = end.Unseen
	}
	if !p.enough && p.joiner != nil {
		if err := p.note(p.joiner.Flush()); err != nil && !p.enough {
			return err
		}
	}
	if !p.enough {
		p.stages.now = p.span.Time
		if err := p.lookLast(); err != nil {
			return err
		}
	}
	if err := p.stages.pairer.Close(p.Now()); err != nil && !errors.Is(err, model.ErrEnough) {
		return err
	}
	return p.output.End()
}

// reach extends the run to a time.
func (p *Pipeline) reach(time uint64) {
	if !p.started {
		p.started, p.span.Start = true, time
	}
	p.span.Time = max(p.span.Time, time)
}

// note remembers if the output has had enough.
func (p *Pipeline) note(err error) error {
	if err != nil && errors.Is(err, model.ErrEnough) {
		p.enough = true
	}
	return err
}

// Start implements [Progress].
func (p *Pipeline) Start() uint64 { return p.span.Start }

// Now implements [Progress].
func (p *Pipeline) Now() uint64 { return p.stages.now }

// Totals implements [Progress].
func (p *Pipeline) Totals() calls.Totals {
	totals := p.stages.pairer.Totals()
	totals.Stats, totals.End = p.stages.decoder.Stats(), p.span
	totals.Records += p.tallies.hits
	totals.Approximate += p.tallies.approximate
	if p.stages.stacks != nil {
		totals.Stackless = p.stages.stacks.Missing()
		totals.ShortCopies = p.stages.stacks.Cut()
	}
	return totals
}

// OpenCalls implements [Progress].
func (p *Pipeline) OpenCalls(now uint64) iter.Seq[*calls.Call] { return p.stages.pairer.OpenCalls(now) }

// Shown implements [Progress].
func (p *Pipeline) Shown() uint64 { return p.stages.limiter.shown }

// Full implements [Progress].
func (p *Pipeline) Full() bool { return p.stages.limiter.full() }
