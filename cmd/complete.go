package cmd

import (
	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/target"
)

// completeTarget is the ValidArgsFunction of a verb that takes BINARY SITE... or BINARY:SITE...
func completeTarget(c *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var opts target.Options
	// A verb without these flags keeps the zero values.
	opts.Pid, _ = c.Flags().GetInt("pid")
	opts.DebugDirs, _ = c.Flags().GetStringArray("debug-dir")
	words, orFiles := target.Complete(args, typed, opts)
	if orFiles {
		return words, cobra.ShellCompDirectiveDefault
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}
