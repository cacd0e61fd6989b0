package cmd

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/attach/guard"
	"github.com/uprobe/uprobe/internal/attach/lasting"
	"github.com/uprobe/uprobe/internal/attach/owner"
	"github.com/uprobe/uprobe/internal/attach/steps"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/text"
	"github.com/uprobe/uprobe/tracefs"
)

// manageFlags are those of the verbs that work on lasting probes.
type manageFlags struct {
	kernelFlags
	scope lasting.Within
}

func (f *manageFlags) bindInstance(c *cobra.Command) {
	c.Flags().StringVar(&f.scope.Instance, "instance", "", "use the instance `NAME`, a buffer of its own")
}

func (f *manageFlags) bindScope(c *cobra.Command) {
	f.bindInstance(c)
	c.Flags().StringVar(&f.scope.Group, "group", "", "use the event group `NAME` (add's default is "+lasting.DefaultGroup+")")
}

// state is for verbs that only read.
func (f *manageFlags) state(c *cobra.Command) (*lasting.State, error) {
	tfs, err := f.open(c)
	if err != nil {
		return nil, err
	}
	state, err := lasting.ReadWithHits(tfs)
	if err != nil {
		return nil, err
	}
	return state, state.NeedInstance(f.scope.Instance)
}

// operation decides what to do, given the kernel's state.
type operation func(*lasting.State) (*lasting.Outcome, error)

// perform carries an operation out wholly or not at all, or prints it as a script.
func (f *manageFlags) perform(c *cobra.Command, op operation) error {
	tfs, err := f.openLocal(c)
	if err != nil {
		return err
	}
	if f.dryRun {
		return printOperation(c, tfs, op)
	}
	var outcome *lasting.Outcome
	err = owner.Exclusively(tfs, func() error {
		state, err := lasting.Read(tfs)
		if err != nil {
			return err
		}
		outcome, err = op(state)
		if err != nil {
			return err
		}
		defer outcome.Close()
		protection, err := guard.Protect(tfs, outcome.Files)
		if err != nil {
			return err
		}
		outcome.Notes = append(outcome.Notes, protection.Notes...)
		err = f.apply(c, outcome)
		return errors.Join(err, protection.Release())
	})
	if outcome == nil {
		return err
	}
	guard.Dismiss(tfs, outcome)
	if err != nil {
		outcome.Done, outcome.Notes = nil, nil
	}
	for _, line := range append(outcome.Lasting, outcome.Done...) {
		fmt.Fprintln(c.OutOrStdout(), text.Escape(line))
	}
	notices(c, outcome.Notes.Lines())
	return err
}

func (f *manageFlags) apply(c *cobra.Command, outcome *lasting.Outcome) error {
	ctx, stop := untilInterrupted(c)
	defer stop()
	journal := steps.Journal{Narration: f.narration(c)}
	if err := journal.ApplyAll(ctx, outcome.Steps...); err != nil {
		return err
	}
	for _, step := range outcome.Tidy {
		if err := journal.Apply(step); err != nil {
			outcome.Notes = append(outcome.Notes, diag.Warningf("%w.", err))
		}
	}
	return nil
}

// readOrAssume is for work that needs no root, such as a dry run.
func readOrAssume(tfs *tracefs.FS) *lasting.State {
	state, err := lasting.Read(tfs)
	if err != nil {
		return lasting.Assume(tfs)
	}
	return state
}

func printOperation(c *cobra.Command, tfs *tracefs.FS, op operation) error {
	outcome, err := op(readOrAssume(tfs))
	if err != nil {
		return err
	}
	defer outcome.Close()
	all := slices.Concat(outcome.Steps, outcome.Tidy)
	if err := steps.Check(all); err != nil {
		return err
	}
	notices(c, outcome.Notes.Lines())
	_, err = io.WriteString(c.OutOrStdout(), steps.ScriptHeader(tfs, outcome.Conditions...)+steps.Script(all))
	return err
}

// chosenProbes are the operands of a verb that takes NAME... or --all.
type chosenProbes struct {
	manageFlags
	all bool
}

func (f *chosenProbes) bind(c *cobra.Command) {
	f.kernelFlags.bind(c)
	f.bindScope(c)
	c.Flags().BoolVar(&f.all, "all", false, "every probe made by add, and no one else's")
	c.Args = func(_ *cobra.Command, names []string) error {
		if f.all == (len(names) > 0) {
			return usagef("name the probes, or pass --all")
		}
		return nil
	}
	c.ValidArgsFunction = completeProbes
}

func (f *chosenProbes) choose(state *lasting.State, names []string) ([]*lasting.ListedEvent, error) {
	if f.all {
		return state.All(f.scope)
	}
	return state.Select(names, f.scope)
}

func completeProbes(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	tfs, err := tracefs.Find()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	var names []cobra.Completion
	for _, e := range readOrAssume(tfs).List(lasting.Within{}, false) {
		names = append(names, e.Name)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
