package cmd

import (
	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/attach/lasting"
)

func newOnCommand() *cobra.Command {
	return newSetTracingCommand("on", "Start recording: write 1 to tracing_on", true)
}

func newOffCommand() *cobra.Command {
	return newSetTracingCommand("off", "Stop recording: write 0 to tracing_on", false)
}

func newSetTracingCommand(verb, short string, on bool) *cobra.Command {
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
