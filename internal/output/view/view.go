// Package view shows a run as a trace, counts, latencies or a call graph, in text or JSON.
package view

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/analyze/why"
	"github.com/uprobe/uprobe/internal/model"
)

// Kind names a view.
type Kind string

// The views, named as their verbs are.
const (
	Trace   Kind = "trace"
	Count   Kind = "count"
	Latency Kind = "latency"
	Graph   Kind = "graph"
	Why     Kind = "why"
)

// Options says what to show.
type Options struct {
	Kind Kind
	JSON bool
	// Terminal, if set, is the terminal under the writer, where count and latency redraw as the run goes.
	// Leave it nil if anything else prints there meanwhile.
	Terminal *os.File
	// Room is the size of the terminal under the writer, even if it is shared. Tables are laid out to fit it.
	Room Room
	// Interval has count and latency report each interval alone.
	Interval time.Duration
	// By splits the rows of count and latency. See [aggregate.ParseBy].
	By []string
	// Sum and Hist are the integers that count adds up and draws the distribution of, or "".
	Sum, Hist string
	// Top is the most rows that count and latency print; 0 is all.
	Top int
	// Depth and Min hide the deeper and the shorter calls of a graph. Its totals still cover them.
	// The why view explains the calls that reach Min.
	Depth int
	Min   time.Duration
	// Explained, unless nil, takes each call of the why view that reaches Min, as it ends.
	Explained func(*why.Call) error
	// Caller and Stack show these where the sites fetch them.
	Caller, Stack bool
	// Time is "" for each view's usual clock.
	Time Clock
	// ProbeCost is how much of every duration is the probes' own; 0 if unknown.
	ProbeCost time.Duration
}

// Grouping returns the options that say how events are added up.
func (o Options) Grouping() aggregate.Grouping {
	return aggregate.Grouping{By: o.By, Sum: o.Sum, Hist: o.Hist}
}

// Named returns the options for a live run, which has given each expression a name.
func (o Options) Named(nameOf func(expression string) string) Options {
	named := o.Grouping().Named(nameOf)
	o.By, o.Sum, o.Hist = named.By, named.Sum, named.Hist
	return o
}

// ByStack reports whether the rows are split by stack.
func (o Options) ByStack() bool { return o.Grouping().Has(aggregate.ByStack) }

// Needs says what a run must fetch for the view.
func (o Options) Needs() model.Needs {
	needs := o.Grouping().Needs()
	needs.Callers = needs.Callers || o.Caller
	needs.Stacks = needs.Stacks || o.Stack
	needs.Comms = needs.Comms || o.Kind != Count
	needs.Pids = needs.Pids || o.Kind != Count && o.JSON
	needs.Calls = o.Kind != Count
	needs.Ages = needs.Calls
	needs.LoneExits = o.Kind == Trace || o.Kind == Graph
	needs.BareExits = o.Kind == Latency || o.Kind == Why
	needs.States = o.Kind == Why
	needs.ProbeCost = o.Kind == Latency
	needs.CountsUnfinished = o.Kind == Count
	needs.TotalsOnly = o.Kind == Count && o.Grouping().IsZero() && !needs.Callers && !needs.Stacks
	needs.Interval = o.Interval
	return needs
}

// body is what differs between the kinds.
type body interface {
	calls.Consumer
	// idle is told that everything up to now has been passed on.
	idle(now uint64) error
	close(now uint64) error
}

// View is a [pipeline.Output] that prints.
type View struct {
	w        *bufio.Writer
	options  Options
	needs    model.Needs
	table    *model.Table
	progress pipeline.Progress
	body     body
}

// New returns a view that prints to w.
func New(w *bufio.Writer, options Options) *View {
	return &View{w: w, options: options, needs: options.Needs()}
}

// Needs implements [pipeline.Output].
func (v *View) Needs() model.Needs { return v.needs }

// Begin implements [pipeline.Output]. It checks that the table holds what the options need.
func (v *View) Begin(table *model.Table, progress pipeline.Progress) error {
	v.table, v.progress = table, progress
	if err := v.checkNeeds(); err != nil {
		return err
	}
	switch v.options.Kind {
	case Trace:
		v.body = &trace{view: v, format: newFormat(v)}
	case Graph:
		v.body = newGraph(v)
	case Why:
		explained, err := newExplanation(v)
		if err != nil {
			return err
		}
		v.body = explained
	case Count, Latency:
		r, err := newRanking(v)
		if err != nil {
			return err
		}
		v.body = r
		v.needs.Calls = r.needsExits
	default:
		return fmt.Errorf("there is no view %q; the views are trace, count, latency, graph and why", v.options.Kind)
	}
	return nil
}

func (v *View) checkNeeds() error {
	o := &v.options
	hasCaller := slices.ContainsFunc(v.table.Probes, func(s model.Probe) bool { return s.Caller != "" })
	switch {
	case (o.Kind == Latency || o.Kind == Graph) && !v.table.Calls:
		return fmt.Errorf("the %s view needs both entries and returns, and these events do not pair up; "+
			"trace with --return", o.Kind)
	case o.Time == Wall && v.table.WallOffset == 0:
		return errNoWallClock
	case v.needs.Stacks && !v.table.Stacks:
		return errors.New("these events have no stacks; trace with --stack")
	case v.needs.Callers && !hasCaller:
		return errors.New("these events have no callers; trace a function's entry with --caller, " +
			"or show any site's --stack")
	}
	return nil
}

// Hit implements [pipeline.Output].
func (v *View) Hit(hit *model.Hit, within *calls.Call) error { return v.body.Hit(hit, within) }

// Tally implements [pipeline.Tallier], for the count view.
func (v *View) Tally(tally model.Tally, time uint64) error {
	return v.body.(*ranking).tally(tally, time)
}

// Call implements [pipeline.Output].
func (v *View) Call(call *calls.Call) error { return v.body.Call(call) }

// Lost implements [pipeline.Output].
func (v *View) Lost(loss model.Loss) error { return v.body.Lost(loss) }

// Leave implements [calls.Nester].
func (v *View) Leave(call *calls.Call) error {
	if nester, ok := v.body.(calls.Nester); ok {
		return nester.Leave(call)
	}
	return nil
}

// Idle implements [pipeline.Output]. It flushes the writer.
func (v *View) Idle(now uint64) error {
	if err := v.body.idle(now); err != nil {
		return err
	}
	return v.w.Flush()
}

// End implements [pipeline.Output]. It prints what is left, and flushes the writer.
func (v *View) End() error {
	if err := v.body.close(v.progress.Totals().Time); err != nil {
		return err
	}
	return v.w.Flush()
}

func (v *View) write(b []byte) error {
	_, err := v.w.Write(b)
	return err
}

// Summary is what a run came to.
type Summary = calls.Summary

// Summary is complete once the view has ended.
func (v *View) Summary() Summary {
	shown := v.progress.Shown()
	s := Summary{Totals: v.progress.Totals(), Shown: shown}
	s.Lines = append([]string{s.Headline(s.Exact(shown))}, s.Warnings()...)
	if explained, ok := v.body.(*explanation); ok {
		s.Lines = append(s.Lines, explained.warnings()...)
	}
	if r, ok := v.body.(*ranking); ok {
		s.Lines = append(s.Lines, r.caveats(s.Noun(shown))...)
	}
	return s
}
