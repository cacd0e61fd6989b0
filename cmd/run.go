package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/uprobe/uprobe/internal/attach/launch"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/run"
	"github.com/uprobe/uprobe/internal/run/probecost"
	"github.com/uprobe/uprobe/tracefs"
)

// exitInterrupted is the status when a signal ends the run and the command lives on.
const exitInterrupted = 130

// errCutShort fails a run that a writer ended. The summary has already said why.
var errCutShort error = statusError{status: exitFailure}

// runFlags are those of the verbs that trace for one run. Most are bound straight to the spec in sites.
type runFlags struct {
	kernelFlags
	sites     siteFlags
	buffer    kilobytes
	stackSize stackSize
	noArgs    bool
}

func (f *runFlags) bind(c *cobra.Command) {
	f.kernelFlags.bind(c)
	f.sites.bindFinding(c)
	f.sites.bindValues(c)
	flags, spec := c.Flags(), &f.sites.spec
	bindWhom(c, &spec.Scope)
	flags.StringArrayVar(&spec.Values.After, "after", nil, "read `EXPR` when the call returns, like --arg; implies --return")
	bindDuration(c, &spec.Duration)
	flags.StringVar(&spec.Scope.User, "user", "", "run the command as `USER` (default: who called sudo)")
	flags.Var(&f.buffer, "buffer", "size of each CPU's buffer, such as 512K or 64M")
	flags.Var(&f.stackSize, "stack-size", "copy up to `SIZE` of each stack, at most 64K (default 32K)")
	flags.BoolVar(&spec.Exact, "exact", false, "do not move probes to cheaper instructions")
	f.sites.bindTailCalls(c)
	spec.Scope.Route = model.RouteAuto
	routes := choiceOf(&spec.Scope.Route, model.RouteAuto, model.RouteInstance, model.RoutePerf)
	flags.Var(routes, "route", "how to limit the run to its processes")
}

func (f *siteFlags) bindTailCalls(c *cobra.Command) {
	c.Flags().BoolVar(&f.spec.NoTailCalls, "no-tail-calls", false, "leave tail calls untimed, rather than probe the functions that they reach")
}

// bindAutoArgs is for verbs that show a function's parameters without being asked.
func (f *runFlags) bindAutoArgs(c *cobra.Command) {
	f.sites.spec.Values.Auto, f.sites.spec.Values.Results = true, true
	f.sites.spec.Values.Plaintext = true
	c.Flags().BoolVar(&f.noArgs, "no-args", false, "do not show parameters without being asked")
}

// A consumer is the verb's side of a run: where its output goes, and in what form.
type consumer interface {
	// needs says what the probes have to fetch, and limit is -n.
	needs() model.Needs
	limit() uint64
	// open comes before the kernel is touched, so that a bad output costs nothing. Then close always follows.
	// It returns where the command's stdout should go, or nil for ours.
	open(c *cobra.Command) (commandOutput *os.File, err error)
	consume(ctx context.Context, c *cobra.Command, started startedRun) error
	close() error
}

// startedRun is a run that waits for its output.
type startedRun struct {
	*run.Run
	plan *run.Plan
	// probeCost is the probes' own share of each duration, or 0 if it is not known.
	probeCost time.Duration
}

// run traces, and then ends with the command's status, if there is a command.
func (f *runFlags) run(c *cobra.Command, args []string, to consumer) error {
	spec, err := f.spec(c, args)
	if err != nil {
		return err
	}
	spec.Needs, spec.Limit = to.needs(), to.limit()
	if spec.StackKB != 0 && !spec.Needs.Stacks && !spec.Needs.States {
		return usagef("--stack-size needs stacks: add --stack, --by stack or the --format of a flame graph")
	}
	if spec.Needs.Stacks || spec.Needs.States {
		spareProcessors()
	}
	interrupted, command, err := f.trace(c, spec, to)
	switch {
	case !spec.Scope.HasCommand():
		return err
	case errors.Is(err, errCutShort):
		_ = awaitCommand(interrupted, c, command) // its status would hide that tracing stopped first
		return statusError{status: exitOwnFailure}
	case err != nil && !isClosedPipe(err):
		return statusError{exitOwnFailure, err}
	case command == nil: // a dry run
		return nil
	}
	return awaitCommand(interrupted, c, command)
}

// spec checks the flags and the operands, and puts them together.
func (f *runFlags) spec(c *cobra.Command, args []string) (run.Spec, error) {
	operands, scope := args, f.sites.spec.Scope
	if dash := c.ArgsLenAtDash(); dash >= 0 {
		operands, scope.Command = args[:dash], args[dash:]
	}
	if err := checkScope(c, scope); err != nil {
		return run.Spec{}, err
	}
	spec, err := f.sites.complete(c, operands)
	spec.StackKB = int(f.stackSize.kilobytes)
	spec.Scope, spec.BufferKB, spec.KernelText = scope, int(f.buffer), f.dryRun
	if f.noArgs || c.Flags().Changed("arg") {
		spec.Values.Auto = false
	}
	return spec, err
}

