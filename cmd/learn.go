package cmd

import (
	"fmt"
	"os"
	"strconv"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/uprobe/uprobe/internal/teach/learn"
)

func newLearnCommand() *cobra.Command {
	var f kernelFlags
	c := &cobra.Command{
		Use:     "learn [N]",
		Short:   "Learn ftrace in short lessons on the real kernel",
		GroupID: groupOther,
		Long: `List the lessons, or run one on the real kernel, against a built-in program and in
a private instance. On a terminal it pauses between steps. Without root or tracefs
it prints the steps without running them.`,
		Args:    usageArgs(cobra.MaximumNArgs(1)),
		Example: "  uprobe learn\n  uprobe learn 2",
		RunE:    func(c *cobra.Command, args []string) error { return teach(c, &f, args) },
	}
	f.bindDir(c)
	for i, title := range learn.Titles() {
		c.ValidArgs = append(c.ValidArgs, cobra.CompletionWithDesc(strconv.Itoa(i+1), title))
	}
	return c
}

func teach(c *cobra.Command, f *kernelFlags, args []string) error {
	titles := learn.Titles()
	if len(args) == 0 {
		for i, title := range titles {
			fmt.Fprintf(c.OutOrStdout(), "%d  %s\n", i+1, title)
		}
		notice(c, "Next: `sudo uprobe learn 1` runs the first.")
		return nil
	}
	number, err := strconv.Atoi(args[0])
	if err != nil || number < 1 || number > len(titles) {
		return usagef("there is no lesson %q; they go from 1 to %d", args[0], len(titles))
	}
	var opts learn.Options
	opts.FS, opts.Unavailable = f.open(c)
	if term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd())) {
		opts.Keys = os.Stdin
	}
	ctx, stop := untilInterrupted(c)
	defer stop()
	return learn.Run(ctx, c.OutOrStdout(), number, opts)
}
