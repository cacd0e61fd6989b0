//go:build noserve

package cmd

import (
	"errors"

	"github.com/spf13/cobra"
)

var errNoServe = errors.New("this is the small build of uprobe, which has no `serve`; install the full build")

// newServe keeps the verb, so that whoever asks for it learns why it is missing.
func newServe() *cobra.Command {
	return &cobra.Command{
		Use:                "serve",
		Short:              "Not in this small build; the full one exposes metrics",
		GroupID:            groupRun,
		DisableFlagParsing: true,
		RunE:               func(*cobra.Command, []string) error { return errNoServe },
	}
}
