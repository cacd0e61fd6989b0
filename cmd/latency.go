package cmd

import (
	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/output/view"
)

func newLatencyCommand() *cobra.Command {
	c := &cobra.Command{
		Short: "Time calls: percentiles, a histogram and the slowest",
		Example: `  uprobe latency ./app handle -d 10s
  uprobe latency ./app handle --by 'req->method' -- ./app
  uprobe latency libssl SSL_read -p 1234 -i 5s --json`,
	}
	newLiveView(c, view.Latency).followCalls(c)
	return c
}
