package cmd

import "github.com/spf13/cobra"

// bindSpans adds the flags that relate one site to another.
func (f *siteFlags) bindSpans(c *cobra.Command) {
	flags := c.Flags()
	flags.StringVar(&f.spec.Key, "key", "",
		"pair the ends of a span A..B where `EXPR` is equal, in any thread; EXPR..EXPR gives each end its own")
	flags.StringVar(&f.spec.Within, "within", "", "keep only what happens inside a call of `SITE`, or of BINARY:SITE")
}
