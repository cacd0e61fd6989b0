package serve

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/attach/filehold"
	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/run"
)

// shownSkips is how many skipped functions are named without --explain.
const shownSkips = 20

// version is one file that a binary's name has led to, and the run that probes it.
type version struct {
	// file describes it as it was read.
	file     fs.FileInfo
	identity procs.File
	// missing counts the sites that were asked for and are not probed.
	missing int
	sink    *sink
	cancel  context.CancelFunc
	// done is closed once the probes are gone, and err and overwritten are then set.
	done chan struct{}
	err  error
	// overwritten says that the run ended because a writer came for the file.
	overwritten bool
	// recordsSeen is the sink's count when the file was last looked for in processes.
	recordsSeen uint64
}

// attach returns once calls are being counted. If strict, a site that cannot be probed is an error.
func (w *watcher) attach(ctx context.Context, path string, strict bool) (*version, error) {
	// The run would refuse a file that is being written too, but only after all the work of reading it.
	trial, err := filehold.Take(path)
	if err != nil {
		return nil, err
	}
	trial.Release()

	sink := newSink(w.metrics)
	sink.grouping = w.cfg.Grouping
	plan, err := w.prepare(sink.Needs(), strict)
	if err != nil {
		return nil, err
	}
	sink.grouping = sink.grouping.Named(plan.ValueName)
	started, err := w.startRun(ctx, plan, sink)
	if err != nil {
		plan.Close()
		return nil, err
	}
	file := plan.Probes()[0].Site.File
	v := &version{
		file: file.Info(), identity: procs.Identify(file.OSFile()), missing: len(plan.Missing()),
		sink: sink, done: make(chan struct{}),
	}
	ctx, v.cancel = context.WithCancel(ctx)
	go func() {
		defer close(v.done)
		defer plan.Close()
		streamErr := started.Stream(ctx)
		v.err = errors.Join(streamErr, started.Close())
		v.overwritten = started.End().CutShort()
	}()
	select {
	case <-sink.started:
		return v, nil
	case <-v.done:
		return nil, v.stop()
	}
}

// prepare plans a run on the file that the binary's name leads to now, and tells what it leaves out.
func (w *watcher) prepare(needs model.Needs, strict bool) (*run.Plan, error) {
	spec := w.cfg.Spec
	spec.Binary, spec.Needs = &w.binary, needs
	plan, notes, err := run.Prepare(spec, host.This())
	if err != nil {
		return nil, err
	}
	missing := plan.Missing()
	if strict && len(missing) > 0 {
		plan.Close()
		return nil, missing[0]
	}
	for _, why := range missing {
		w.notify("Not counted in the new %s: %w.", w.binary.Name, why)
	}
	skips := shownSkips
	if w.cfg.Narration != nil {
		skips = len(notes.Skipped)
	}
	for _, note := range slices.Concat(notes.Found, notes.Placed, notes.Skips(skips)) {
		w.cfg.Notify(note)
	}
	return plan, nil
}

func (w *watcher) startRun(ctx context.Context, plan *run.Plan, output pipeline.Output) (*run.Run, error) {
	started, err := run.Start(ctx, plan, run.Options{
		FS: w.cfg.FS, Notify: w.cfg.Notify, Narration: w.cfg.Narration,
		Ready: func(inForce *run.Plan) { w.notify("%s", inForce.Headline()) },
	})
	if err != nil {
		return nil, err
	}
	if err := started.Connect(output); err != nil {
		return nil, errors.Join(err, started.Close())
	}
	return started, nil
}

func (v *version) ended() bool {
	select {
	case <-v.done:
		return true
	default:
		return false
	}
}

// stop removes the probes, after counting all that they recorded.
func (v *version) stop() error {
	v.cancel()
	<-v.done
	return v.err
}

// unused reports that no process runs the file. Recent hits tell of those that /proc does not show.
func (v *version) unused() bool {
	before := v.recordsSeen
	v.recordsSeen = v.sink.records.Load()
	return v.recordsSeen == before && !v.mayBeMapped()
}

// mayBeMapped is false only if every process could be examined, and none runs code from the file.
func (v *version) mayBeMapped() bool {
	runners, complete := v.identity.Runners()
	return len(runners) > 0 || !complete
}
