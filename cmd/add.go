package cmd

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/attach/lasting"
	"github.com/uprobe/uprobe/internal/attach/shell"
	"github.com/uprobe/uprobe/internal/attach/steps"
	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/internal/run"
	"github.com/uprobe/uprobe/tracefs"
)

type addFlags struct {
	manageFlags
	sites     siteFlags
	name, raw string
	noGuard   bool
}

func newAddCommand() *cobra.Command {
	var f addFlags
	c := &cobra.Command{
		Use:     "add BINARY SITE...",
		Short:   "Define and enable probes that last until removed",
		GroupID: groupManage,
		Long: `Define and enable probes that last until they are removed. Their hits go to the
top-level buffer, or to --instance, where "uprobe tail" and "cat trace" show them.
Adding a probe that exists only enables it.

Probes would corrupt a file that is overwritten in place, as by cp. So a small
process, the guard, stays behind until they are removed, and disables them first.`,
		Example: `  uprobe add /bin/bash main
  uprobe add bash readline%return --ret string
  uprobe add libc getenv --arg name --filter 'name ~ "LC_*"'
  uprobe add --raw 'p:uprobe_main /bin/bash:0x1eed0'`,
		RunE: f.run,
	}
	f.bind(c)
	f.bindScope(c)
	f.sites = newLastingSiteFlags()
	f.sites.bindFinding(c)
	f.sites.bindValues(c)
	f.sites.bindReturns(c)
	bindOneProcess(c, &f.sites.spec.Scope,
		"probe the file that process `PID` has mapped; every process that maps it is recorded")
	c.Flags().StringVar(&f.name, "name", "", "call the event `NAME`")
	c.Flags().StringVar(&f.raw, "raw", "", "add a literal `DEFINITION`, with the usual safety checks")
	c.Flags().BoolVar(&f.noGuard, "no-guard", false, "leave no process to disable the probes when their file is overwritten")
	return c
}

func (f *addFlags) run(c *cobra.Command, operands []string) error {
	if c.ArgsLenAtDash() > 0 {
		return usagef("add runs no command; `uprobe trace` does")
	}
	if _, err := tracefs.ParseEvent(f.scope.Group + "/" + f.name); err != nil {
		return usageError{err}
	}
	if c.Flags().Changed("raw") {
		return f.addRaw(c, operands)
	}
	spec, err := f.sites.complete(c, operands)
	if err != nil {
		return err
	}
	if spec.TestsDurations() {
		return usagef("the kernel cannot test a duration by itself; use this filter with `uprobe trace`")
	}
	spec.Values.Results = true
	placed, placingNotes, err := run.Place(spec, f.hostFacts())
	showNotes(c, placingNotes, f.explain)
	if err != nil {
		return asUsage(err)
	}
	defer placed.Sites.Close()
	if f.explain {
		for i := range placed.Probes {
			fmt.Fprint(c.ErrOrStderr(), steps.Comment(placed.Probes[i].Explain()))
		}
	}
	drafts, notes, err := lasting.Drafts(placed.Probes, f.name)
	if err != nil {
		return asUsage(err)
	}
	notices(c, notes.Lines())
	return f.add(c, drafts)
}

func (f *addFlags) addRaw(c *cobra.Command, operands []string) error {
	for _, flag := range []string{"name", "arg", "ret", "return", "targets", "pid"} {
		if c.Flags().Changed(flag) || len(operands) > 0 {
			return usagef("--raw is the whole definition, so it takes no sites, --name or values")
		}
	}
	if strings.HasPrefix(strings.TrimSpace(f.raw), "-") {
		event, err := tracefs.ParseRemoval(f.raw)
		if err != nil {
			return usageError{err}
		}
		return (&chosenProbes{manageFlags: f.manageFlags}).remove(c, []string{event.String()})
	}
	probe, err := tracefs.ParseProbe(f.raw)
	if err != nil {
		return usageError{err}
	}
	group := probe.Event.Group
	if group != "" && f.scope.Group != "" && group != f.scope.Group {
		return usagef("the definition's group is %s, and --group says %s", group, f.scope.Group)
	}
	f.scope.Group = cmp.Or(group, f.scope.Group)
	// The path has a slash, so it is opened as typed, just as the kernel would open it.
	operands = []string{probe.Path, fmt.Sprintf("%#x", probe.Offset)}
	set, err := target.Resolve(operands, f.sites.spec.TargetOptions(f.hostFacts()))
	if err != nil {
		return err
	}
	defer set.Close()
	draft, notes, err := lasting.RawDraft(probe, set.Sites[0], f.sites.spec.PlaceOptions(f.hostFacts()))
	if err != nil {
		return err
	}
	notices(c, notes.Lines())
	return f.add(c, []*lasting.Draft{draft})
}

func (f *addFlags) add(c *cobra.Command, drafts []*lasting.Draft) error {
	for _, draft := range drafts {
		draft.Unguarded = f.noGuard
	}
	if f.dryRun {
		return f.printScript(c, drafts)
	}
	var outcome *lasting.Outcome
	err := f.perform(c, func(state *lasting.State) (_ *lasting.Outcome, err error) {
		outcome, err = state.Add(drafts, f.scope)
		return outcome, err
	})
	if err != nil {
		return err
	}
	name := outcome.Added[0].Name
	if f.scope.Group != "" {
		name = outcome.Added[0].String()
	}
	if len(outcome.Added) > 1 {
		name = "NAME"
	}
	notice(c, "Next: `uprobe tail%s` shows hits, `uprobe list` counts them, `uprobe rm %s` removes the probe.",
		lasting.InstanceFlag(f.scope.Instance), name)
	return nil
}

func (f *addFlags) printScript(c *cobra.Command, drafts []*lasting.Draft) error {
	here, err := f.openLocal(c)
	if err != nil {
		return err
	}
	there, err := f.open(c)
	if err != nil {
		return err
	}
	var conditions []steps.Condition
	for _, pid := range f.sites.spec.Scope.Pids { // the process chose the file, and any IFUNC's implementation
		sameProcess, err := shell.IsProcess(pid)
		if err != nil {
			return err
		}
		conditions = append(conditions, sameProcess)
	}
	script, notes, err := readOrAssume(here).AddScript(there, drafts, f.scope, conditions...)
	if err != nil {
		return err
	}
	notices(c, notes.Lines())
	_, err = io.WriteString(c.OutOrStdout(), script)
	return err
}
