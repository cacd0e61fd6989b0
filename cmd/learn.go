//go:build !small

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
	var (
		f    kernelFlags
		keep bool
	)
	c := &cobra.Command{
		Use:     "learn [N]",
		Short:   "Learn ftrace in short lessons on the real kernel",
		GroupID: groupOther,
		Long: `List the lessons, or run one on the real kernel, against a built-in program and in
a private instance. On a terminal it pauses between steps. Without root or tracefs
it prints the steps without running them.

Lessons 7 to 9 hook the kernel itself. Where instances lack function_graph, lesson 9
borrows the top level if it is idle, and restores it.

Each lesson ends with a thing to try, for which --keep leaves the program.`,
		Args:    usageArgs(cobra.MaximumNArgs(1)),
		Example: "  uprobe learn\n  uprobe learn 2\n  uprobe learn --keep",
		RunE:    func(c *cobra.Command, args []string) error { return teach(c, &f, args, keep) },
	}
	f.bindDir(c)
	c.Flags().BoolVar(&keep, "keep", false, "leave the sample program in the current folder, as ./sample")
	for i, title := range learn.Titles() {
		c.ValidArgs = append(c.ValidArgs, cobra.CompletionWithDesc(strconv.Itoa(i+1), title))
	}
	return c
}

func teach(c *cobra.Command, f *kernelFlags, args []string, keep bool) error {
	titles := learn.Titles()
	if len(args) == 0 && keep {
		return keepSample(c)
	}
	if len(args) == 0 {
		for i, title := range titles {
			fmt.Fprintf(c.OutOrStdout(), "%2d  %s\n", i+1, title)
		}
		notice(c, "Next: `sudo uprobe learn 1` runs the first.")
		return nil
	}
	number, err := strconv.Atoi(args[0])
	if err != nil || number < 1 || number > len(titles) {
		return usagef("there is no lesson %q; they go from 1 to %d", args[0], len(titles))
	}
	if keep {
		if err := keepSample(c); err != nil {
			return err
		}
	}
	opts := learn.Options{Kept: keep}
	opts.FS, opts.Unavailable = f.open(c)
	if term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd())) {
		opts.Keys = os.Stdin
	}
	ctx, stop := untilInterrupted(c)
	defer stop()
	return learn.Run(ctx, c.OutOrStdout(), number, opts)
}

func keepSample(c *cobra.Command) error {
	if err := learn.KeepSample(); err != nil {
		return err
	}
	notice(c, "The sample program is ./sample. Remove it when you are done.")
	return nil
}
