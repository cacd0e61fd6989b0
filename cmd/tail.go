package cmd

import (
	"context"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/attach/lasting"
	"github.com/uprobe/uprobe/internal/output/tail"
	"github.com/uprobe/uprobe/internal/text"
)

type tailFlags struct {
	manageFlags
	out      outputFlags
	snapshot bool
	duration time.Duration
	limit    uint64
}

func newTailCommand() *cobra.Command {
	var f tailFlags
	c := &cobra.Command{
		Use:     "tail",
		Short:   "Show the hits of added probes",
		GroupID: groupManage,
		Long: `Show a buffer's events as they come, with function names for addresses. Reading
consumes them, unless --snapshot is given. The kernel's text escapes nothing, so a
traced string can imitate other values and lines; "uprobe trace" has no such limit.`,
		Args:    usageArgs(cobra.NoArgs),
		Example: "  uprobe tail\n  uprobe tail --snapshot --json\n  uprobe tail -n 10 -d 1m",
		RunE:    f.run,
	}
	f.bindDir(c)
	f.bindInstance(c)
	f.out.bind(c)
	c.Flags().BoolVar(&f.snapshot, "snapshot", false, "print what the buffer holds, without consuming it, and exit")
	bindDuration(c, &f.duration)
	c.Flags().Uint64VarP(&f.limit, "events", "n", 0, "stop after `N` events")
	return c
}

func (f *tailFlags) run(c *cobra.Command, _ []string) error {
	state, err := f.state(c)
	if err != nil {
		return err
	}
	ctx, stop := c.Context(), func() {}
	if !f.snapshot {
		ctx, stop = untilInterrupted(c)
	}
	defer stop()
	if f.duration > 0 {
		ctx, stop = context.WithTimeout(ctx, f.duration)
		defer stop()
	}
	trace, err := f.openTrace(ctx, state)
	if err != nil {
		return err
	}
	defer trace.Close()
	locator := lasting.NewLocator(state, f.scope.Instance)
	defer locator.Close()
	notices(c, state.ReadingAdvice(f.scope.Instance, !f.snapshot).Lines())

	var totals tail.Totals
	err = f.out.write(c, func(o *output) (err error) {
		totals, err = tail.Print(o.Writer, trace, locator, tail.Options{JSON: o.json, Limit: f.limit})
		return err
	})
	if err != nil {
		return err
	}
	summary := text.Count(totals.Hits, "event")
	if totals.Gaps > 0 {
		summary += ", " + text.Count(totals.Gaps, "gap") + " where events were lost"
	}
	if totals.Unparsed > 0 {
		summary += ", " + text.Count(totals.Unparsed, "unparsed line")
	}
	notice(c, "%s.", summary)
	return nil
}

func (f *tailFlags) openTrace(ctx context.Context, state *lasting.State) (io.ReadCloser, error) {
	in := state.FS.Instance(f.scope.Instance)
	if f.snapshot {
		return os.Open(in.Path("trace"))
	}
	return tail.OpenPipe(ctx, in.Path("trace_pipe"))
}