func checkScope(c *cobra.Command, scope model.Scope) error {
	if c.ArgsLenAtDash() >= 0 && !scope.HasCommand() {
		return usagef("-- must be followed by a command")
	}
	if err := scope.Check(); err != nil {
		return usageError{err}
	}
	return nil
}

// trace returns once the probes are gone. The context ends if a signal has come.
func (f *runFlags) trace(c *cobra.Command, spec run.Spec, to consumer) (context.Context, *launch.Command, error) {
	plan, notes, err := run.Prepare(spec, f.hostFacts())
	showNotes(c, notes, f.explain)
	if err != nil {
		return nil, nil, asUsage(err)
	}
	defer plan.Close()
	tfs, err := f.open(c)
	if err != nil {
		return nil, nil, err
	}
	if f.dryRun {
		return nil, nil, printScript(c, plan, tfs)
	}

	ctx := untilInterruptedTwice(c)
	commandOutput, err := to.open(c)
	if err != nil {
		return nil, nil, err
	}
	started := startedRun{plan: plan}
	if spec.Needs.ProbeCost {
		started.probeCost = measureProbeCost(ctx, c, tfs, plan)
	}
	started.Run, err = run.Start(ctx, plan, run.Options{
		FS: tfs, CommandOutput: commandOutput,
		Notify: notifier(c), Narration: f.narration(c), Progress: progressOn(c.ErrOrStderr()),
		Ready: func(inForce *run.Plan) { notice(c, "%s", inForce.Headline()) },
	})
	if err != nil {
		return nil, nil, errors.Join(err, to.close())
	}
	return ctx, started.Command(), consumeAndClose(ctx, c, started, to)
}

func consumeAndClose(ctx context.Context, c *cobra.Command, started startedRun, to consumer) error {
	err := to.consume(ctx, c, started)
	if closeErr := to.close(); err == nil {
		err = closeErr
	}
	undoErr := started.Close()
	if undoErr != nil && isClosedPipe(err) {
		return undoErr // a closed pipe counts as success, and would hide this
	}
	if err == nil && undoErr == nil && started.End().CutShort() {
		return errCutShort
	}
	return errors.Join(err, undoErr)
}

func printScript(c *cobra.Command, plan *run.Plan, tfs *tracefs.FS) error {
	var out outputFlags
	out.path, _ = c.Flags().GetString("output") // a verb without the flag has none
	if out.toStdout() {
		out.path = ""
	}
	script, caveats, err := plan.Script(tfs, out.path)
	notices(c, caveats.Lines())
	if err != nil {
		return err
	}
	_, err = io.WriteString(c.OutOrStdout(), script)
	return err
}

func measureProbeCost(ctx context.Context, c *cobra.Command, tfs *tracefs.FS, plan *run.Plan) time.Duration {
	cost, err := probecost.Measure(ctx, tfs, plan.Probes())
	if err != nil && ctx.Err() == nil {
		notice(c, "The probes' own share of each duration is not known: %v.", err)
	}
	return cost
}

// showSummary prints the closing lines, and says why if nothing came.
func showSummary(c *cobra.Command, finished startedRun, lines []string) {
	notices(c, lines)
	if why := finished.Silence(); why != "" {
		notice(c, "%s", why)
	}
}

// untilInterruptedTwice lets a later signal kill a run that is stuck; its watchdog then cleans up.
// The delay is for sudo and timeout, which may deliver one signal twice.
func untilInterruptedTwice(c *cobra.Command) context.Context {
	ctx, stop := untilInterrupted(c)
	context.AfterFunc(ctx, func() { time.AfterFunc(2*time.Second, stop) })
	return ctx
}

// awaitCommand waits for a command that outlived the tracing. It never kills one.
func awaitCommand(interrupted context.Context, c *cobra.Command, command *launch.Command) error {
	select {
	case <-command.Exited():
	case <-interrupted.Done():
		select { // Ctrl-C reaches the command too
		case <-command.Exited():
		case <-time.After(time.Second):
			notice(c, "The command keeps running, as process %d.", command.Pid())
			return statusError{status: exitInterrupted}
		}
	}
	if status := command.Status(); status != 0 {
		return statusError{status: status}
	}
	return nil
}

// progressOn reports on runs with enough probes to take noticeable time.
func progressOn(w io.Writer) func(done, total int) {
	const step = 2000
	file, isFile := w.(*os.File)
	terminal := isFile && term.IsTerminal(int(file.Fd()))
	shown := 0
	return func(done, total int) {
		switch {
		case total < step:
		case terminal && done == total:
			fmt.Fprint(w, "\r\x1b[K")
		case terminal:
			fmt.Fprintf(w, "\rDefined %d of %d probes...", done, total)
		case done/step > shown/step || done == total:
			fmt.Fprintf(w, "Defined %d of %d probes.\n", done, total)
		}
		shown = done
	}
}
