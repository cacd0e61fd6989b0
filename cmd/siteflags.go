package cmd

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/attach/session"
	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/probe/compile"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/internal/text"
)

// Without --explain, these bound what is said about a pattern's thousands of sites.
const (
	shownSkips      = 20
	shownNotes      = 6
	shownNoteLength = 320
)

// siteFlags say where to probe and what to read there.
type siteFlags struct {
	target target.Options
	place  place.Options
}

func (f *siteFlags) bindFinding(c *cobra.Command) {
	flags := c.Flags()
	flags.StringVar(&f.target.TargetsFile, "targets", "", "read one BINARY:SITE a line from `FILE`")
	flags.StringArrayVar(&f.target.DebugDirs, "debug-dir", nil, "also look for debug files in `DIR`")
	flags.BoolVar(&f.place.Unchecked, "unchecked", false, "accept an offset that cannot be checked to start an instruction")
	f.place.Method = place.Auto
	flags.Var(choiceOf(&f.place.Method, place.Auto, place.Kernel, place.Exits), "return-method", "see returns by a kernel return probe or the function's own exits")
	c.ValidArgsFunction = completeTarget
}

func (f *siteFlags) bindValues(c *cobra.Command) {
	flags := c.Flags()
	flags.StringArrayVar(&f.place.Values.Args, "arg", nil, "read a value: a source expression, or `NAME=EXPR:TYPE`; repeatable")
	flags.StringVar(&f.place.Values.Filter, "filter", "", "keep only hits for which `EXPR` holds")
	flags.IntVar(&f.place.Values.StringSize, "string-size", compile.DefaultStringSize, "read at most `BYTES` of each string")
}

func (f *siteFlags) bindReturns(c *cobra.Command) {
	c.Flags().BoolVar(&f.place.Follow, "return", false, "follow each call from entry to exit")
	f.bindRet(c)
}

func (f *siteFlags) bindRet(c *cobra.Command) {
	c.Flags().StringVar(&f.place.Values.Ret, "ret", "", "show the result as `TYPE`; implies --return")
}

// resolve finds the sites. The caller closes them.
func (f *siteFlags) resolve(c *cobra.Command, operands []string) (*target.Set, error) {
	if len(operands) == 0 && f.target.TargetsFile == "" {
		return nil, usagef("name a binary and a function, as in `uprobe %s /bin/bash main`", c.Name())
	}
	if c.Flags().Changed("pid") {
		if f.target.Scope.Pid <= 0 {
			return nil, usagef("-p needs a positive process id")
		}
		if err := session.CheckProcess(f.target.Scope.Pid); err != nil {
			return nil, err
		}
	}
	set, err := target.Resolve(operands, f.target)
	if err != nil {
		return nil, asUsage(err)
	}
	briefNotices(c, set.Notes)
	return set, nil
}

// placeOptions completes the options with what other flags imply.
func (f *siteFlags) placeOptions(c *cobra.Command) place.Options {
	options := f.place
	options.Scope = f.target.Scope
	options.Decoded = f.target.Fallbacks
	options.Host = host.This()
	if dryRun, _ := c.Flags().GetBool("dry-run"); dryRun { // false for a verb without the flag
		options.Host = host.Unknown()
	}
	return options
}

func (f *siteFlags) placeAll(c *cobra.Command, set *target.Set, explain bool) ([]place.Probe, error) {
	options := f.placeOptions(c)
	options.Follow = options.Follow || options.Values.Ret != "" || options.Values.FiltersResults()
	options.Linker = set.Linker(f.target)
	placement, err := place.Place(set.Sites, options)
	if err != nil {
		return nil, asUsage(err)
	}
	limit := shownSkips
	if explain {
		limit = len(placement.Skipped)
	}
	briefNotices(c, placement.Notes)
	notices(c, placement.SkipNotes(limit).Lines())
	return placement.Probes, nil
}

// asUsage marks mistakes in what was typed.
func asUsage(err error) error {
	if errors.As(err, new(*target.SyntaxError)) || errors.As(err, new(*compile.SyntaxError)) {
		return usageError{err}
	}
	return err
}

// briefNotices cuts long notes and long lists of them, if the verb has an --explain to show them whole. Warnings are never cut.
func briefNotices(c *cobra.Command, notes diag.List) {
	explain, err := c.Flags().GetBool("explain")
	hidden := 0
	for i, note := range notes {
		line := note.String()
		switch {
		case explain || err != nil || note.Level == diag.Warning:
		case i >= shownNotes && len(notes) > shownNotes+1:
			hidden++
			continue
		case len(line) > shownNoteLength:
			line = strings.ToValidUTF8(line[:shownNoteLength], "") + "..."
		}
		notice(c, "%s", line)
	}
	if hidden > 0 {
		notice(c, "--explain shows %s.", text.Count(hidden, "more note"))
	}
}

func notices(c *cobra.Command, lines []string) {
	for _, line := range lines {
		notice(c, "%s", line)
	}
}
