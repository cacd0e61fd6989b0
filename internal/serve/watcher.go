package serve

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/attach/filehold"
	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/probe/target"
)

const (
	// maxOldVersions is how many replaced files of one binary stay probed for the processes that still run them.
	maxOldVersions = 4

	lookInterval = 250 * time.Millisecond
	// sweepInterval is how often replaced files are looked for in processes.
	sweepInterval = 5 * time.Second
	// retryInterval is how long a file that could not be probed is left alone, unless it changes.
	retryInterval = time.Minute
)

// watcher keeps the probes on whichever file a binary's name leads to.
type watcher struct {
	cfg     *Config
	binary  target.Binary
	metrics *binaryMetrics

	// current is nil while the name leads to nothing that can be probed.
	current *version
	// old is in order of replacement.
	old []*version
	// seen is the file at the last look, and failed the last that could not be probed.
	seen, failed fs.FileInfo
	failedAt     time.Time
	complaint    string
	// outlived says that the scope's processes have ended. Their ids may come to be those of strangers.
	outlived bool
}

func (w *watcher) notify(format string, args ...any) { w.cfg.Notify(diag.Notef(format, args...)) }

// path returns where the binary's name leads now: for a library in an archive, to that.
// It fails while the scope's cgroup does not exist.
func (w *watcher) path() (path string, err error) {
	spec := w.cfg.Spec
	if spec.Scope.Cgroup != "" {
		if _, err := host.This().Cgroup(spec.Scope.Cgroup); err != nil {
			return "", err
		}
	}
	path, err = w.binary.Path(spec.TargetOptions(host.This()))
	onDisk, _ := elfsym.SplitArchivePath(path)
	return onDisk, err
}

func (w *watcher) start(ctx context.Context) error {
	path, err := w.path()
	if err == nil {
		w.current, err = w.attach(ctx, path, true)
	}
	w.publish()
	return err
}

// run returns once ctx has ended and all probes are gone.
func (w *watcher) run(ctx context.Context) error {
	look, sweep := time.NewTicker(lookInterval), time.NewTicker(sweepInterval)
	defer look.Stop()
	defer sweep.Stop()
	for {
		select {
		case <-ctx.Done():
			return w.stop()
		case <-w.currentEnded():
			w.dropEnded(ctx)
		case <-look.C:
			w.dropEnded(ctx)
			w.look(ctx)
		case <-sweep.C:
			w.old = slices.DeleteFunc(w.old, func(v *version) bool { return v.unused() && w.drop(v) })
		}
		w.publish()
	}
}

// currentEnded returns nil, which is never ready, while nothing is attached.
func (w *watcher) currentEnded() <-chan struct{} {
	if w.current == nil {
		return nil
	}
	return w.current.done
}

func (w *watcher) stop() (err error) {
	for _, v := range append(w.old, w.current) {
		if v != nil {
			err = errors.Join(err, v.stop())
		}
	}
	return err
}

func (w *watcher) publish() {
	var attached uint64
	if w.current != nil {
		attached = 1
		w.metrics.missing.Set(uint64(w.current.missing))
	}
	w.metrics.old.Set(uint64(len(w.old)))
	w.metrics.attached.Set(attached)
}

// drop stops a version, and returns true.
func (w *watcher) drop(v *version) bool {
	if err := v.stop(); err != nil {
		w.notify("Tracing %s failed: %v.", w.binary.Name, err)
	}
	return true
}

// dropEnded forgets the versions whose run has ended by itself: a writer came for the file, or the run failed.
func (w *watcher) dropEnded(ctx context.Context) {
	ended := func(v *version) bool { return v.ended() && ctx.Err() == nil }
	// A run ends with its processes, for good, or with its cgroup, which may be made again.
	endedWithScope := func(v *version) bool { return v != nil && ended(v) && v.err == nil && !v.overwritten }
	scope := w.cfg.Spec.Scope
	if !w.outlived && scope.HasProcesses() && (endedWithScope(w.current) || slices.ContainsFunc(w.old, endedWithScope)) {
		w.outlived = true
		w.notify("Nothing is left of %s, so the totals of %s are final.", scope, w.binary.Name)
	}
	if v := w.current; v != nil && ended(v) {
		switch {
		case v.overwritten:
			w.notify("%s is being overwritten, so its probes are removed.", w.binary.Name)
		case !endedWithScope(v):
			w.fail(v.file)
		}
		w.current, w.seen = nil, nil
		w.publish()
		w.drop(v)
	}
	w.old = slices.DeleteFunc(w.old, func(v *version) bool { return ended(v) && w.drop(v) })
}

// look follows the name to its file, and attaches to a new one once that has stayed the same between two looks.
func (w *watcher) look(ctx context.Context) {
	if w.outlived {
		return
	}
	var now fs.FileInfo
	path, err := w.path()
	if err == nil {
		now, err = os.Stat(path)
	}
	settled := filehold.SameContents(w.seen, now)
	w.seen = now
	if w.current != nil {
		// A version ends when its contents change, so its file is known by the inode alone.
		if os.SameFile(w.current.file, now) {
			return
		}
		w.old, w.current = append(w.old, w.current), nil
		w.publish()
	}
	if err != nil {
		w.complain(err)
		return
	}
	// After a rollback the file may be probed already, and probing it again would count twice.
	if i := slices.IndexFunc(w.old, func(v *version) bool { return os.SameFile(v.file, now) }); i >= 0 {
		w.current = w.old[i]
		w.old = slices.Delete(w.old, i, i+1)
		w.reattached()
		return
	}
	w.trimOld()
	if !settled || filehold.SameContents(w.failed, now) && time.Since(w.failedAt) < retryInterval {
		return
	}
	w.current, err = w.attach(ctx, path, false)
	switch {
	case err == nil:
		w.reattached()
	case ctx.Err() != nil:
	case errors.Is(err, filehold.ErrBeingWritten):
		w.complain(err)
	default:
		w.fail(now)
		w.complain(err)
	}
	debug.FreeOSMemory() // reading a large file takes far more than counting does
}

// trimOld makes room, at the cost of a file that is in use only if all are.
func (w *watcher) trimOld() {
	if len(w.old) <= maxOldVersions {
		return
	}
	i := slices.IndexFunc(w.old, func(v *version) bool { return !v.mayBeMapped() })
	if i < 0 {
		i = 0
		w.metrics.abandoned.Inc()
		w.notify("Only %d replaced versions of %s stay probed, so any process that still runs the oldest is no longer counted.", maxOldVersions, w.binary.Name)
	}
	w.drop(w.old[i])
	w.old = slices.Delete(w.old, i, i+1)
}

func (w *watcher) reattached() {
	w.complaint, w.failed = "", nil
	w.publish()
	w.metrics.reattachments.Inc()
	w.notify("Attached to the new %s.", w.binary.Name)
}

func (w *watcher) fail(file fs.FileInfo) {
	w.failed, w.failedAt = file, time.Now()
	w.metrics.failures.Inc()
}

// complain does not repeat itself.
func (w *watcher) complain(why error) {
	if why.Error() != w.complaint {
		w.complaint = why.Error()
		w.notify("Not attached to %s, and waiting for it to change: %v.", w.binary.Name, why)
	}
}
