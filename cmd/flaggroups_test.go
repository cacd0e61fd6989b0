package cmd

import (
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestHelpListsEachFlagOnce(t *testing.T) {
	for _, verb := range newRoot().Commands() {
		help := execute(t, newRoot(), verb.Name(), "--help")
		verb.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			rows := regexp.MustCompile(`(?m)^  (-., |    )--`+flag.Name+` `).FindAllString(help, -1)
			if !flag.Hidden && len(rows) != 1 {
				t.Errorf("%s lists --%s %d times", verb.Name(), flag.Name, len(rows))
			}
		})
	}
}

func TestHelpStartsWithEverydayFlags(t *testing.T) {
	help := execute(t, newRoot(), "trace", "--help")
	rest := help
	for _, next := range []string{"Whom to trace", "--pid", "Which calls:", "--filter", "Tuning:", "--route", otherFlags, "--help"} {
		var found bool
		_, rest, found = strings.Cut(rest, next)
		if !found {
			t.Fatalf("%s is missing or out of order:\n%s", next, help)
		}
	}
}
