package cmd

import (
	"errors"
	"strings"
	"testing"
)

func TestFlagsThatEveryVerbChecks(t *testing.T) {
	for line, want := range map[string]string{
		"count libc f -n 1 --events=2":         `--events takes one value, but was given both "1" and "2"`,
		"count --sum a libc f --sum b":         "--sum takes one value",
		"bpf prog list -j --json=false":        "--json takes one value",
		"add libc f --instance a/b":            "not a legal instance name",
		"tail --instance ..":                   "not a legal instance name",
		"count libc f --by a --by b":           "",
		"trace libc f --arg a --arg b":         "",
		"trace libc f -n 1 -- head -n 2 -n 3":  "",
		"trace libc f --filter -n --json -n 1": "",
	} {
		t.Run(line, func(t *testing.T) {
			args := strings.Fields(line)
			verb, rest, err := newRoot().Find(args)
			if err != nil {
				t.Fatal(err)
			}
			if err := verb.ParseFlags(rest); err != nil {
				t.Fatal(err)
			}
			err = checkFlags(verb, args)
			switch {
			case want == "" && err != nil:
				t.Errorf("refused: %v", err)
			case want == "":
			case !errors.As(err, new(usageError)):
				t.Errorf("got %v, want a usage error", err)
			case !strings.Contains(err.Error(), want):
				t.Errorf("got %v, want %q", err, want)
			}
		})
	}
}
