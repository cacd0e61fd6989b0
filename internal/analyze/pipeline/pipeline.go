// Package pipeline is the one way from a source's records to an output, whether the run is live or saved:
//
//	source -> decoder -> pairer -> limiter -> output
package pipeline

import (
	"errors"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
)

// Pipeline is the [model.Sink] that feeds an [Output], and that output's [Progress].
// Once it has returned [model.ErrEnough], it ignores further records.
type Pipeline struct {
	decoder *model.Decoder
	pairer  *calls.Pairer
	limiter limiter
	output  Output
	// recorder is nil unless the output is one.
	recorder Recorder

	started, enough bool
	span            model.End
}

// New begins the output. The run ends after limit hits or finished calls, unless that is 0.
func New(table *model.Table, names model.Names, output Output, limit uint64) (*Pipeline, error) {
	p := &Pipeline{output: output}
	if recorder, ok := output.(Recorder); ok {
		p.recorder, names = recorder, recorder.Remember(names)
	}
	if err := table.Validate(); err != nil {
		return nil, err
	}
	if err := output.Begin(table, p); err != nil {
		return nil, err
	}
	needs := output.Needs()
	p.limiter = limiter{output: output, needs: needs, limit: limit}

	pairing := calls.Options{EntriesOnly: !needs.Calls}
	pairing.Starter, _ = output.(calls.Starter)
	pairing.Nester, _ = output.(calls.Nester)
	p.pairer = calls.NewPairer(table, &p.limiter, pairing)

	var err error
	if p.decoder, err = model.NewDecoder(table, names, p.pairer); err != nil {
		return nil, err
	}
	p.decoder.Symbols = needs.Callers || needs.Stacks
	return p, nil
}

// Record implements [model.Sink].
func (p *Pipeline) Record(record *model.Record) error {
	if p.enough {
		return model.ErrEnough
	}
	p.reach(record.Time)
	err := p.note(p.decoder.Record(record))
	if p.recorder != nil {
		if failed := p.recorder.Record(record); failed != nil {
			return failed
		}
	}
	return err
}

// Process implements [model.Sink].
func (p *Pipeline) Process(event model.ProcessEvent) error {
	if p.enough {
		return model.ErrEnough
	}
	p.reach(event.Time)
	err := p.note(p.decoder.Process(event))
	if p.recorder != nil {
		if failed := p.recorder.Process(event); failed != nil {
			return failed
		}
	}
	return err
}

// Idle implements [model.Sink].
func (p *Pipeline) Idle(now uint64) error {
	if p.enough {
		return model.ErrEnough
	}
	p.reach(now)
	if err := p.note(p.decoder.Idle(now)); err != nil {
		return err
	}
	return p.output.Idle(p.Now())
}

// Close passes on the calls that are still open, and ends the output.
func (p *Pipeline) Close(end model.End) error {
	if end.Start != 0 {
		p.reach(end.Start)
	}
	p.span.Changed = end.Changed
	if !p.enough {
		if end.Time != 0 {
			p.reach(end.Time)
		}
		p.span.Unseen = end.Unseen
		if err := p.note(p.decoder.Flush()); err != nil && !p.enough {
			return err
		}
	}
	if err := p.pairer.Close(); err != nil && !errors.Is(err, model.ErrEnough) {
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
func (p *Pipeline) Now() uint64 { return p.decoder.Settled(p.span.Time) }

// Totals implements [Progress].
func (p *Pipeline) Totals() calls.Totals {
	totals := p.pairer.Totals()
	totals.Stats, totals.End = p.decoder.Stats(), p.span
	return totals
}

// Shown implements [Progress].
func (p *Pipeline) Shown() uint64 { return p.limiter.shown }

// Full implements [Progress].
func (p *Pipeline) Full() bool { return p.limiter.full() }
