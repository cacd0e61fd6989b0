package run

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/attach/filehold"
	"github.com/uprobe/uprobe/internal/attach/launch"
	"github.com/uprobe/uprobe/internal/attach/session"
	"github.com/uprobe/uprobe/internal/linux/kernelclock"
	"github.com/uprobe/uprobe/internal/linux/self"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/probe/pack"
	"github.com/uprobe/uprobe/internal/source/scheduler"
	"github.com/uprobe/uprobe/tracefs"
)

// Options connect a run to the world around it. Only FS is required.
type Options struct {
	FS *tracefs.FS
	// CommandOutput replaces the command's stdout.
	CommandOutput *os.File
	// NoSignals is for a run inside someone else's program, which it must neither signal nor give signal handlers.
	NoSignals bool

	// Notify takes notices for the user. Several goroutines call it.
	Notify func(diag.Diagnostic)
	// Narration is told of each decision and change.
	Narration io.Writer
	// Progress is told how many of the probes are defined.
	Progress func(done, total int)
	// Ready is called once the kernel is recording, and before the command starts, with the plan that is in force.
	Ready func(*Plan)
}

// Run is a plan whose probes are in place. Connect it to an output, Stream, and Close.
type Run struct {
	// plan is the one in force, which need not be the one that was started.
	plan     *Plan
	options  Options
	session  *session.Session
	pipeline *pipeline.Pipeline
	// scheduler is nil unless the output needs states.
	scheduler *scheduler.Source
	looker    stackLooker
}

// Start sets a plan up in the kernel. Unless it fails, the caller must close the run.
// A watchdog cleans up if this process is killed, provided that the program can start helper processes.
func Start(ctx context.Context, plan *Plan, options Options) (*Run, error) {
	shares, err := options.FS.SharesEvents()
	if err != nil {
		return nil, err
	}
	if !shares {
		if plan, err = plan.unshared(); err != nil {
			return nil, err
		}
	}
	r := &Run{plan: plan, options: options}
	watching := filehold.BySignal
	if options.NoSignals {
		watching = filehold.ByPolling
	}
	spec := plan.spec
	r.session, err = session.Start(ctx, session.Config{
		FS: options.FS, Layout: plan.layout, Replan: r.replan,
		Scope: spec.Scope, Route: plan.route, User: plan.user, CommandOutput: options.CommandOutput,
		Duration: spec.Duration, BufferKB: spec.BufferKB, Sampling: plan.sampling(),
		Needs: spec.needs(), DebugDirs: spec.DebugDirs, Described: plan.readLibcNames(),
		Watchdog: self.CanStartHelpers(), Watching: watching,
		Notify: r.notify, Narration: options.Narration, Progress: options.Progress,
	})
	if err != nil {
		return nil, err
	}
	if err := r.followStates(); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *Run) notify(notice diag.Diagnostic) {
	if r.options.Notify != nil {
		r.options.Notify(notice)
	}
}

// replan puts a plan in force that does without the refused definitions. Its layout is nil if nothing would be left.
func (r *Run) replan(refused []pack.Definition) (*pack.Layout, error) {
	plan, notes, err := r.plan.without(refused)
	for _, note := range notes {
		r.notify(note)
	}
	if plan == nil {
		return nil, err
	}
	r.plan = plan
	return plan.layout, nil
}

// Connect begins the output that will get the run's hits and calls. It fails if the output refuses the run.
func (r *Run) Connect(output pipeline.Output) (err error) {
	spec, table := r.plan.spec, *r.session.Table()
	if table.Selection, err = spec.selection(); err != nil {
		return err
	}
	table.WallOffset = kernelclock.WallOffset()
	if r.pipeline, err = pipeline.New(&table, r.session.Names(), output, spec.Limit); err != nil {
		return err
	}
	r.pipeline.WatchWallClock(kernelclock.WallOffset)
	if spec.needs().Ages {
		r.looker.localTid, r.looker.reached = r.session.LocalTid, r.pipeline.Now
		if r.scheduler != nil {
			r.looker.checker.Sampled = r.scheduler.StackPointer
		}
		r.pipeline.LookWith(&r.looker)
	}
	return nil
}

// Stream starts recording and any command. It feeds the output until ctx ends, the traced processes do,
// the duration or the limit is reached, or a writer comes for a probed file. It ends the output.
func (r *Run) Stream(ctx context.Context) error {
	return r.session.Run(ctx, r.sink(), func() {
		if r.options.Ready != nil {
			r.options.Ready(r.plan)
		}
	})
}

// Command returns the command, or nil if there is none.
func (r *Run) Command() *launch.Command { return r.session.Launched() }

// End describes a run that has been streamed.
func (r *Run) End() model.End { return r.session.End() }

// Silence says why a run that has been streamed had no hits. It is "" if there were some, or some were lost.
// Call it before Close.
func (r *Run) Silence() string {
	if totals := r.pipeline.Totals(); totals.Records > 0 || !totals.Complete() {
		return ""
	}
	return r.session.Evidence().Explain()
}

// Close undoes the run. A command that was started keeps running.
func (r *Run) Close() error {
	r.looker.checker.Close()
	return errors.Join(r.stopStates(), r.session.Close())
}
