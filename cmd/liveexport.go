package cmd

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/output/export"
	"github.com/uprobe/uprobe/internal/output/view"
)

// liveExport is a live verb with --format. It writes what record and then report --format would.
type liveExport struct {
	verb  *liveView
	title string
	// stacks is --stack, which a flame graph implies. That of why has its stacks from the scheduler.
	stacks bool
	out    *exportOutput
}

func newLiveExport(c *cobra.Command, args []string, verb *liveView) *liveExport {
	e := &liveExport{verb: verb, stacks: verb.view.Stack}
	if verb.export.format.FlameGraph() && !c.Flags().Changed("stack") && verb.view.Kind != view.Why {
		e.stacks = true
	}
	if dash := c.ArgsLenAtDash(); dash >= 0 { // a command's arguments may be secrets
		args = args[:dash]
	}
	e.title = c.Name() + " " + strings.Join(args, " ")
	return e
}

func (e *liveExport) needs() model.Needs {
	options := &e.verb.view.Options
	needs, grouped := export.Needs(options.Grouping()), options.Grouping().Needs()
	needs.Callers, needs.Stacks = options.Caller || grouped.Callers, e.stacks || grouped.Stacks
	needs.States = options.Kind == view.Why
	// Only the page says what the probes add to durations.
	timed := options.Kind == view.Latency || options.Kind == view.Graph
	needs.ProbeCost = timed && e.verb.export.format == export.HTML
	return needs
}

func (e *liveExport) limit() uint64 { return e.verb.limit() }

func (e *liveExport) open(c *cobra.Command) (commandOutput *os.File, err error) {
	e.out, commandOutput, err = e.verb.export.openLive(c, &e.verb.outFlags)
	return commandOutput, err
}

func (e *liveExport) consume(ctx context.Context, c *cobra.Command, started startedRun) error {
	exporter := e.out.newExporter(export.Options{
		Title: e.title, Started: time.Now(), ProbeCost: started.probeCost,
		Grouping: e.verb.view.Grouping().Named(started.plan.ValueName),
		Why:      e.verb.view.Kind == view.Why, Min: e.verb.view.Min,
	})
	defer exporter.Release()
	if err := started.Connect(exporter); err != nil {
		return usageError{err}
	}
	if err := started.Stream(ctx); err != nil {
		return err
	}
	lines, err := exporter.Finish(nil)
	if err != nil {
		return err
	}
	if err := e.out.commit(); err != nil {
		return err
	}
	showSummary(c, started, lines)
	return nil
}

func (e *liveExport) close() error { return e.out.close() }
