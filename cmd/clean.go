package cmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/lease"
	"github.com/uprobe/uprobe/internal/steps"
	"github.com/uprobe/uprobe/internal/text"
)

func init() { register(newCleanCommand) }

func newCleanCommand() *cobra.Command {
	var f kernelFlags
	c := &cobra.Command{
		Use:     "clean",
		Short:   "Remove what dead runs left",
		GroupID: groupOther,
		Long: `Remove the probes and instances of runs that were killed along with their
watchdog. Live runs, probes made by "uprobe add" and other tools' are left alone.`,
		Args:    usageArgs(cobra.NoArgs),
		Example: "  uprobe clean\n  uprobe clean --dry-run",
		RunE:    func(c *cobra.Command, _ []string) error { return clean(c, &f) },
	}
	f.bind(c)
	c.Flags().Lookup("dry-run").Usage = "print a shell script and change nothing; finding dead runs still needs root"
	return c
}

func clean(c *cobra.Command, f *kernelFlags) error {
	tfs, err := f.open(c)
	if err != nil {
		return err
	}
	dead, err := lease.FindDead(tfs)
	if err != nil {
		return err
	}
	out := c.OutOrStdout()
	if f.dryRun {
		fmt.Fprint(out, steps.ScriptHeader(tfs))
	}
	if len(dead) == 0 {
		notice(c, "There is nothing to clean.")
	}
	var failures []error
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
