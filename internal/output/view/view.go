// Package view shows a run as a trace, counts, latencies or a call graph, in text or JSON.
package view

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/text"
)

// Kind names a view.
type Kind string

// The views, named as their verbs are.
const (
	Trace   Kind = "trace"
	Count   Kind = "count"
	Latency Kind = "latency"
	Graph   Kind = "graph"
)

// Options says what to show.
type Options struct {
	Kind Kind
	JSON bool
	// Terminal, if set, is the terminal under the writer, where count and latency redraw as the run goes.
	// Leave it nil if anything else prints there meanwhile.
	Terminal *os.File
	// Interval has count and latency report each interval alone.
	Interval time.Duration
	// By splits the rows of count and latency: by caller, tid, pid, comm, or the name of a value.
	By string
	// Top is the most rows that count and latency print; 0 is all.
	Top int
	// Depth and Min hide the deeper and the shorter calls of a graph. Its totals still cover them.
	Depth int
	Min   time.Duration
	// Caller and Stack show these where the sites fetch them.
	Caller, Stack bool
	// Limit ends the run after this many hits or calls.
	Limit uint64
	// ProbeCost is how much of every duration is the probes' own; 0 if unknown.
	ProbeCost time.Duration
}

// body is what differs between the kinds.
type body interface {
	calls.Consumer
	// idle is told that everything up to now has been passed on.
	idle(now uint64) error
	close(now uint64) error
}

// View is a [model.Sink] that prints.
type View struct {
	w        *bufio.Writer
	table    *model.Table
	options  Options
	follower *calls.Follower
	body     body
	shown    uint64
	// unkeyed counts what went to an "other" row.
	unkeyed uint64
}

// New checks that the table holds what the options need.
func New(w *bufio.Writer, table *model.Table, names model.Names, options Options) (*View, error) {
	v := &View{w: w, table: table, options: options}
	if err := v.checkNeeds(); err != nil {
		return nil, err
	}
	follow := calls.Options{Symbols: options.Caller || options.Stack || options.By == ByCaller}
	switch options.Kind {
	case Trace:
		v.body = &trace{View: v, format: newFormat(table, options)}
	case Graph:
		v.body = newGraph(v)
	case Count, Latency:
		r, err := newRanking(v)
		if err != nil {
			return nil, err
		}
		v.body, follow.EntriesOnly = r, !r.needsExits
	default:
		return nil, fmt.Errorf("there is no view %q; the views are trace, count, latency and graph", options.Kind)
	}
	var err error
	if v.follower, err = calls.NewFollower(table, names, v.body, follow); err != nil {
		return nil, err
	}
	return v, nil
}

func (v *View) checkNeeds() error {
	o := &v.options
	hasCaller := slices.ContainsFunc(v.table.Probes, func(s model.Probe) bool { return s.Caller != "" })
	switch {
	case (o.Kind == Latency || o.Kind == Graph) && !v.table.Calls:
		return fmt.Errorf("the %s view needs both entries and returns, and these events do not pair up; trace with --return", o.Kind)
	case o.Stack && !v.table.Stacks:
		return errors.New("these events have no stacks; trace with --stack")
	case (o.Caller || o.By == ByCaller) && !hasCaller:
		return errors.New("these events have no callers; trace a function's entry with --caller, or show any site's --stack")
	}
	return nil
}

// Record implements [model.Sink].
func (v *View) Record(record *events.Record) error { return v.follower.Record(record) }

// Process implements [model.Sink].
func (v *View) Process(event model.ProcessEvent) error { return v.follower.Process(event) }

// Idle implements [model.Sink]. It flushes the writer.
func (v *View) Idle(now uint64) error {
	if err := v.follower.Idle(now); err != nil {
		return err
	}
	if err := v.body.idle(v.follower.Now()); err != nil {
		return err
	}
	return v.w.Flush()
}

// Close prints what is left, and flushes the writer.
func (v *View) Close(end model.End) error {
	if err := v.follower.Close(end); err != nil {
		return err
	}
	if err := v.body.close(v.follower.Totals().Time); err != nil {
		return err
	}
	return v.w.Flush()
}

func (v *View) full() bool { return v.options.Limit != 0 && v.shown >= v.options.Limit }

// took counts an event towards the limit.
func (v *View) took() error {
	if v.shown++; v.full() {
		return model.ErrEnough
	}
	return nil
}

func (v *View) write(b []byte) error {
	_, err := v.w.Write(b)
	return err
}

// Summary is what a run came to.
type Summary = calls.Summary

// Summary is complete once the view is closed.
func (v *View) Summary() Summary {
	s := Summary{Totals: v.follower.Totals(), Shown: v.shown}
	noun := s.Noun(v.shown)
	s.Lines = append([]string{s.Headline(s.Exact(v.shown))}, s.Warnings()...)
	if v.unkeyed > 0 {
		s.Lines = append(s.Lines, fmt.Sprintf("%s went to rows marked %s, as --by %s took too many values; narrow it with --filter",
			text.Count(v.unkeyed, noun), otherLabel, v.options.By))
	}
	return s
}
