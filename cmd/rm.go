package cmd

import (
	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/attach/lasting"
)

func newRemoveCommand() *cobra.Command {
	var f chosenProbes
	c := &cobra.Command{
		Use:     "rm NAME... | --all",
		Aliases: []string{"remove"},
		Short:   "Disable and remove probes",
		GroupID: groupManage,
		Long: `Disable and remove probes. NAME is an event's name, GROUP/NAME, GROUP/ or a probed
function. The kernel clears every buffer in which a removed event was enabled.`,
		Example: `  uprobe rm bash_main
  uprobe rm --all`,
		RunE: f.remove,
	}
	f.bind(c)
	return c
}

func (f *chosenProbes) remove(c *cobra.Command, names []string) error {
	return f.perform(c, func(state *lasting.State) (*lasting.Outcome, error) {
		events, err := f.choose(state, names)
		if err != nil {
			return nil, err
		}
		return state.Remove(events, f.scope), nil
	})
}
