package cmd

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/probe/compile"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/internal/run"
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
	spec    run.Spec
	returns bool
	// heap says that the sites are the allocators' functions, and allocators names further files that have them.
	heap       bool
	allocators []string
}

func (f *siteFlags) bindFinding(c *cobra.Command) {
	flags := c.Flags()
	flags.StringVar(&f.spec.TargetsFile, "targets", "", "read one BINARY:SITE a line from `FILE`")
	flags.StringArrayVar(&f.spec.DebugDirs, "debug-dir", nil, "also look for debug files in `DIR`")
	flags.BoolVar(&f.spec.Unchecked, "unchecked", false, "accept an offset that cannot be checked to start an instruction")
	f.spec.Method = place.Auto
	flags.Var(choiceOf(&f.spec.Method, place.Auto, place.Kernel, place.Exits), "return-method", "see returns by a kernel return probe or the function's own exits")
	c.ValidArgsFunction = completeTarget
}

func (f *siteFlags) bindValues(c *cobra.Command) {
	f.bindSpans(c)
	flags := c.Flags()
	flags.StringArrayVar(&f.spec.Values.Args, "arg", nil, "read a value: a source expression, or `NAME=EXPR:TYPE`, with @SITE for one site; repeatable")
	flags.StringVar(&f.spec.Values.Filter, "filter", "", "keep only hits for which `EXPR` holds")
	flags.IntVar(&f.spec.Values.StringSize, "string-size", 0, "read at most `BYTES` of each string (default 127; of TLS data, 16384)")
}

func (f *siteFlags) bindReturns(c *cobra.Command) {
	c.Flags().BoolVar(&f.returns, "return", false, "follow each call from entry to exit")
	f.bindRet(c)
}

func (f *siteFlags) bindRet(c *cobra.Command) {
	c.Flags().StringVar(&f.spec.Values.Ret, "ret", "", "show the result as `TYPE`; implies --return")
}

// newLastingSiteFlags is for probes that the kernel shows by itself, exactly where they were asked for.
func newLastingSiteFlags() siteFlags { return siteFlags{spec: run.Spec{KernelText: true, Exact: true}} }

// complete checks the flags, and returns their spec for the operands.
func (f *siteFlags) complete(c *cobra.Command, operands []string) (run.Spec, error) {
	spec := f.spec
	if f.heap {
		operands = f.allocators
	} else if len(operands) == 0 && spec.TargetsFile == "" {
		return spec, usagef("name a binary and a function, as in `uprobe %s /bin/bash main`", c.Name())
	}
	spec.Operands = operands
	if f.returns && spec.Follow == run.FollowForResults {
		spec.Follow = run.FollowFunctions
	}
	return spec, nil
}

// hostFacts returns what is known of the machine on which the probes will run. A script may be for any.
func (f *kernelFlags) hostFacts() host.Facts {
	if f.dryRun {
		return host.Unknown()
	}
	return host.This()
}

// showNotes tells how the sites were found and placed.
func showNotes(c *cobra.Command, notes run.Notes, explain bool) {
	limit := shownSkips
	if explain {
		limit = len(notes.Skipped)
	}
	briefNotices(c, notes.Found)
	briefNotices(c, notes.Placed)
	notices(c, notes.Skips(limit).Lines())
}

// notifier returns a function that prints notices as they come.
func notifier(c *cobra.Command) func(diag.Diagnostic) {
	return func(d diag.Diagnostic) { notice(c, "%s", d) }
}

// asUsage marks mistakes in what was typed.
func asUsage(err error) error {
	if errors.As(err, new(*target.SyntaxError)) || errors.As(err, new(*compile.SyntaxError)) || errors.As(err, new(run.UserError)) {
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
