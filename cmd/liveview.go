package cmd

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/attach/shell"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/output/view"
	"github.com/uprobe/uprobe/internal/run"
)

// liveView is a verb that shows a run as it happens.
type liveView struct {
	runFlags
	view     viewFlags
	outFlags outputFlags
	export   exportFlags
	out      *output
}

// newLiveView completes c, which has its help texts.
func newLiveView(c *cobra.Command, kind view.Kind) *liveView {
	v := &liveView{}
	c.Use, c.GroupID, c.RunE = string(kind)+" BINARY SITE... [flags] [-- COMMAND...]", groupRun, v.start
	v.bind(c)
	v.view.bind(c, kind)
	v.view.bindTime(c)
	v.outFlags.bind(c)
	v.export.bind(c)
	return v
}

// followCalls is for views that need both ends of every call.
func (v *liveView) followCalls(c *cobra.Command) {
	v.bindAutoArgs(c)
	v.sites.bindReturns(c)
	v.sites.spec.Follow = run.FollowAll
	_ = c.Flags().MarkHidden("return") // accepted, and implied
}

func (v *liveView) start(c *cobra.Command, args []string) error {
	if err := v.view.check(c); err != nil {
		return err
	}
	if err := v.export.check(c, &v.outFlags); err != nil {
		return err
	}
	v.sites.spec.Min = v.view.selectedMin(v.export)
	v.chooseTally()
	if v.export.format != "" {
		return v.run(c, args, newLiveExport(c, args, v))
	}
	return v.run(c, args, v)
}

// chooseTally tells a --dry-run script what to add up.
func (v *liveView) chooseTally() {
	spec, options := &v.sites.spec, v.view.Options
	spec.Tally = map[view.Kind]shell.Tally{view.Count: shell.Count, view.Latency: shell.Latency}[options.Kind]
	spec.Regrouped = !options.Grouping().IsZero() || options.Interval > 0 || options.Top > 0 || v.outFlags.json || v.export.format != ""
}

func (v *liveView) needs() model.Needs {
	options := v.view.Options
	options.JSON = v.outFlags.json
	return options.Needs()
}

func (v *liveView) limit() uint64 { return v.view.limit }

func (v *liveView) open(c *cobra.Command) (_ *os.File, err error) {
	v.out, err = v.outFlags.reserve(c)
	return nil, err
}

func (v *liveView) consume(ctx context.Context, c *cobra.Command, started startedRun) error {
	options := v.view.options(v.out).Named(started.plan.ValueName)
	options.ProbeCost = started.probeCost
	if started.Command() != nil { // it writes to the same terminal
		options.Terminal = nil
	}
	shown := view.New(v.out.Writer, options)
	if err := started.Connect(shown); err != nil {
		return usageError{err}
	}
	if err := emptyFile(v.out.file); err != nil {
		return err
	}
	if options.Redraws() {
		var stop func()
		ctx, stop = untilQuit(ctx, options.Terminal)
		defer stop()
	}
	if err := started.Stream(ctx); err != nil {
		return err
	}
	showSummary(c, started, shown.Summary().Lines)
	return nil
}

func (v *liveView) close() error { return v.out.Close() }
