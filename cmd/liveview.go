package cmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/attach/session"
	"github.com/uprobe/uprobe/internal/output/view"
)

// liveView is a verb that shows a run as it happens.
type liveView struct {
	runFlags
	view     viewFlags
	outFlags outputFlags
	out      *output
}

// newLiveView completes c, which has its help texts.
func newLiveView(c *cobra.Command, kind view.Kind) *liveView {
	v := &liveView{}
	c.Use, c.GroupID, c.RunE = string(kind)+" BINARY SITE... [flags] [-- COMMAND...]", groupRun, v.start
	v.bind(c)
	v.view.bind(c, kind)
	v.outFlags.bind(c)
	return v
}

// followCalls is for views that need both ends of every call.
func (v *liveView) followCalls(c *cobra.Command) {
	v.bindAutoArgs(c)
	v.sites.bindReturns(c)
	v.sites.place.Follow, v.sites.place.CallsOnly = true, true
	_ = c.Flags().MarkHidden("return") // accepted, and implied
}

func (v *liveView) start(c *cobra.Command, args []string) error {
	if err := v.view.check(c); err != nil {
		return err
	}
	wanted := &v.sites.place
	if _, typed := aggregate.ParseBy(v.view.By); typed != "" {
		name, onReturn, err := wanted.Values.AddKey(typed)
		if err != nil {
			return asUsage(err)
		}
		wanted.Follow = wanted.Follow || onReturn
		v.view.By = "args." + name // the value may be called pid or comm
	}
	options := v.view.Options
	options.JSON = v.outFlags.json
	needs := options.Needs()
	v.fetchCallers(needs.Callers, needs.Stacks)
	v.session.Pack.Comm, v.session.Pids = needs.Comms, needs.Pids
	v.session.Pack.BareExits, v.timed = needs.BareExits, needs.ProbeCost
	return v.run(c, args, v)
}

func (v *liveView) open(c *cobra.Command, _ *session.Config) (err error) {
	v.out, err = v.outFlags.reserve(c)
	return err
}

func (v *liveView) consume(ctx context.Context, c *cobra.Command, s *session.Session) error {
	options := v.view.options(v.out)
	options.ProbeCost = v.probeCost
	if len(s.Command) > 0 { // it writes to the same terminal
		options.Terminal = nil
	}
	shown := view.New(v.out.Writer, options)
	sink, err := pipeline.New(s.Table(), s.Names(), shown, v.view.limit)
	if err != nil {
		return usageError{err}
	}
	if err := emptyFile(v.out.file); err != nil {
		return err
	}
	if err := s.Run(ctx, sink); err != nil {
		return err
	}
	summary := shown.Summary()
	closeRun(c, s, summary.Lines, summary.Totals)
	return nil
}

func (v *liveView) close() error { return v.out.Close() }
