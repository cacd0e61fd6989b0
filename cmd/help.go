package cmd

import (
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/uprobe/uprobe/internal/text"
)

// setHelp makes the help of every verb fit the terminal and end with its examples.
func setHelp(root *cobra.Command) {
	cobra.AddTemplateFunc("width", terminalWidth)
	cobra.AddTemplateFunc("refill", refill)
	root.SetUsageTemplate(strings.ReplaceAll(examplesLast(root.UsageTemplate()), ".FlagUsages ", ".FlagUsagesWrapped width "))
	root.SetHelpTemplate("{{or .Long .Short | trimTrailingWhitespaces | refill width}}\n\n{{.UsageString}}")
}

// terminalWidth is 0, for no limit, if stdout is not a terminal.
func terminalWidth() int {
	width, _, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil {
		return 0
	}
	return width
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

// examplesLast moves the examples in cobra's template to where a terminal leaves them in view.
func examplesLast(template string) string {
	const examples = "{{if .HasExample}}\n\nExamples:\n{{.Example}}{{end}}"
	template = strings.Replace(template, examples, "", 1)
	return strings.TrimSuffix(template, "\n") + examples + "\n"
}
