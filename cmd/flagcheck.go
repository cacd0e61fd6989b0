package cmd

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/uprobe/uprobe/tracefs"
)

// checkFlags makes the checks that every verb shares. args is the whole command line.
func checkFlags(c *cobra.Command, args []string) error {
	if c.DisableFlagParsing { // as for shell completion
		return nil
	}
	if err := refuseRepeatedFlags(c, args); err != nil {
		return err
	}
	if flag := c.Flags().Lookup("instance"); flag != nil {
		instance := tracefs.At(tracefs.DefaultDir).Instance(flag.Value.String())
		if err := instance.SetTracing(true).Err(); err != nil {
			return usageError{err}
		}
	}
	return nil
}

// refuseRepeatedFlags catches a flag that holds one value and was given two, of which the parser keeps the last.
// A flag that takes several implements [pflag.SliceValue].
func refuseRepeatedFlags(c *cobra.Command, args []string) error {
	flags := pflag.NewFlagSet(c.Name(), pflag.ContinueOnError)
	flags.AddFlagSet(c.Flags())
	given := map[*pflag.Flag]string{}
	return flags.ParseAll(args, func(flag *pflag.Flag, value string) error {
		_, isList := flag.Value.(pflag.SliceValue)
		earlier, repeated := given[flag]
		if repeated && !isList && earlier != value {
			return usagef("--%s takes one value, but was given both %q and %q", flag.Name, earlier, value)
		}
		given[flag] = value
		return nil
	})
}
