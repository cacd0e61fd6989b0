package main

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// addManPages adds a page for c and each verb under it. cobra/doc is no use
// here: it reads help text as Markdown, and loses the * of globs and Go methods.
func addManPages(files map[string][]byte, c *cobra.Command) {
	files["man/man1/"+pageName(c)+".1"] = manPage(c)
	for _, verb := range verbsOf(c) {
		addManPages(files, verb)
	}
}

func verbsOf(c *cobra.Command) []*cobra.Command {
	var verbs []*cobra.Command
	for _, verb := range c.Commands() {
		if verb.IsAvailableCommand() {
			verbs = append(verbs, verb)
		}
	}
	return verbs
}

func pageName(c *cobra.Command) string { return strings.ReplaceAll(c.CommandPath(), " ", "-") }

func manPage(c *cobra.Command) []byte {
	var page bytes.Buffer
	// Every argument is text, so it is escaped.
	put := func(format string, texts ...string) {
		args := make([]any, len(texts))
		for i, text := range texts {
			args[i] = roff(text)
		}
		fmt.Fprintf(&page, format+"\n", args...)
	}
	put(`.TH %s 1 "" uprobe "User Commands"`+"\n.nh\n.ad l", strings.ToUpper(pageName(c)))
	put(".SH NAME\n%s \\- %s", pageName(c), c.Short)
	synopsis := c.UseLine()
	if c.HasAvailableSubCommands() {
		synopsis = c.CommandPath() + " VERB [flags]"
	}
	put(".SH SYNOPSIS\n\\fB%s\\fR%s", c.CommandPath(), strings.TrimPrefix(synopsis, c.CommandPath()))
	put(".SH DESCRIPTION")
	for paragraph := range strings.SplitSeq(strings.TrimSpace(cmp.Or(c.Long, c.Short+".")), "\n\n") {
		if strings.Contains("\n"+paragraph, "\n ") || strings.Contains(paragraph, "\t") {
			put(".PP\n.nf\n%s\n.fi", paragraph)
		} else {
			put(".PP\n%s", paragraph)
		}
	}
	if c.HasAvailableSubCommands() {
		put(".SH VERBS")
		for _, verb := range verbsOf(c) {
			put(".TP\n\\fB%s\\fR(1)\n%s", pageName(verb), verb.Short)
		}
	}
	put(".SH OPTIONS")
	c.InitDefaultHelpFlag()
	c.Flags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			names, value, usage := describe(flag)
			put(".TP\n\\fB%s\\fR \\fI%s\\fR\n%s", names, value, usage)
		}
	})
	if c.HasExample() {
		put(".SH EXAMPLES\n.nf\n%s\n.fi", c.Example)
	}
	if c.HasParent() {
		put(".SH SEE ALSO\n\\fB%s\\fR(1)", pageName(c.Parent()))
	}
	return page.Bytes()
}

func describe(flag *pflag.Flag) (names, value, usage string) {
	names = "--" + flag.Name
	if flag.Shorthand != "" {
		names = "-" + flag.Shorthand + ", " + names
	}
	value, usage = pflag.UnquoteUsage(flag)
	switch flag.DefValue {
	case "", "0", "0s", "false", "[]":
	default:
		usage += " (default " + flag.DefValue + ")"
	}
	return names, value, usage
}

// roff escapes text so that it is shown, and can be pasted into a shell, as it was written.
func roff(text string) string {
	var out strings.Builder
	special := map[rune]string{'\\': `\e`, '-': `\-`, '\'': `\(aq`, '`': `\(ga`, '^': `\(ha`, '~': `\(ti`}
	for i, r := range text {
		switch {
		case special[r] != "":
			out.WriteString(special[r])
		case r > 127:
			fmt.Fprintf(&out, `\[u%04X]`, r)
		case r == '.' && (i == 0 || text[i-1] == '\n'):
			out.WriteString(`\&.`)
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}
