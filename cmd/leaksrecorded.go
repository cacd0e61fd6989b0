package cmd

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/uprobe/uprobe/internal/analyze/heap"
	"github.com/uprobe/uprobe/internal/output/export"
	"github.com/uprobe/uprobe/internal/output/view"
	"github.com/uprobe/uprobe/internal/source/recording"
	"github.com/uprobe/uprobe/internal/source/replay"
)

// refuseOtherFlags names the first flag that was given and is not among those allowed.
func refuseOtherFlags(c *cobra.Command, what string, allowed ...string) (err error) {
	c.Flags().Visit(func(flag *pflag.Flag) {
		if err == nil && !slices.Contains(allowed, flag.Name) {
			err = usagef("--%s does not apply to %s", flag.Name, what)
		}
	})
	return err
}

func (r *recorder) checkLeaks(c *cobra.Command, args []string) error {
	if !r.sites.heap {
		if c.Flags().Changed("allocator") {
			return usagef("--allocator needs --leaks")
		}
		return nil
	}
	allowed := slices.Concat(heapRunFlags, []string{"leaks", "output", "overwrite", "stack"})
	if err := refuseOtherFlags(c, "--leaks, which must see every allocation and free", allowed...); err != nil {
		return err
	}
	return checkHeapRun(c, args)
}

func (f *reportFlags) checkLeaks(c *cobra.Command) error {
	if err := refuseOtherFlags(c, "the leaks view", "view", "older", "interval", "top", "json", "output", "format"); err != nil {
		return err
	}
	return checkLeaksView(c, f.view, f.older, &f.export, &f.output)
}

func (f *reportFlags) runLeaks(c *cobra.Command, input *os.File, source *replay.Source, progress *replay.Progress) error {
	debug.SetMemoryLimit(math.MaxInt64) // a full ledger is larger than the other views, and has its own bounds
	if f.export.format == "" {
		return f.output.writeOrKeep(c, func(out *output) error {
			if out.terminal != nil {
				out.Reset(progress.Above(out.terminal))
			}
			ledger := view.NewLeaks(out.Writer, f.view.options(out), f.older)
			return replayLeaks(c, source, progress, ledger, nil, "")
		})
	}
	out, err := f.export.open(c, &f.output)
	if err != nil {
		return err
	}
	defer out.close()
	ledger := heap.NewOutput(heap.Options{Older: f.older})
	return replayLeaks(c, source, progress, ledger, out, filepath.Base(input.Name()))
}

// replayLeaks shows what precedes any damage to the recording, and then fails with that damage.
func replayLeaks(
	c *cobra.Command, source *replay.Source, progress *replay.Progress, ledger *heap.Output, to *exportOutput, title string,
) error {
	sink, err := source.Pipeline(ledger, 0)
	if err != nil {
		return err
	}
	damage := source.Replay(sink)
	progress.Clear()
	notes := slices.Clone(source.Notes)
	if cause := new(recording.Damage); errors.As(damage, &cause) {
		notes = append(notes, fmt.Sprintf("%v; these blocks were outstanding at that point", cause))
	} else if damage != nil {
		return damage
	}
	lines, err := finishLeaks(ledger.Last(), to, export.Options{Title: title, Started: source.Started}, notes)
	if err != nil {
		return err
	}
	notices(c, append(lines, source.Notes...))
	return damage
}
