package cmd

import "github.com/spf13/cobra"

// Tree returns every verb and flag, from which packaging makes man pages and completion files.
func Tree() *cobra.Command { return newRoot() }
