package cmd

import (
	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/attach/guard"
	"github.com/uprobe/uprobe/internal/attach/lasting"
)

func newEnableCommand() *cobra.Command {
	return newSetEnabledCommand("enable", "Put probes back into the code", true)
}

func newDisableCommand() *cobra.Command {
	return newSetEnabledCommand("disable", "Take probes out of the code, keeping their definitions", false)
}

func newSetEnabledCommand(verb, short string, on bool) *cobra.Command {
	var f chosenProbes
	c := &cobra.Command{
		Use:     verb + " NAME... | --all",
		Short:   short,
		GroupID: groupManage,
		Example: "  uprobe " + verb + " bash_main\n  uprobe " + verb + " --all",
		RunE: func(c *cobra.Command, names []string) error {
			return guard.Retry(func() error { return f.setEnabled(c, names, on) })
		},
	}
	f.bind(c)
	return c
}

func (f *chosenProbes) setEnabled(c *cobra.Command, names []string, on bool) error {
	return f.perform(c, func(state *lasting.State) (*lasting.Outcome, error) {
		events, err := f.choose(state, names)
		if err != nil {
			return nil, err
		}
		switch {
		case f.dryRun:
		case on:
			err = guard.CheckMovedFiles(state.FS, events)
		default:
			err = guard.CheckSettled(state.FS, events)
		}
		if err != nil {
			return nil, err
		}
		return state.SetEnabled(events, f.scope, on)
	})
}
