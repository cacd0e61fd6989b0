package guard

import (
	"errors"
	"slices"
	"time"

	"github.com/uprobe/uprobe/internal/attach/filehold"
	"github.com/uprobe/uprobe/internal/attach/lasting"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/tracefs"
)

const (
	// answerPatience allows for a guard that has a large file to read.
	answerPatience = 30 * time.Second
	// turnPatience allows for a guard that cannot be nudged, and so takes its turn.
	turnPatience = 3 * idlePause
)

// Protection keeps writers away from files while their probes are being enabled.
type Protection struct {
	tfs   *tracefs.FS
	files []lasting.File
	holds []*filehold.Hold
	// Notes are for the user.
	Notes diag.List
}

// Protect holds the files, and sees to it that each has a guard. It must run under [owner.Exclusively],
// as must the enabling that follows. Unless it fails, the caller must Release the protection.
func Protect(tfs *tracefs.FS, files []lasting.File) (*Protection, error) {
	board, err := OpenBoard(tfs)
	if err != nil {
		return nil, err
	}
	defer board.Close()
	p := &Protection{tfs: tfs}
	for _, file := range files {
		if err := p.add(board, file); err != nil {
			return nil, errors.Join(err, p.Release())
		}
	}
	return p, nil
}

func (p *Protection) add(board *Board, file lasting.File) error {
	hold, err := filehold.TakeOpen(file.File, file.Path)
	if err != nil {
		return err
	}
	p.files = append(p.files, file)
	p.holds = append(p.holds, hold)
	if !file.Unchanged() {
		return diag.Failf("%s has just been overwritten", file.Path).Hintf("try again")
	}
	if hold.Unleased != nil {
		const format = "%s cannot be leased (%w), so its guard notices a write only after it has begun."
		warning := diag.Warningf(format, file.Path, hold.Unleased)
		p.Notes = append(p.Notes, warning.WithHint("Disable its probes before overwriting it."))
	}
	key := file.Keys()[0]
	board.nudge(key)
	// A guard that has let a writer in may not have taken the file back yet.
	answered := await(answerPatience, func() bool {
		return !board.shows(signPresent, key) || board.shows(signVouching(file.Digest()), key)
	})
	running := board.Find(key)
	switch {
	case running == nil:
		if err := start(p.tfs, file); err != nil {
			return diag.Failf("cannot start a guard for %s: %w", file.Path, err).
				Hintf("`uprobe add --no-guard` does without")
		}
		const format = "A guard process stays to disable the probes in %s before it is overwritten."
		p.Notes = append(p.Notes, diag.Notef(format, file.Path))
	case !answered:
		return diag.Failf("the guard of %s, process %d, does not answer", file.Path, running.Pid).
			Hintf("kill it and try again")
	}
	return nil
}

// Release leaves the files to their guards. A guard that met a writer meanwhile has missed the probes
// that were enabled after that, so Release disables them, and fails.
func (p *Protection) Release() error {
	var failures []error
	for i, hold := range p.holds {
		if hold.Overwritten() {
			_, err := disableAll(p.tfs, p.files[i].Keys())
			failures = append(failures, err,
				diag.Failf("%s is being written, so its probes were disabled", p.files[i].Path).
					Hintf("`uprobe list` shows them"))
		}
		hold.Release()
	}
	return errors.Join(failures...)
}

// CheckMovedFiles fails if a file that is no longer at its path, and so is known only to its guard, was overwritten.
func CheckMovedFiles(tfs *tracefs.FS, events []*lasting.ListedEvent) error {
	return checkProbes(tfs, events, func(board *Board, e *lasting.ListedEvent, probe *lasting.ListedProbe) error {
		key := probe.FileKey()
		if probe.Digest() == "" || !board.shows(signPresent, key) || board.shows(signVouching(probe.Digest()), key) {
			return nil
		}
		if how := probe.Stale(); how != lasting.Deleted && how != lasting.Replaced {
			return nil
		}
		return diag.Failf("the file that was at %s has been written to since, so %s could corrupt it",
			probe.Path, e.Event).
			Hintf("run `uprobe rm %s`", e.Event)
	})
}

// ErrSuspended says that a guard would enable an event again, although it is disabled now.
var ErrSuspended = errors.New("its guard has disabled it for a writer, and may enable it again")

// CheckSettled fails with [ErrSuspended] unless the events will stay disabled once they are.
func CheckSettled(tfs *tracefs.FS, events []*lasting.ListedEvent) error {
	return checkProbes(tfs, events, func(board *Board, e *lasting.ListedEvent, probe *lasting.ListedProbe) error {
		if !board.shows(signSuspending, probe.FileKey()) {
			return nil
		}
		return diag.Failf("cannot disable %s now: %w", e.Event, ErrSuspended).
			Hintf("wait until %s is closed, or remove the probe", probe.Path)
	})
}

// A probeCheck examines one probe of an event by its guard's signs.
type probeCheck func(*Board, *lasting.ListedEvent, *lasting.ListedProbe) error

// checkProbes returns the first failure among the probes that are ours.
func checkProbes(tfs *tracefs.FS, events []*lasting.ListedEvent, check probeCheck) error {
	board, err := OpenBoard(tfs)
	if err != nil {
		return err
	}
	defer board.Close()
	for _, e := range events {
		if !e.Ours {
			continue
		}
		for i := range e.Probes {
			if err := check(board, e, &e.Probes[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// Retry repeats an operation that fails with [ErrSuspended], for as long as a guard needs once the writer has gone.
func Retry(operation func() error) (err error) {
	await(turnPatience, func() bool {
		err = operation()
		return !errors.Is(err, ErrSuspended)
	})
	return err
}

// Dismiss waits for the guards to leave that an operation has made needless, so that their files can be unmounted
// at once. They would leave by themselves, so nothing here is a failure. It must not run under [owner.Exclusively].
func Dismiss(tfs *tracefs.FS, outcome *lasting.Outcome) {
	touched := outcome.FileKeys()
	if len(touched) == 0 {
		return
	}
	board, err := OpenBoard(tfs)
	if err != nil {
		return
	}
	defer board.Close()
	state, err := lasting.Read(tfs)
	if err != nil {
		return
	}
	var needless []lasting.FileKey
	for _, keys := range touched {
		if len(state.On(keys)) == 0 {
			board.nudge(keys[0])
			needless = append(needless, keys[0])
		}
	}
	await(turnPatience, func() bool {
		return !slices.ContainsFunc(needless, func(key lasting.FileKey) bool { return board.shows(signPresent, key) })
	})
}

// await reports whether the condition came to hold in time.
func await(patience time.Duration, holds func() bool) bool {
	deadline := time.Now().Add(patience)
	for !holds() {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(shortPause)
	}
	return true
}
