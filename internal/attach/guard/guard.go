// Package guard keeps the probes of `add` out of the way when their file is overwritten.
//
// A guard is a detached process, one for each file. It holds the file's lease, so a writer waits while it disables
// the file's probes. If the contents are the same once the writer has gone, it enables them again. It exits when the
// file has no probe left. It reads all that it needs from tracefs, so killing it loses only the protection.
package guard

import (
	"errors"
	"io/fs"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/attach/filehold"
	"github.com/uprobe/uprobe/internal/attach/lasting"
	"github.com/uprobe/uprobe/internal/attach/owner"
	"github.com/uprobe/uprobe/internal/attach/shell"
	"github.com/uprobe/uprobe/tracefs"
)

// The pauses between a guard's turns. A writer's signal cuts any of them short.
const (
	// idlePause is how soon it notices that probes were removed by hand. It is below [filehold.MaxNeglect].
	idlePause = time.Second
	// unleasedPause is how soon it notices a write to a file that has no lease.
	unleasedPause = 200 * time.Millisecond
	// shortPause is the first wait for a writer or a lock. Each further wait is longer, up to idlePause.
	shortPause = 10 * time.Millisecond
)

// nudgeSignal does no harm to a process that has taken over a dead guard's id, and it wakes a stopped guard.
const nudgeSignal = unix.SIGCONT

type guard struct {
	tfs   *tracefs.FS
	board *Board
	file  *os.File
	// leasable is the same file, opened again for the lease.
	leasable *os.File
	keys     []lasting.FileKey
	// hold is nil while a writer has the file. Otherwise digest is that of the contents.
	hold   *filehold.Hold
	digest string
	// suspended were turned off for a writer.
	suspended []lasting.Switch
	// watchedFolders are the folders of one of the file's events. While they exist, there is no need to read tracefs.
	watchedFolders []string
}

// run returns once the file has no probes.
func (g *guard) run() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGIO, nudgeSignal)
	backOff := shortPause
	for {
		g.watchFile()
		if g.leaveIfUnneeded() {
			return
		}
		pause := idlePause
		switch {
		case g.hold == nil || len(g.suspended) > 0 || g.watchedFolders == nil:
			pause = backOff
		case g.hold.Unleased != nil:
			pause = unleasedPause
		}
		select {
		case <-signals:
			g.watchedFolders = nil
			backOff = shortPause
		case <-time.After(pause):
			backOff = min(backOff+backOff/4, idlePause)
		}
	}
}

// watchFile takes the next steps that the file's state calls for. One that fails is tried again at the next turn.
func (g *guard) watchFile() {
	if g.hold != nil && g.hold.Overwritten() {
		_ = g.admitWriter()
	}
	if g.hold == nil {
		_ = g.retake()
	}
	if g.hold != nil && len(g.suspended) > 0 {
		_ = owner.TryExclusively(g.tfs, g.restore)
	}
}

// admitWriter keeps the writer waiting until the probes are out. It takes no lock, as the kernel's patience is limited.
func (g *guard) admitWriter() error {
	if err := g.board.show(signVouching(g.digest), g.keys, false); err != nil {
		return err
	}
	if err := g.suspend(); err != nil {
		return err
	}
	g.hold.Release()
	g.hold = nil
	return nil
}

func (g *guard) suspend() error {
	if err := g.board.show(signSuspending, g.keys, true); err != nil {
		return err
	}
	disabled, err := disableAll(g.tfs, g.keys)
	g.suspended = append(g.suspended, disabled...)
	return errors.Join(err, g.board.show(signSuspending, g.keys, len(g.suspended) > 0))
}

// disableAll takes all our breakpoints out of a file, and returns what it turned off.
func disableAll(tfs *tracefs.FS, keys []lasting.FileKey) (disabled []lasting.Switch, err error) {
	state, err := lasting.Read(tfs)
	if err != nil {
		return nil, err
	}
	var failures []error
	for _, on := range state.Breakpoints(keys) {
		err := tfs.Instance(on.Instance).Enable(on.Event, false).Apply()
		switch {
		case err == nil:
			disabled = append(disabled, on)
		case !errors.Is(err, fs.ErrNotExist): // unless it was just removed
			failures = append(failures, err)
		}
	}
	return disabled, errors.Join(failures...)
}

// retake holds the file again, which fails for as long as a writer has it open.
func (g *guard) retake() error {
	hold, err := filehold.BySignal.TakeReopened(g.leasable, g.file.Name())
	if err != nil {
		return err
	}
	digest, err := shell.Digest(g.file)
	if err == nil && digest != g.digest {
		err = g.suspend() // what was enabled while the writer was at work
	}
	if err == nil {
		err = g.vouch(hold, digest)
	}
	if err != nil {
		hold.Release()
	}
	return err
}

func (g *guard) vouch(hold *filehold.Hold, digest string) error {
	if err := g.board.show(signUnleased, g.keys, hold.Unleased != nil); err != nil {
		return err
	}
	if err := g.board.show(signVouching(digest), g.keys, true); err != nil {
		return err
	}
	g.hold, g.digest = hold, digest
	return nil
}

// restore enables the suspended events that still fit their files, and forgets the others.
func (g *guard) restore() error {
	state, err := lasting.Read(g.tfs)
	if err != nil {
		return err
	}
	for _, e := range state.On(g.keys) {
		for _, off := range g.suspended {
			if off.Event != e.Event || !g.isVouchedFor(e) {
				continue
			}
			instance := g.tfs.Instance(off.Instance)
			// A failure, as when the instance is gone, leaves the event disabled, which `list` shows.
			_ = instance.Enable(e.Event, true).Apply()
			if !g.isVouchedFor(e) { // the guard of another of its files has just let a writer in
				_ = instance.Enable(e.Event, false).Apply()
			}
		}
	}
	g.suspended = nil
	return g.board.show(signSuspending, g.keys, false)
}

// isVouchedFor reports whether each of the event's files is guarded, and has the contents that its probes were made for.
func (g *guard) isVouchedFor(e *lasting.ListedEvent) bool {
	return !slices.ContainsFunc(e.Probes, func(probe lasting.ListedProbe) bool {
		return !g.board.shows(signVouching(probe.Digest()), probe.FileKey())
	})
}

// leaveIfUnneeded lets go of everything if the file has no probes, and reports whether it did.
func (g *guard) leaveIfUnneeded() (left bool) {
	if g.watchedFolders != nil && !slices.ContainsFunc(g.watchedFolders, isMissing) {
		return false
	}
	g.watchedFolders = nil
	// Under the lock, no `add` can be counting on this guard. If it is taken, the next turn tries again.
	_ = owner.TryExclusively(g.tfs, func() error {
		defer debug.FreeOSMemory() // the listing may be large, and the guard idle for months
		state, err := lasting.Read(g.tfs)
		if err != nil {
			return err
		}
		if events := state.On(g.keys); len(events) > 0 {
			g.watchedFolders = state.Folders(events[0])
			return nil
		}
		if g.hold != nil {
			g.hold.Release()
		}
		g.file.Close()
		g.board.Close()
		left = true
		return nil
	})
	return left
}

func isMissing(path string) bool { return unix.Access(path, unix.F_OK) != nil }
