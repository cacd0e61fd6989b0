package cmd

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/output/view"
	"github.com/uprobe/uprobe/internal/probe/compile"
	"github.com/uprobe/uprobe/internal/source/replay"
)

var reportViews = []view.Kind{view.Trace, view.Count, view.Latency, view.Graph, view.Why, view.Leaks}

// Views allocate little, so collecting early costs almost nothing, and keeps even the worst run under 100 MB.
const reportGCPercent = 30

// reportMemory has the collector work harder when the tables and the open calls are all at their bounds.
const reportMemory = 80 << 20

type reportFlags struct {
	output outputFlags
	view   viewFlags
	export exportFlags
	older  time.Duration
	filter string
	scope  model.Scope
	// scopeFilters keep the run to the scope.
	scopeFilters []string
	within       string
}

func newReport() *cobra.Command {
	var flags reportFlags
	c := &cobra.Command{
		Use:     "report FILE",
		GroupID: groupInspect,
		Short:   "Show a recording or saved trace text",
		Long: `Show a recording made by 'uprobe record', or saved text from trace, trace_pipe,
'trace-cmd report' or 'perf script'. FILE may be gzipped, and - is stdin.
It needs no root, no tracefs and none of the traced binaries.`,
		Example: `  uprobe report app.rec
  uprobe report app.rec --view latency
  uprobe report app.rec --view count --by caller -i 1s
  uprobe report app.rec --filter 'ret < 0 || duration > 10ms'
  uprobe report app.rec --format html -o app.html
  ssh host sudo uprobe record libc getenv -d 10s -o - | uprobe report -
  perf script | uprobe report - --view graph --min 1ms`,
		Args: usageArgs(cobra.ExactArgs(1)),
		RunE: func(c *cobra.Command, args []string) error { return flags.run(c, args[0]) },
	}
	bindSavedScope(c, &flags.scope)
	flags.output.bind(c)
	flags.export.bind(c)
	flags.view.bind(c, reportViews...)
	flags.view.bindTime(c)
	c.Flags().StringVar(&flags.filter, "filter", "", "keep only hits and calls for which `EXPR` holds")
	c.Flags().StringVar(&flags.within, "within", "", "keep only what happened inside a recorded call of `NAME`")
	c.Flags().StringVar((*string)(&flags.view.Kind), "view", string(view.Trace), "show the `VIEW` trace, count, latency, graph, why or leaks")
	bindOlder(c, &flags.older)
	return c
}

func (f *reportFlags) check(c *cobra.Command) (err error) {
	if f.scopeFilters, err = savedScopeFilters(f.scope); err != nil {
		return err
	}
	if !slices.Contains(reportViews, f.view.Kind) {
		return usagef("there is no view %q; the views are trace, count, latency, graph, why and leaks", f.view.Kind)
	}
	if f.view.Kind == view.Leaks {
		return f.checkLeaks(c)
	}
	if c.Flags().Changed("older") {
		return usagef("--older needs --view leaks")
	}
	if err := checkWhyExport(f.view.Kind, f.export.format); err != nil {
		return err
	}
	if err := f.export.check(c, &f.output); err != nil {
		return err
	}
	if f.export.format != "" && !f.view.Grouping().IsZero() && f.view.Kind != view.Why {
		f.view.Kind = view.Count // which is the view that a flame graph draws
	}
	return f.view.check(c)
}

func (f *reportFlags) run(c *cobra.Command, path string) error {
	if err := f.check(c); err != nil {
		return err
	}
	file, err := f.openInput(c, path)
	if err != nil {
		return err
	}
	defer file.Close()
	debug.SetGCPercent(reportGCPercent)
	debug.SetMemoryLimit(reportMemory)
	ctx := untilInterruptedTwice(c)
	progress := replay.NewProgress(c.ErrOrStderr())
	defer progress.Clear()
	var update func(done, total int64)
	if term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("TERM") != "dumb" {
		update = progress.Update
	}
	source, err := replay.Open(ctx, file, update)
	if err != nil {
		return err
	}
	defer source.Close()
	if f.view.Kind == view.Leaks {
		return f.runLeaks(c, file, source, progress)
	}
	if err := f.narrow(source.Table); err != nil {
		return err
	}
	if err := f.nameKeys(source); err != nil {
		return err
	}
	if f.export.format != "" {
		return f.runExport(c, file, source, progress)
	}
	return f.output.writeOrKeep(c, func(out *output) error {
		if out.terminal != nil {
			out.Reset(progress.Above(out.terminal))
		}
		options := f.view.options(out)
		options.Terminal, options.ProbeCost = nil, source.ProbeCost // a saved run has nothing to redraw
		shown := view.New(out.Writer, options)
		sink, err := source.Pipeline(shown, f.view.limit)
		if err != nil {
			return err
		}
		err = source.Replay(sink)
		progress.Clear()
		if out.Flush() == nil {
			for _, line := range append(shown.Summary().Lines, source.Notes...) {
				notice(c, "%s", line)
			}
		}
		return err
	})
}

// narrow adds the scope, --filter, --within and --min to those that the run had.
func (f *reportFlags) narrow(table *model.Table) error {
	for _, filter := range append(f.scopeFilters, f.filter) {
		if err := compile.FilterSaved(table, filter); err != nil {
			return asUsage(err)
		}
	}
	if f.scope.Cgroup != "" {
		table.Cgroup, table.Filtered = savedCgroup(f.scope.Cgroup), true
	}
	if f.within != "" {
		if err := table.Confine(f.within); err != nil {
			return usagef("--within cannot narrow this file: %v", err)
		}
	}
	least := f.view.selectedMin(f.export)
	if least > 0 && !table.Calls {
		return errors.New("--min needs durations, and these events do not pair up; record with --return")
	}
	table.Selection.Min = max(table.Selection.Min, least)
	return nil
}

// nameKeys finds the values of --by, --sum and --hist among those that were saved.
func (f *reportFlags) nameKeys(source *replay.Source) error {
	names, err := compile.KeysSaved(source.Table, source.ValueNames, f.view.Grouping().Needs().Values)
	if err != nil {
		return asUsage(err)
	}
	f.view.Options = f.view.Named(func(expression string) string { return names[expression] })
	return nil
}

func (f *reportFlags) openInput(c *cobra.Command, path string) (file *os.File, err error) {
	if path == "-" {
		file = os.Stdin
		if term.IsTerminal(int(file.Fd())) {
			return nil, usagef("stdin is a terminal; pipe a recording or trace text in, or name a file")
		}
	} else if file, err = os.Open(path); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, errors.Unwrap(err))
	}
	if !f.output.toStdout() {
		err = protectInputs(c, f.output.path, file)
	} else if sameRegularFile(file, os.Stdout) {
		err = usagef("stdout is the file that is being read; write to another")
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
