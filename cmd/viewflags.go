package cmd

import (
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/output/view"
)

// minInterval keeps -i from printing a table for every event.
const minInterval = time.Millisecond

// viewFlags shape a view, for a live verb and for report alike.
type viewFlags struct {
	view.Options
	// limit ends the run after this many hits or finished calls, unless it is 0.
	limit uint64
}

// viewsOfFlag names the views that use each flag that not all of them use.
var viewsOfFlag = []struct {
	name  string
	kinds []view.Kind
}{
	{"interval", []view.Kind{view.Count, view.Latency}},
	{"by", []view.Kind{view.Count, view.Latency, view.Why}},
	{"sum", []view.Kind{view.Count}},
	{"hist", []view.Kind{view.Count}},
	{"top", []view.Kind{view.Count, view.Latency, view.Why}},
	{"depth", []view.Kind{view.Graph}},
	{"min", reportViews},
	{"caller", []view.Kind{view.Trace, view.Latency, view.Graph}},
	{"stack", []view.Kind{view.Trace, view.Latency, view.Graph}},
}

// bind adds -n and the flags of the given views. The first of them is the default Kind.
func (f *viewFlags) bind(c *cobra.Command, kinds ...view.Kind) {
	f.Kind = kinds[0]
	all := new(cobra.Command).Flags()
	all.DurationVarP(&f.Interval, "interval", "i", 0, "report each `DURATION` alone")
	all.Var((*keyList)(&f.By), "by", "split rows by `KEY,...`: caller, stack, tid, pid, comm, cgroup, ret or a value")
	all.StringVar(&f.Sum, "sum", "", "add up the integer `EXPR` in each row, and rank the rows by that")
	all.StringVar(&f.Hist, "hist", "", "draw a histogram of the integer `EXPR` for each row")
	all.IntVar(&f.Top, "top", 0, "show only the first `N` rows")
	all.IntVar(&f.Depth, "depth", 0, "show only `N` levels of calls")
	all.DurationVar(&f.Min, "min", 0, "keep only the calls that last at least `DURATION`, such as 10ms")
	all.BoolVar(&f.Caller, "caller", false, "name the calling function")
	all.BoolVar(&f.Stack, "stack", false, "show the chain of callers")
	for _, flag := range viewsOfFlag {
		if slices.ContainsFunc(kinds, func(kind view.Kind) bool { return slices.Contains(flag.kinds, kind) }) {
			c.Flags().AddFlag(all.Lookup(flag.name))
		}
	}
	c.Flags().Uint64VarP(&f.limit, "events", "n", 0, "stop after `N` hits or finished calls")
}

// bindTime is for the verbs that print a view.
func (f *viewFlags) bindTime(c *cobra.Command) {
	clocks := choiceOf(&f.Time, view.Boot, view.Wall, view.Relative)
	c.Flags().Var(clocks, "time", "show times since boot, as the date and time of day, or since the run began")
}

// check refuses values that make no sense, and flags that the chosen view would ignore.
func (f *viewFlags) check(c *cobra.Command) error {
	for _, flag := range viewsOfFlag {
		isRecords := flag.name == "by" && len(f.By) == 0 // record has a --by of its own
		if c.Flags().Changed(flag.name) && !isRecords && !slices.Contains(flag.kinds, f.Kind) {
			return usagef("--%s does not apply to the %s view; add --view %s", flag.name, f.Kind, flag.kinds[0])
		}
	}
	switch {
	case c.Flags().Changed("interval") && f.Interval < minInterval:
		return usagef("-i must be at least %v", minInterval)
	case c.Flags().Changed("events") && f.limit == 0:
		return usagef("-n must be at least 1")
	case c.Flags().Changed("depth") && f.Depth < 1:
		return usagef("--depth must be at least 1")
	case c.Flags().Changed("top") && f.Top < 1:
		return usagef("--top must be at least 1")
	case c.Flags().Changed("sum") && f.Sum == "", c.Flags().Changed("hist") && f.Hist == "":
		return usagef("--sum and --hist need a value to read, such as size or arg3:long")
	case f.Min < 0:
		return usagef("--min cannot be negative")
	}
	return nil
}

// selectedMin returns --min as it selects calls for any output.
// The graph and why views take the shorter calls too, for their totals and to compare with.
func (f *viewFlags) selectedMin(export exportFlags) time.Duration {
	isText := export.format == ""
	if f.Kind == view.Graph && isText || f.Kind == view.Why && (isText || export.format.FlameGraph()) {
		return 0
	}
	return f.Min
}

// options returns the view's options for an output.
func (f *viewFlags) options(out *output) view.Options {
	options := f.Options
	options.JSON, options.Terminal = out.json, out.terminal
	options.Room = view.RoomOf(out.terminal)
	return options
}
