package cmd

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/uprobe/uprobe/internal/text"
)

// setHelp makes the help of every verb fit the terminal, group its flags and end with its examples.
// It uses no template: with one, the linker keeps every exported method, which costs megabytes.
func setHelp(root *cobra.Command, width func() int) {
	plain := new(cobra.Command).UsageFunc()
	root.SetUsageFunc(func(c *cobra.Command) error {
		var buffer strings.Builder
		out, examples := c.OutOrStderr(), examplesOf(c)
		c.SetOut(&buffer)
		c.Example = ""
		err := plain(c)
		c.SetOut(out)
		c.Example = examples
		usage := buffer.String()
		own, inherited := c.LocalFlags(), c.InheritedFlags()
		usage = strings.Replace(usage, "Flags:\n"+own.FlagUsages(), groupedUsages(own, width()), 1)
		usage = strings.Replace(usage, inherited.FlagUsages(), inherited.FlagUsagesWrapped(width()), 1)
		if examples != "" {
			usage += "\nExamples:\n" + examples + "\n"
		}
		fmt.Fprint(out, usage)
		return err
	})
	root.SetHelpFunc(func(c *cobra.Command, _ []string) {
		fmt.Fprintf(c.OutOrStdout(), "%s\n\n%s", refill(width(), strings.TrimSpace(cmp.Or(c.Long, c.Short))), c.UsageString())
	})
}

// terminalWidth is 0, for no limit, without a terminal. Stderr still leads to it when the help is piped to a pager.
func terminalWidth() int {
	for _, file := range []*os.File{os.Stdout, os.Stderr} {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil {
			return width
		}
	}
	return 0
}

// refill wraps the paragraphs that are too wide, except those laid out with indentation.
func refill(width int, prose string) string {
	paragraphs := strings.Split(prose, "\n\n")
	for i, paragraph := range paragraphs {
		tooWide, indented := false, false
		for line := range strings.SplitSeq(paragraph, "\n") {
			tooWide = tooWide || width > 0 && len(line) > width
			indented = indented || line != strings.TrimLeft(line, " \t")
		}
		if tooWide && !indented {
			paragraphs[i] = text.Wrap(paragraph, width)
		}
	}
	return strings.Join(paragraphs, "\n\n")
}
