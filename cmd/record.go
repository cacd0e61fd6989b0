package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/output/outfile"
	"github.com/uprobe/uprobe/internal/output/view"
	"github.com/uprobe/uprobe/internal/run"
	"github.com/uprobe/uprobe/internal/source/recording"
	"github.com/uprobe/uprobe/internal/text"
)

type recorder struct {
	runFlags
	view      viewFlags
	by        keyList
	path      string
	overwrite bool
	why       bool

	// file is nil for stdout.
	file *outfile.File
}

func newRecordCommand() *cobra.Command {
	r := &recorder{}
	c := &cobra.Command{
		Use:     "record BINARY SITE... -o FILE [flags] [-- COMMAND...]",
		Short:   "Save a trace, to report on anywhere",
		GroupID: groupRun,
		Long: `Save what "uprobe trace" would show, undecoded, with all that "uprobe report" needs
to read it on another machine. Add --return for latencies and call graphs.`,
		Example: `  uprobe record ./app 'parse_*' --return -o app.rec -- ./app
  ssh root@host uprobe record libc getenv -d 10s -o - > host.rec`,
		RunE: r.start,
	}
	r.bind(c)
	r.bindAutoArgs(c)
	r.sites.bindReturns(c)
	r.sites.bindCallees(c)
	r.view.bind(c, view.Trace)
	c.Flags().BoolVar(&r.why, "why", false, "also save what the threads ran and waited for, for report --view why")
	r.bindSystemWide(c)
	c.Flags().StringVarP(&r.path, "output", "o", "", "write the recording to `FILE`, or with - to stdout")
	c.Flags().Var(&r.by, "by", "also record what a report needs to split rows by `KEY,...`")
	c.Flags().BoolVar(&r.overwrite, "overwrite", false, "replace FILE if it exists")
	c.Flags().BoolVar(&r.sites.heap, "leaks", false, "record the allocator, in place of BINARY and SITE, for report --view leaks")
	r.bindAllocators(c)
	return c
}

func (r *recorder) start(c *cobra.Command, args []string) error {
	if err := r.view.check(c); err != nil {
		return err
	}
	if err := r.checkLeaks(c, args); err != nil {
		return err
	}
	switch {
	case r.sites.spec.NoSystemWide && !r.why:
		return usagef("--no-system-wide needs --why")
	case r.path == "" && !r.dryRun:
		return usagef("name the recording with -o FILE")
	case r.path == "-" && term.IsTerminal(int(os.Stdout.Fd())):
		return usagef("a recording is binary, and stdout is a terminal; redirect it, or name a file")
	}
	r.sites.spec.Min = r.view.Min
	if r.why {
		r.sites.spec.Follow = run.FollowAll
	}
	return r.run(c, args, r)
}

func (r *recorder) needs() model.Needs {
	grouped := aggregate.Grouping{By: r.by}.Needs()
	needs := recording.Needs(r.view.Caller || grouped.Callers, r.view.Stack || grouped.Stacks || r.sites.heap)
	needs.Heap = r.sites.heap
	needs.Values, needs.ExactCgroups = grouped.Values, grouped.ExactCgroups
	needs.States = r.why
	return needs
}

func (r *recorder) limit() uint64 { return r.view.limit }

func (r *recorder) open(c *cobra.Command) (commandOutput *os.File, err error) {
	if r.path == "-" {
		return os.Stderr, nil // on stdout it would corrupt the recording
	}
	if err := protectInputs(c, r.path); err != nil {
		return nil, err
	}
	r.file, err = outfile.Open(r.path, outfile.Options{Exclusive: !r.overwrite})
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s exists; pass --overwrite to replace it", r.path)
	}
	return nil, err
}

func (r *recorder) consume(ctx context.Context, c *cobra.Command, started startedRun) error {
	var destination io.Writer = os.Stdout
	if r.file != nil {
		destination = r.file
	}
	writer := recording.NewWriter(destination, recording.Options{
		Started: time.Now(), ProbeCost: started.probeCost, ValueNames: started.plan.ValueNames(),
	})
	if err := started.Connect(writer); err != nil {
		return err
	}
	if err := started.Stream(ctx); err != nil {
		return err
	}
	showSummary(c, started, writer.Summary().Lines)
	switch {
	case r.path == "-":
	case r.sites.heap:
		notice(c, "Next: `uprobe report %s --view leaks` shows it.", text.ShellQuote(r.path))
	default:
		notice(c, "Next: `uprobe report %s` shows it.", text.ShellQuote(r.path))
	}
	return nil
}

func (r *recorder) close() error {
	if r.file == nil {
		return nil
	}
	return r.file.Close()
}
