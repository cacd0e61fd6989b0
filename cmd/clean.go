package cmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/attach/lasting"
	"github.com/uprobe/uprobe/internal/attach/owner"
	"github.com/uprobe/uprobe/internal/attach/steps"
	"github.com/uprobe/uprobe/internal/text"
	"github.com/uprobe/uprobe/tracefs"
)

func newCleanCommand() *cobra.Command {
	var f kernelFlags
	c := &cobra.Command{
		Use:     "clean",
		Short:   "Remove what dead runs left",
		GroupID: groupOther,
		Long: `Remove the probes and instances of runs that were killed along with their
watchdog, and the companion events and instances that outlived the probes of
"uprobe add". Live runs, added probes and other tools' are left alone.`,
		Args:    usageArgs(cobra.NoArgs),
		Example: "  uprobe clean\n  uprobe clean --dry-run",
		RunE:    func(c *cobra.Command, _ []string) error { return clean(c, &f) },
	}
	f.bind(c)
	c.Flags().Lookup("dry-run").Usage = "print a shell script and change nothing; finding dead runs still needs root"
	return c
}

func clean(c *cobra.Command, f *kernelFlags) error {
	tfs, err := f.openLocal(c)
	if err != nil {
		return err
	}
	dead, err := owner.FindDead(tfs)
	if err != nil {
		return err
	}
	out := c.OutOrStdout()
	if f.dryRun {
		fmt.Fprint(out, steps.ScriptHeader(tfs))
	}
	swept, err := sweep(c, f, tfs)
	failures := []error{err}
	if len(dead) == 0 && !swept && err == nil {
		notice(c, "There is nothing to clean.")
	}
	for _, remains := range dead {
		if f.dryRun {
			fmt.Fprint(out, steps.Script(remains.Steps))
		} else if err := remains.Remove(&steps.Journal{Narration: f.narration(c)}); err != nil {
			failures = append(failures, err)
		} else {
			fmt.Fprintf(out, "Removed %s and its %s.\n", remains.Name, text.Count(remains.Probes, "probe"))
		}
		remains.Close()
	}
	return errors.Join(failures...)
}

// sweep removes what added probes have left, and reports whether there was any.
func sweep(c *cobra.Command, f *kernelFlags, tfs *tracefs.FS) (found bool, err error) {
	var outcome *lasting.Outcome
	err = owner.Exclusively(tfs, func() error {
		state, err := lasting.Read(tfs)
		if err != nil {
			return err
		}
		outcome = state.Sweep(lasting.Within{})
		if f.dryRun {
			return nil
		}
		journal := steps.Journal{Narration: f.narration(c)}
		return journal.Apply(outcome.Steps...)
	})
	if err != nil {
		return false, err
	}
	if f.dryRun {
		fmt.Fprint(c.OutOrStdout(), steps.Script(outcome.Steps))
	} else {
		for _, line := range outcome.Done {
			fmt.Fprintln(c.OutOrStdout(), text.Escape(line))
		}
	}
	return len(outcome.Steps) > 0, nil
}
