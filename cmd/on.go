package cmd

import (
	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/attach/lasting"
)

func init() {
	register(func() *cobra.Command { return newOnCommand("on", "Start recording: write 1 to tracing_on", true) })
	register(func() *cobra.Command { return newOnCommand("off", "Stop recording: write 0 to tracing_on", false) })
}

func newOnCommand(verb, short string, on bool) *cobra.Command {
	var f manageFlags
	c := &cobra.Command{
		Use:     verb,
		Short:   short,
		GroupID: groupManage,
		Args:    usageArgs(cobra.NoArgs),
		Example: "  uprobe " + verb + "\n  uprobe " + verb + " --instance mine",
		RunE: func(c *cobra.Command, _ []string) error {
			return f.perform(c, func(state *lasting.State) (*lasting.Outcome, error) {
				return state.SetTracing(f.scope.Instance, on)
			})
		},
	}
	f.bind(c)
	f.bindInstance(c)
	return c
}
