package cmd

import (
	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/output/view"
)

func newTraceCommand() *cobra.Command {
	c := &cobra.Command{
		Short: "Print each call with its arguments",
		Long: `Print a line for each hit, or with --return for each finished call, with its result
and duration. Parameters are shown by name where debug information or the built-in
table of libc functions describes them.`,
		Example: `  uprobe trace bash readline --return --ret cstring
  uprobe trace libc getenv --return -- ls
  uprobe trace ./app work --arg n=arg1:s64 --filter 'n > 5' -- ./app
  uprobe trace ./app handle --min 10ms --stack --time wall -p 1234
  uprobe trace ./app app.c:42 --arg sum -p 1234`,
	}
	v := newLiveView(c, view.Trace)
	v.bindAutoArgs(c)
	v.sites.bindReturns(c)
	return c
}
