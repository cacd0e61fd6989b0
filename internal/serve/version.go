package serve

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/attach/filehold"
	"github.com/uprobe/uprobe/internal/attach/session"
	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/probe/target"
)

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
func (w *watcher) attach(ctx context.Context, path string, strict bool) (_ *version, err error) {
	// The session would refuse a file that is being written too, but only after all the work of reading it.
	trial, err := filehold.Take(path)
	if err != nil {
		return nil, err
	}
	trial.Release()
	set, missing, err := w.binary.Resolve(w.cfg.Target)
	if err != nil {
		return nil, err
	}
	file := set.Sites[0].File
	v := &version{file: file.Info(), identity: procs.Identify(file.OSFile()), missing: len(missing), done: make(chan struct{})}
	s, err := w.startSession(ctx, v, set, missing, strict)
	v.sink = newSink(w.metrics)
	var feed *pipeline.Pipeline
	if err == nil {
		if feed, err = pipeline.New(s.Table(), s.Names(), v.sink, 0); err != nil {
			err = errors.Join(err, s.Close())
		}
	}
	if err != nil {
		set.Close()
		return nil, err
	}
	ctx, v.cancel = context.WithCancel(ctx)
	go func() {
		defer close(v.done)
		defer set.Close()
		v.err = errors.Join(s.Run(ctx, feed), s.Close())
		v.overwritten = s.CutShort()
	}()
	select {
	case <-v.sink.started:
		return v, nil
	case <-v.done:
		return nil, v.stop()
	}
}

func (w *watcher) startSession(ctx context.Context, v *version, set *target.Set, missing []error, strict bool) (*session.Session, error) {
	placed, err := placeSites(set.Sites, w.cfg)
	if err != nil {
		return nil, err
	}
	if missing = append(missing, placed.refused...); strict && len(missing) > 0 {
		return nil, missing[0]
	}
	v.missing = len(missing)
	for _, why := range missing {
		w.notify("Not counted in the new %s: %v.", w.binary.Name, why)
	}
	skips := shownNotes
	if w.cfg.Narration != nil {
		skips = len(placed.Skipped)
	}
	for _, note := range slices.Concat(set.Notes, placed.Notes, placed.SkipNotes(skips)) {
		w.cfg.Notify(note.String())
	}
	return session.Start(ctx, session.Config{
		FS: w.cfg.FS, Probes: placed.Probes, BufferKB: w.cfg.BufferKB, Notify: w.cfg.Notify, Narration: w.cfg.Narration,
	})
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
