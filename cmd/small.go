//go:build small

package cmd

import (
	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/edition"
)

func newServe() *cobra.Command { return missingVerb("serve", "exposes metrics", groupRun) }

func newLearnCommand() *cobra.Command { return missingVerb("learn", "teaches ftrace", groupOther) }

// missingVerb keeps a verb, so that whoever asks for it learns why it is missing.
func missingVerb(name, does, group string) *cobra.Command {
	return &cobra.Command{
		Use:                name,
		Short:              "Not in this small build; the full one " + does,
		GroupID:            group,
		DisableFlagParsing: true,
		RunE:               func(*cobra.Command, []string) error { return edition.Lacks("`" + name + "`") },
	}
}
