package cmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/internal/output/bpfview"
	"github.com/uprobe/uprobe/internal/output/envelope"
	"github.com/uprobe/uprobe/internal/text"
)

type schedFlags struct {
	monitorFlags
	by      string
	options ebpfx.RunQueueOptions
	view    bpfview.Sched
}

func newSched() *cobra.Command {
	var f schedFlags
	c := &cobra.Command{
		Use:   "sched",
		Short: "Show who waits for a CPU, and behind whom",
		Long: `Measure how long runnable tasks wait for a CPU, by cgroup or process, and name
who had the CPU meanwhile. A spent CPU quota also causes waits, with no neighbour
to blame, so throttling is shown beside them.`,
		GroupID: groupBPF,
		Args:    usageArgs(cobra.NoArgs),
		Example: `  uprobe sched -d 10s
  uprobe sched -i 1s --by process --top 10
  uprobe sched --slow 10ms --histogram`,
		RunE: func(c *cobra.Command, _ []string) error { return f.runSched(c) },
	}
	f.bind(c, 0)
	c.Flags().StringVar(&f.by, "by", "cgroup", "group by `cgroup` or process")
	c.Flags().DurationVar(&f.options.Slow, "slow", 0, "also print each wait of this length or more")
	c.Flags().IntVar(&f.options.MaxTasks, "max-tasks", 0,
		"follow up to `N` threads (default four times those that exist, at least 20000)")
	c.Flags().BoolVar(&f.view.Histogram, "histogram", false, "show how each group's waits are spread")
	c.Flags().IntVar(&f.view.Top, "top", 0, "show only the `N` groups that waited longest in total")
	_ = c.RegisterFlagCompletionFunc("by",
		cobra.FixedCompletions([]string{"cgroup", "process"}, cobra.ShellCompDirectiveNoFileComp))
	return c
}

func (f *schedFlags) runSched(c *cobra.Command) error {
	const mostTasks = 4 << 20 // the kernel's own limit
	switch {
	case f.by != "cgroup" && f.by != "process":
		return usagef("--by takes cgroup or process, not %q", f.by)
	case f.options.Slow < 0 || f.options.MaxTasks < 0 || f.view.Top < 0:
		return usagef("--slow, --max-tasks and --top cannot be negative")
	case f.options.MaxTasks > mostTasks:
		return usagef("--max-tasks can be %d at most, which is as many as Linux allows", mostTasks)
	}
	f.options.ByProcess = f.by == "process"
	monitor, err := ebpfx.MonitorRunQueue(f.options)
	if err != nil {
		return err
	}
	defer monitor.Close()
	if why := monitor.CgroupError(); why != nil {
		notice(c, "Grouping by process, without cgroups or throttling: %v.", why)
		f.by = "process"
	}
	f.view.ByProcess = f.by == "process"

	var waits uint64
	r := monitorRun{listing: monitor.Listing(), doing: "Measuring run-queue waits by " + f.by}
	if f.options.Slow > 0 {
		r.poll = func(out *output) error { return writeSlowWaits(out, monitor.SlowWaits()) }
	}
	r.report = func(out *output) error {
		s, err := monitor.SnapshotAndReset()
		if err != nil {
			return err
		}
		for _, g := range s.Groups {
			waits += g.Count
		}
		for _, line := range bpfview.SchedLosses(s.RunQueueLosses) {
			notice(c, "%s", line)
		}
		if out.json {
			return envelope.WriteLines(out, f.view.Rows(s)...)
		}
		return f.view.WriteTable(out, s)
	}
	if err := f.run(c, r); err != nil {
		return err
	}
	notice(c, "Measured %s.", text.Count(waits, "wait"))
	return nil
}

func writeSlowWaits(out *output, waits []ebpfx.SlowWait) (err error) {
	for _, wait := range waits {
		if out.json {
			err = envelope.WriteLines(out, bpfview.Slow(wait))
		} else {
			_, err = fmt.Fprintln(out, bpfview.SlowText(wait))
		}
		if err != nil {
			return err
		}
	}
	return out.Flush()
}
