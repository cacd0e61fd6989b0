package cmd

import (
	"errors"
	"strconv"

	"github.com/spf13/cobra"
)

func (f *siteFlags) bindCallees(c *cobra.Command) {
	c.Flags().Var((*levels)(&f.spec.Callees), "callees", "also follow what the functions call, `N` levels down")
}

// levels is a flag that is 0 only when it was not given.
type levels int

func (l *levels) Type() string   { return "int" }
func (l *levels) String() string { return strconv.Itoa(int(*l)) }

func (l *levels) Set(typed string) error {
	n, err := strconv.Atoi(typed)
	if err != nil || n < 1 {
		return errors.New("give a number of levels, from 1")
	}
	*l = levels(n)
	return nil
}
