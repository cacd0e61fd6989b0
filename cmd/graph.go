package cmd

import (
	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/output/view"
)

func newGraphCommand() *cobra.Command {
	c := &cobra.Command{
		Short: "Show nested calls with their durations",
		Example: `  uprobe graph ./app 'parse_*' 'eval_*' -- ./app
  uprobe graph ./app handle --callees 2 -p 1234
  uprobe graph ./app '*' --depth 3 --min 1ms -p 1234`,
	}
	graph := newLiveView(c, view.Graph)
	graph.followCalls(c)
	graph.sites.bindCallees(c)
	return c
}
