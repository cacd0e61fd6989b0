package cmd

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestEveryHelpEndsWithExamples(t *testing.T) {
	var check func(*cobra.Command)
	check = func(c *cobra.Command) {
		if c.Example == "" || !strings.HasSuffix(c.UsageString(), c.Example+"\n") {
			t.Errorf("%s:\n%s", c.CommandPath(), c.UsageString())
		}
		for _, verb := range c.Commands() {
			check(verb)
		}
	}
	check(newRoot())
}

func TestBufferSizes(t *testing.T) {
	for typed, want := range map[string]kilobytes{"64": 64, "512K": 512, "8m": 8192, "1GiB": 1 << 20, "2MB": 2048, "1": 0, "2G": 0, "4096B": 0, "M": 0, "-8K": 0} {
		var got kilobytes
		if err := got.Set(typed); got != want || (err != nil) != (want == 0) {
			t.Errorf("%s gave %d, %v", typed, got, err)
		}
	}
}

func TestNoticesAreSentences(t *testing.T) {
	for line, want := range map[string]string{
		"3 calls in 1.00s, none lost":     "3 calls in 1.00s, none lost.",
		"the gzip data is truncated":      "The gzip data is truncated.",
		"memcpy shares code with memmove": "memcpy shares code with memmove.",
		"Did you mean main?":              "Did you mean main?",
		"Tracing main.":                   "Tracing main.",
		"Serving at http://host/metrics":  "Serving at http://host/metrics",
	} {
		if got := sentence(line); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
