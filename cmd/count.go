package cmd

import (
	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/output/view"
)

func newCountCommand() *cobra.Command {
	c := &cobra.Command{
		Short: "Count calls, most frequent first",
		Example: `  uprobe count ./app 'parse_*' -p 1234 -i 1s
  uprobe count libc malloc --by caller -- ./app
  uprobe count libc malloc --by stack --sum size -p 1234 -d 10s
  uprobe count libc write --hist count --by comm,fd -d 10s
  uprobe count libc malloc --format html -o flame.html -- ./app
  uprobe count libc getenv --by name -d 10s`,
	}
	newLiveView(c, view.Count).sites.bindReturns(c)
	return c
}
