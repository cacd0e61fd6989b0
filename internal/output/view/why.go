package view

import (
	"errors"
	"fmt"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/analyze/why"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/text"
)

// explanation is the why view: where the time of the slow calls went.
type explanation struct {
	view     *View
	format   *format
	label    func(fn int) string
	by       []aggregate.Dimension
	analysis *why.Analysis
}

func newExplanation(v *View) (*explanation, error) {
	if err := why.Check(v.table); err != nil {
		return nil, err
	}
	if v.table.States == model.NoStates || !v.table.Calls {
		return nil, errors.New("these events do not say what their threads did; make a recording with --why")
	}
	by, err := v.options.Grouping().Dimensions(v.table)
	if err != nil {
		return nil, err
	}
	e := &explanation{view: v, format: newFormat(v), label: Labeller(v.table.Funcs), by: by}
	options := why.Options{Min: v.options.Min, Dimensions: by, Notation: textNotation{}, Found: v.options.Explained}
	if v.options.JSON {
		options.Notation, options.Found = jsonNotation{}, e.writeCallJSON
	}
	e.analysis = why.New(v.table, options)
	return e, nil
}

// Start implements [calls.Starter].
func (v *View) Start(call *calls.Call) error {
	if e, ok := v.body.(*explanation); ok {
		return e.analysis.Start(call)
	}
	return nil
}

// Change implements [pipeline.StateWatcher].
func (v *View) Change(change *model.StateChange) error {
	if e, ok := v.body.(*explanation); ok {
		e.analysis.Change(change)
	}
	return nil
}

func (e *explanation) Call(call *calls.Call) error {
	if call.Outcome.Unfinished() && e.view.progress.Full() {
		return nil
	}
	return e.analysis.End(call, e.view.progress.Now())
}

func (e *explanation) Leave(call *calls.Call) error { return e.analysis.Leave(call) }

func (*explanation) Hit(*model.Hit, *calls.Call) error { return nil }
func (*explanation) Lost(model.Loss) error             { return nil }
func (*explanation) idle(uint64) error                 { return nil }

func (e *explanation) close(now uint64) error {
	findings := e.analysis.Findings()
	if e.view.options.JSON {
		return e.writeJSON(findings, period{e.view.progress.Start(), now})
	}
	return e.writeText(findings)
}

// warnings are for the summary.
func (e *explanation) warnings() []string {
	losses := e.analysis.Losses()
	if losses == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s in the scheduler's events, which came too fast or which another tool discarded; that time is shown as unknown",
		text.Count(losses, "gap"))}
}
