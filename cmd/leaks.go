package cmd

import (
	"bufio"
	"context"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/uprobe/uprobe/internal/analyze/heap"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/output/export"
	"github.com/uprobe/uprobe/internal/output/view"
)

// heapRunFlags are those of a run's flags that suit a heap. The others choose sites or leave out some hits,
// and a free that is left out would look like a leak.
var heapRunFlags = []string{
	"pid", "cgroup", "no-children", "user", "duration", "buffer", "stack-size", "debug-dir", "allocator",
	"exact", "route", "return-method", "explain", "tracefs",
}

// leaksVerb has one of its two outputs, once it is open.
type leaksVerb struct {
	runFlags
	shape    viewFlags
	older    time.Duration
	outFlags outputFlags
	export   exportFlags

	out      *output
	exported *exportOutput
}

func newLeaksCommand() *cobra.Command {
	v := &leaksVerb{}
	c := &cobra.Command{
		Use:     "leaks [flags] {-p PID | --cgroup PATH | -- COMMAND...}",
		Short:   "Show the memory that was allocated and not freed, by stack",
		GroupID: groupRun,
		Long: `Follow the allocator of a process (glibc, musl, jemalloc, tcmalloc or its own), and
show the blocks that were allocated during the run and are still outstanding.`,
		Example: `  uprobe leaks -- ./app
  uprobe leaks -p 1234 --older 30s -i 10s
  uprobe leaks -p 1234 -d 60s --format html -o heap.html`,
		RunE: v.start,
	}
	all := new(cobra.Command)
	v.bind(all)
	v.bindAllocators(all)
	all.Flags().VisitAll(func(flag *pflag.Flag) {
		if slices.Contains(heapRunFlags, flag.Name) {
			c.Flags().AddFlag(flag)
		}
	})
	c.Flags().Lookup("cgroup").Usage = "trace the processes that are now in the v2 cgroup `PATH`, and their descendants"
	v.sites.heap = true
	bindOlder(c, &v.older)
	c.Flags().DurationVarP(&v.shape.Interval, "interval", "i", 0, "also show what is outstanding after each `DURATION`")
	c.Flags().IntVar(&v.shape.Top, "top", 0, "show only the first `N` stacks (as text, 20 by default)")
	v.outFlags.bind(c)
	v.export.bind(c)
	c.Flags().Lookup("format").Usage = formatUsage(heapFormatList)
	return c
}

const heapFormatList = "html, folded or pprof"

func (f *runFlags) bindAllocators(c *cobra.Command) {
	const usage = "also follow the allocator in `FILE`, for a program or library that comes later; repeatable"
	c.Flags().StringArrayVar(&f.sites.allocators, "allocator", nil, usage)
}

func bindOlder(c *cobra.Command, older *time.Duration) {
	c.Flags().DurationVar(older, "older", 0, "count only the blocks that have been held for `DURATION` or more")
}

// checkLeaksView makes the checks that the view needs, live and in report.
func checkLeaksView(c *cobra.Command, shape viewFlags, older time.Duration, to *exportFlags, out *outputFlags) error {
	switch {
	case older < 0:
		return usagef("--older cannot be negative")
	case to.format != "" && !to.format.FlameGraph():
		return usagef("leaks cannot be exported as %q; choose %s", to.format, heapFormatList)
	}
	if err := to.check(c, out); err != nil {
		return err
	}
	shape.Kind = view.Count // whose rules for -i and --top hold here too
	return shape.check(c)
}

// checkHeapRun makes the checks for a run on a heap, which has no operands.
func checkHeapRun(c *cobra.Command, args []string) error {
	dash := c.ArgsLenAtDash()
	switch {
	case dash > 0 || dash < 0 && len(args) > 0:
		return usagef("leaks finds the allocator by itself, so it takes no %q; put -- before a command", args[0])
	case dash < 0 && !c.Flags().Changed("pid") && !c.Flags().Changed("cgroup"):
		return usagef("say whose leaks, with -p PID, --cgroup PATH or a command after --")
	}
	return nil
}

func (v *leaksVerb) start(c *cobra.Command, args []string) error {
	if err := checkHeapRun(c, args); err != nil {
		return err
	}
	if err := checkLeaksView(c, v.shape, v.older, &v.export, &v.outFlags); err != nil {
		return err
	}
	if limit := v.sites.spec.Duration; limit > 0 && v.older >= limit {
		return usagef("no block can get as old as --older %v in a run of -d %v", v.older, limit)
	}
	return v.run(c, args, v)
}

func (v *leaksVerb) needs() model.Needs { return heap.Needs() }

func (v *leaksVerb) limit() uint64 { return 0 }

func (v *leaksVerb) open(c *cobra.Command) (commandOutput *os.File, err error) {
	if v.export.format == "" {
		v.out, err = v.outFlags.reserve(c)
		return nil, err
	}
	v.exported, commandOutput, err = v.export.openLive(c, &v.outFlags)
	return commandOutput, err
}

func (v *leaksVerb) consume(ctx context.Context, c *cobra.Command, started startedRun) error {
	ledger := heap.NewOutput(heap.Options{Older: v.older})
	if v.out != nil {
		ledger = view.NewLeaks(v.out.Writer, v.shape.options(v.out), v.older)
		if err := emptyFile(v.out.file); err != nil {
			return err
		}
	}
	if err := started.Connect(ledger); err != nil {
		return err
	}
	options := export.Options{Title: "leaks of " + started.plan.Scope().String(), Started: time.Now()}
	if err := started.Stream(ctx); err != nil {
		return err
	}
	lines, err := finishLeaks(ledger.Last(), v.exported, options, nil)
	if err == nil {
		showSummary(c, started, lines)
	}
	return err
}

// finishLeaks writes the export, unless that is nil, and returns the closing lines.
func finishLeaks(last *heap.Snapshot, to *exportOutput, options export.Options, notes []string) ([]string, error) {
	lines := append([]string{last.Headline()}, last.Warnings()...)
	if to == nil {
		return lines, nil
	}
	options.Format = to.format
	caveats, err := export.WriteHeap(bufio.NewWriterSize(to.writer, outputBufferSize), options, last, notes)
	if err != nil {
		return nil, err
	}
	return slices.Concat([]string{last.Total()}, lines, caveats), to.commit()
}

func (v *leaksVerb) close() error {
	if v.out != nil {
		return v.out.Close()
	}
	return v.exported.close()
}
