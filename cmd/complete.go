package cmd

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/probe/target"
)

// completeTarget is the ValidArgsFunction of a verb that takes BINARY SITE... or BINARY:SITE...
func completeTarget(c *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var opts target.Options
	// A verb without these flags keeps the zero values.
	opts.Scope.Pid, _ = c.Flags().GetInt("pid")
	opts.DebugDirs, _ = c.Flags().GetStringArray("debug-dir")
	words, orFiles := target.Complete(args, typed, opts)
	if orFiles {
		return words, cobra.ShellCompDirectiveDefault
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}

// prepareCompletion does what only a shell's request for completions needs, so that other runs do not pay for it.
func prepareCompletion(root *cobra.Command, args []string) {
	var views []string
	for _, kind := range reportViews {
		views = append(views, string(kind))
	}
	inCommand := slices.Contains(args[:len(args)-1], "--")
	for _, verb := range root.Commands() {
		if inCommand {
			verb.ValidArgsFunction = nil // the shell offers files
		}
		completeFlag(verb, "view", views)
		completeFlag(verb, "by", aggregate.ByWords())
		for _, name := range []string{"route", "return-method"} {
			if flag := verb.Flag(name); flag != nil {
				completeFlag(verb, name, strings.Split(flag.Value.Type(), "|"))
			}
		}
	}
}

// completeFlag does nothing if the verb lacks the flag, or completes it in its own way.
func completeFlag(verb *cobra.Command, name string, words []string) {
	_ = verb.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}
