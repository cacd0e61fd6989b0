package view

import (
	"strings"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/analyze/why"
	"github.com/uprobe/uprobe/internal/model"
)

// An Explainer is the why view for an export. It takes a run as the view does, and gives what the view would print,
// in the same words. It prints nothing, so it takes neither Idle nor End.
type Explainer struct {
	*View
	body *explanation
}

// NewExplainer begins a run. Of the options it reads Min, By and Explained.
func NewExplainer(table *model.Table, progress pipeline.Progress, options Options) (*Explainer, error) {
	v := New(nil, Options{Kind: Why, Min: options.Min, By: options.By, Explained: options.Explained})
	if err := v.Begin(table, progress); err != nil {
		return nil, err
	}
	return &Explainer{View: v, body: v.body.(*explanation)}, nil
}

// Analysis has the findings.
func (x *Explainer) Analysis() *why.Analysis { return x.body.analysis }

// Dimensions are what the parts of a finding's key stand for.
func (x *Explainer) Dimensions() []aggregate.Dimension { return x.body.by }

// Title names a finding's function and key.
func (x *Explainer) Title(found *why.Finding) string { return x.body.title(found) }

// Headline says how many of a finding's calls were slow.
func (x *Explainer) Headline(found *why.Finding) string { return x.body.headline(found) }

// StateWords names each [why.State].
func (x *Explainer) StateWords() [len(why.Split{})]string { return x.body.stateWords() }

// Warnings says what of the threads' states was lost, or not traced.
func (x *Explainer) Warnings() []string {
	lines := x.body.warnings()
	if x.table.States == model.Switches {
		lines = append(lines, strings.TrimSuffix(x.body.withoutWakeups(), "."))
	}
	return lines
}

// GatheredWords is [Explainer.CauseWords] for a row of a list of causes.
func (x *Explainer) GatheredWords(cause *why.Gathered) string { return x.body.describeGathered(cause) }

// CauseWords says what a share of time went to, such as "blocked on a lock". It is escaped.
func (x *Explainer) CauseWords(share *why.Share) string { return x.body.describeCause(share) }

// StackWords returns "inner (file.c:12) < outer (file.c:30)", escaped.
func StackWords(stack *model.Stack) string { return strings.Join(stackItems(stack), " < ") }

// WakerWords returns "woken by" and who ended a wait, escaped, or "" if that is unknown or says nothing.
func WakerWords(cause *why.Cause) string {
	// Every sleep ends by a timer.
	isTimer := (cause.Other == model.Interrupt || cause.Other == model.GoTimer) && cause.Reason == model.OnSleep
	if cause.State != why.Blocked || cause.Other == (model.Task{}) || isTimer {
		return ""
	}
	return "woken by " + describeTask(cause.Other)
}
