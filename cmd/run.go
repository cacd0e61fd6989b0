package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/attach/launch"
	"github.com/uprobe/uprobe/internal/attach/session"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/internal/run/probecost"
)

// exitInterrupted is the status when a signal ends the run and the command lives on.
const exitInterrupted = 130

// errCutShort fails a run that a writer ended. The summary has already said why.
var errCutShort error = statusError{status: exitFailure}

// runFlags are those of the verbs that trace for one run.
type runFlags struct {
	kernelFlags
	sites         siteFlags
	session       session.Config
	user          string
	buffer        kilobytes
	exact, noArgs bool
	// timed asks for probeCost to be measured, if the run follows calls.
	timed     bool
	probeCost time.Duration
}

// fetchCallers has each hit carry its caller, or its whole stack, with names.
func (f *runFlags) fetchCallers(caller, stack bool) {
	f.sites.place.Caller, f.session.Symbols = caller || stack, caller || stack
	f.sites.place.Stack, f.session.Pack.Stacks = stack, stack
}

func (f *runFlags) bind(c *cobra.Command) {
	f.kernelFlags.bind(c)
	f.sites.bindFinding(c)
	f.sites.bindValues(c)
	flags := c.Flags()
	flags.IntVarP(&f.sites.target.Scope.Pid, "pid", "p", 0, "trace only process `PID` and its descendants, present and future")
	flags.BoolVar(&f.sites.target.Scope.NoChildren, "no-children", false, "with -p or a command, trace that process alone")
	bindDuration(c, &f.session.Duration)
	flags.StringVar(&f.user, "user", "", "run the command as `USER` (default: who called sudo)")
	flags.Var(&f.buffer, "buffer", "size of each CPU's buffer, such as 512K or 64M")
	flags.BoolVar(&f.exact, "exact", false, "do not move probes to cheaper instructions")
	f.session.Route = session.RouteAuto
	flags.Var(choiceOf(&f.session.Route, session.RouteAuto, session.RouteInstance, session.RoutePerf), "route", "how to limit the run to one process")
}

// bindAutoArgs is for verbs that show a function's parameters without being asked.
func (f *runFlags) bindAutoArgs(c *cobra.Command) {
	f.sites.place.Values.Auto, f.sites.place.Values.Results = true, true
	c.Flags().BoolVar(&f.noArgs, "no-args", false, "do not show parameters without being asked")
}

// consumer takes a run's records.
type consumer interface {
	// open comes before the kernel is touched, so that a bad output costs nothing. Then close always follows.
	open(c *cobra.Command, cfg *session.Config) error
	consume(ctx context.Context, c *cobra.Command, s *session.Session) error
	close() error
}

func (f *runFlags) run(c *cobra.Command, args []string, to consumer) error {
	operands, command := args, []string(nil)
	if dash := c.ArgsLenAtDash(); dash >= 0 {
		operands, command = args[:dash], args[dash:]
	}
	if err := f.configure(c, command); err != nil {
		return err
	}
	ctx, launched, err := f.trace(c, operands, to)
	switch {
	case len(command) == 0:
		return err
	case errors.Is(err, errCutShort):
		_ = awaitCommand(ctx, c, launched) // its status would hide that tracing stopped first
		return statusError{status: exitOwnFailure}
	case err != nil && !isClosedPipe(err):
		return statusError{exitOwnFailure, err}
	case launched == nil: // a dry run
		return nil
	}
	return awaitCommand(ctx, c, launched)
}

func (f *runFlags) configure(c *cobra.Command, command []string) (err error) {
	scoped := len(command) > 0 || c.Flags().Changed("pid")
	switch {
	case c.ArgsLenAtDash() >= 0 && len(command) == 0:
		return usagef("-- must be followed by a command")
	case len(command) > 0 && c.Flags().Changed("pid"):
		return usagef("give -p or a command, not both")
	case f.user != "" && len(command) == 0:
		return usagef("--user needs a command after --")
	case f.session.Route != session.RouteAuto && !scoped:
		return usagef("--route needs -p or a command")
	case f.sites.target.Scope.NoChildren && !scoped:
		return usagef("--no-children needs -p or a command")
	}
	if len(command) > 0 {
		if f.session.User, err = launch.ChooseUser(f.user); err != nil {
			return usageError{err}
		}
	}
	values := &f.sites.place.Values
	values.Auto = values.Auto && !f.noArgs && !c.Flags().Changed("arg")
	f.sites.place.Cheap, f.sites.target.Scope.Command = !f.exact, command
	f.session.Pid, f.session.Command, f.session.BufferKB = f.sites.target.Scope.Pid, command, int(f.buffer)
	f.session.NoChildren = f.sites.target.Scope.NoChildren
	f.sites.target.Fallbacks = !f.dryRun
	f.sites.place.RaisesSemaphores = scoped && !f.dryRun
	f.session.DebugDirs = f.sites.target.DebugDirs
	f.session.Notify = func(line string) { notice(c, "%s", line) }
	f.session.Narration, f.session.Progress = f.narration(c), progressOn(c.ErrOrStderr())
	return nil
}

// trace returns once the probes are gone. The context ends if a signal has come.
func (f *runFlags) trace(c *cobra.Command, operands []string, to consumer) (_ context.Context, _ *launch.Command, err error) {
	set, err := f.sites.resolve(c, operands)
	if err != nil {
		return nil, nil, err
	}
	defer set.Close()
	cfg := f.session
	if cfg.Probes, err = f.sites.placeAll(c, set, f.explain); err != nil {
		return nil, nil, err
	}
	if cfg.FS, err = f.open(c); err != nil {
		return nil, nil, err
	}
	if f.dryRun {
		script, err := session.Script(cfg, c.Flags().Changed("events"))
		if err == nil {
			_, err = io.WriteString(c.OutOrStdout(), script)
		}
		return nil, nil, err
	}
	ctx := untilInterruptedTwice(c)
	if err := to.open(c, &cfg); err != nil {
		return nil, nil, err
	}
	f.measureProbeCost(ctx, c, &cfg)
	s, err := session.Start(ctx, cfg)
	if err != nil {
		return nil, nil, errors.Join(err, to.close())
	}
	err = to.consume(ctx, c, s)
	if closeErr := to.close(); err == nil {
		err = closeErr
	}
	if undoErr := s.Close(); undoErr != nil && isClosedPipe(err) {
		err = undoErr
	} else {
		err = errors.Join(err, undoErr)
	}
	if err == nil && s.CutShort() {
		err = errCutShort
	}
	return ctx, s.Launched(), err
}

func (f *runFlags) measureProbeCost(ctx context.Context, c *cobra.Command, cfg *session.Config) {
	if !f.timed || !slices.ContainsFunc(cfg.Probes, func(p place.Probe) bool { return p.Role == model.RoleEntry }) {
		return
	}
	var err error
	if f.probeCost, err = probecost.Measure(ctx, cfg.FS, cfg.Probes); err != nil && ctx.Err() == nil {
		notice(c, "The probes' own share of each duration is not known: %v.", err)
	}
}

// closeRun prints the closing summary, and says why if nothing came.
func closeRun(c *cobra.Command, s *session.Session, lines []string, totals calls.Totals) {
	notices(c, lines)
	if totals.Records == 0 && totals.Complete() {
		notice(c, "%s", s.ExplainSilence())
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
