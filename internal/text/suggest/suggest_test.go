package suggest

import (
	"slices"
	"testing"
)

func TestNearest(t *testing.T) {
	names := []string{"main", "malloc", "malloc", "calloc", "readline", "rl_readline_state", "x"}
	for typed, want := range map[string][]string{
		"mian":     {"main"},
		"maloc":    {"malloc", "calloc"},
		"ReadLine": {"readline", "rl_readline_state"},
		"zzzzzz":   nil,
	} {
		if got := Nearest(typed, slices.Values(names)); !slices.Equal(got, want) {
			t.Errorf("Nearest(%q) = %q, want %q", typed, got, want)
		}
	}
}
