package cmd

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/probe/target"
)

// completeTarget is the ValidArgsFunction of a verb that takes BINARY SITE... or BINARY:SITE...
func completeTarget(c *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	words, orFiles := target.Complete(args, typed, completionOptions(c))
	if orFiles {
		return words, cobra.ShellCompDirectiveDefault
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}

// completionOptions says where names are looked up. A verb without these flags keeps the zero values.
func completionOptions(c *cobra.Command) (opts target.Options) {
	opts.Scope.Pids = typedPids(c)
	opts.DebugDirs, _ = c.Flags().GetStringArray("debug-dir")
	return opts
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
		completeFlag(verb, "view", oneOf(views))
		completeFlag(verb, "pid", completeProcesses)
		if verb.Name() != "report" { // whose operand is no binary
			completeFlag(verb, "within", completeTarget)
		}
		completeFlag(verb, "by", completeValues(aggregate.ByWords()))
		completeFlag(verb, "filter", completeValues(value.FactNames))
		for _, name := range []string{"arg", "after", "sum", "hist", "key"} {
			completeFlag(verb, name, completeValues(nil))
		}
		verb.Flags().VisitAll(func(flag *pflag.Flag) {
			if words := strings.Split(flag.Value.Type(), "|"); len(words) > 1 {
				completeFlag(verb, flag.Name, oneOf(words))
			} else if !takesPath(flag) {
				completeFlag(verb, flag.Name, cobra.NoFileCompletions)
			}
		})
	}
}

// completeFlag does nothing if the verb lacks the flag, or completes it in its own way.
func completeFlag(verb *cobra.Command, name string, complete cobra.CompletionFunc) {
	_ = verb.RegisterFlagCompletionFunc(name, complete)
}

func oneOf(words []string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

// takesPath goes by what the help calls the flag's value.
func takesPath(flag *pflag.Flag) bool {
	placeholder, _ := pflag.UnquoteUsage(flag)
	return slices.Contains([]string{"FILE", "DIR", "PATH"}, placeholder)
}
