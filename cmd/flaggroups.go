package cmd

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// A flagGroup is a heading in a verb's help, with the names of the flags under it, the most used first.
type flagGroup struct {
	title, names string
}

// flagGroups are in the order of the help. A flag that none of them names is listed last, under [otherFlags].
var flagGroups = []flagGroup{
	{"Whom to trace, and for how long", "pid tid comm cgroup no-children user duration events"},
	{"Which calls", "min filter within older return key callees depth"},
	{"What to show of each", "arg after ret caller stack why no-args string-size"},
	{"Adding up", "view by sum hist interval top"},
	{"Output", "json output overwrite format time listen"},
	{"Finding functions", "targets leaks allocator debug-dir"},
	{"Seeing what is done", "explain dry-run"},
	{"Tuning", "buffer stack-size return-method no-tail-calls exact no-system-wide route unchecked tracefs"},
}

const (
	otherFlags = "Other flags"
	// fewFlags are easier to read as one list.
	fewFlags = 10
)

// groupedUsages lists flags under their headings, wrapped to a width unless that is 0.
func groupedUsages(flags *pflag.FlagSet, width int) string {
	var rest []*pflag.Flag
	flags.VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			rest = append(rest, flag)
		}
	})
	if len(rest) <= fewFlags {
		return "Flags:\n" + flags.FlagUsagesWrapped(width)
	}
	var sections []string
	addSection := func(title string, members []*pflag.Flag) {
		if len(members) == 0 {
			return
		}
		set := pflag.NewFlagSet(title, pflag.ContinueOnError)
		set.SortFlags = false
		for _, flag := range members {
			set.AddFlag(flag)
		}
		sections = append(sections, title+":\n"+set.FlagUsagesWrapped(width))
	}
	for _, group := range flagGroups {
		var members []*pflag.Flag
		for name := range strings.FieldsSeq(group.names) {
			if i := slices.Index(rest, flags.Lookup(name)); i >= 0 {
				members = append(members, rest[i])
				rest = slices.Delete(rest, i, i+1)
			}
		}
		addSection(group.title, members)
	}
	addSection(otherFlags, rest)
	return strings.Join(sections, "\n")
}
