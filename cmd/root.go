// Package cmd is the command line of uprobe: one file a verb, each turning
// flags into one call and rendering the result.
package cmd

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/uprobe/uprobe/internal/text"
)

// The headings of `uprobe --help`.
const (
	groupRun     = "run"
	groupManage  = "manage"
	groupInspect = "inspect"
	groupBPF     = "bpf"
	groupOther   = "other"
)

// Main runs the command line and returns the exit status.
func Main(args []string) int {
	root := newRoot()
	root.SetArgs(args)
	root.PersistentPreRunE = func(c *cobra.Command, _ []string) error { return checkFlags(c, args) }
	if len(args) > 0 && strings.HasPrefix(args[0], cobra.ShellCompRequestCmd) {
		prepareCompletion(root, args)
	}
	ran, err := root.ExecuteContextC(context.Background())
	return reportExit(ran, err)
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "uprobe",
		Short:         "Trace functions in running Linux programs through tracefs",
		SilenceErrors: true,
		SilenceUsage:  true,
		Args:          unknownVerb,
		RunE:          func(c *cobra.Command, _ []string) error { return c.Help() },
		Example: `  uprobe add /bin/bash main
  uprobe trace libc getenv --return -- ls
  uprobe latency ./app handle -d 10s`,
	}
	root.SuggestionsMinimumDistance = 2
	setHelp(root, terminalWidth)
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{err} })
	root.AddGroup(
		&cobra.Group{ID: groupRun, Title: "Trace for one run:"},
		&cobra.Group{ID: groupManage, Title: "Keep probes until removed:"},
		&cobra.Group{ID: groupInspect, Title: "Look at files (no root needed):"},
		&cobra.Group{ID: groupBPF, Title: "Raw bpf(2):"},
		&cobra.Group{ID: groupOther, Title: "Other:"},
	)
	root.SetHelpCommandGroupID(groupOther)
	root.SetCompletionCommandGroupID(groupOther)
	root.AddCommand(
		// Trace for one run.
		newTraceCommand(), newCountCommand(), newLatencyCommand(), newGraphCommand(), newWhyCommand(),
		newRecordCommand(), newServe(),
		newLeaksCommand(),
		// Keep probes until removed.
		newAddCommand(), newListCommand(), newTailCommand(), newRemoveCommand(),
		newEnableCommand(), newDisableCommand(), newOnCommand(), newOffCommand(),
		// Look at files.
		newSymbolsCommand(), newVarsCommand(), newOffsetCommand(), newReport(),
		// Raw bpf(2).
		newBPF(), newSched(), newXDP(),
		// Other.
		newDoctorCommand(), newLearnCommand(), newCleanCommand(), newVersion(),
	)
	return root
}

func unknownVerb(c *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if near := c.SuggestionsFor(args[0]); len(near) > 0 {
		return usagef("there is no verb %q; did you mean %s?", args[0], near[0])
	}
	return usagef("there is no verb %q", args[0])
}

// notice tells the user something on stderr, where it cannot mix with data.
func notice(c *cobra.Command, format string, args ...any) {
	fmt.Fprintln(c.ErrOrStderr(), fitted(c.ErrOrStderr(), text.Escape(sentence(fmt.Sprintf(format, args...)))))
}

// fitted breaks a sentence between its words, where a terminal would break it inside one.
func fitted(w io.Writer, line string) string {
	file, isFile := w.(*os.File)
	if !isFile || strings.HasPrefix(line, " ") {
		return line
	}
	width, _, err := term.GetSize(int(file.Fd()))
	if err != nil || width == 0 || len(line) <= width {
		return line
	}
	return text.Wrap(line, width)
}

// sentence gives a notice its capital and full stop.
// It may start with a name or end with a URL, which must stay as they are.
func sentence(s string) string {
	words := strings.Fields(s)
	if len(words) == 0 {
		return s
	}
	if rest, ok := strings.CutPrefix(s, "the "); ok { // an error's text; any other first word may be a name
		s = "The " + rest
	}
	if strings.ContainsAny(s[len(s)-1:], ".?:") || strings.Contains(words[len(words)-1], "://") {
		return s
	}
	return s + "."
}
