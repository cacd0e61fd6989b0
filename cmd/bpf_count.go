package cmd

import (
	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/internal/linux/kernelclock"
	"github.com/uprobe/uprobe/internal/output/bpfview"
	"github.com/uprobe/uprobe/internal/output/envelope"
	"github.com/uprobe/uprobe/internal/text"
)

func newBPFCount() *cobra.Command {
	var flags monitorFlags
	c := &cobra.Command{
		Use:   "count TRACEPOINT...",
		Short: "Count the hits of raw tracepoints, by CPU",
		Example: `  uprobe bpf count xdp_exception
  uprobe bpf count raw_tracepoint/xdp/xdp_exception -i 1s
  uprobe bpf count sched_switch sys_enter -d 5s --explain`,
		RunE: func(c *cobra.Command, names []string) error {
			if len(names) == 0 {
				return usagef("name a tracepoint to count, such as sched_switch")
			}
			counter, err := ebpfx.CountTracepoints(names...)
			if err != nil {
				return err
			}
			defer counter.Close()
			var latest []ebpfx.TracepointCount
			since := kernelclock.Monotonic()
			err = flags.run(c, monitorRun{listing: counter.Listing(), doing: "Counting hits", report: func(out *output) error {
				now := kernelclock.Monotonic()
				counts, err := counter.Counts()
				if err != nil {
					return err
				}
				rows := bpfview.CountRows(latest, counts, bpfview.Period{End: now, Length: now - since})
				latest, since = counts, now
				if out.json {
					return envelope.WriteLines(out, rows...)
				}
				return bpfview.WriteCounts(out, rows)
			}})
			for _, count := range latest {
				if count.Skipped > 0 {
					notice(c, "The count of %s is short by %s that the kernel skipped.",
						count.Name, text.Count(count.Skipped, "hit"))
				}
			}
			return err
		},
	}
	flags.bind(c, 0)
	return c
}
