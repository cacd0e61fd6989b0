package session

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/attach/filehold"
	"github.com/uprobe/uprobe/internal/model"
)

// heldFile is a probed file, which no writer can open until the probes are out.
type heldFile struct {
	*elfsym.File
	hold *filehold.Hold
	// kernelName is what /proc called it at the start, and atPath says that its path led to it then.
	kernelName string
	atPath     bool
	// overwritten says that a writer came, which ended the run.
	overwritten bool
}

// holdFiles comes before any probe is defined, and makes sure that each file is still the one that was analysed.
func (s *Session) holdFiles() error {
	for _, file := range s.layout.Files() {
		hold, err := filehold.TakeOpen(file.OSFile(), file.Path())
		if err != nil {
			return err
		}
		s.files = append(s.files, &heldFile{
			File: file, hold: hold, kernelName: kernelName(file.OSFile()), atPath: isFile(file.Path(), file.OSFile()),
		})
		if !filehold.SameContents(file.Info(), hold.Info) {
			return fmt.Errorf("%s changed while it was being read; try again", file.Path())
		}
		if hold.Unleased != nil {
			s.Notify(fmt.Sprintf("Warning: cannot take a lease on %s (%v). Replace it by renaming: if it is overwritten in place, "+
				"a process that starts before that is noticed can crash.", file.Path(), hold.Unleased))
		}
	}
	return nil
}

// leasedFiles returns the descriptors that keep writers waiting.
func (s *Session) leasedFiles() []*os.File {
	var leased []*os.File
	for _, file := range s.files {
		if file.hold.Unleased == nil {
			leased = append(leased, file.hold.File())
		}
	}
	return leased
}

// awaitWriter returns when a file is about to be overwritten, or ctx has ended.
func (s *Session) awaitWriter(ctx context.Context) {
	var holds []*filehold.Hold
	for _, file := range s.files {
		holds = append(holds, file.hold)
	}
	overwritten := filehold.Await(ctx, holds)
	for _, file := range s.files {
		file.overwritten = file.hold == overwritten
	}
}

// releaseFiles lets writers go on. The probes must be out.
func (s *Session) releaseFiles() {
	for _, file := range s.files {
		file.hold.Release()
	}
}

// releaseFilesUnless spares writers the wait for a run whose output is stuck. The probes must be disabled.
// A run that finishes in time lets them in only once its probes are removed too.
func (s *Session) releaseFilesUnless(finished <-chan struct{}) {
	const patience = 2 * time.Second
	select {
	case <-finished:
	case <-time.After(patience):
		s.releaseFiles()
	}
}

// handOverFiles leaves it to the watchdog to keep writers waiting, as the probes may still be in.
func (s *Session) handOverFiles() {
	for _, file := range s.files {
		file.hold.HandOver()
	}
}

// changedFiles says what has become of the probed files since the start.
func (s *Session) changedFiles() []model.ChangedFile {
	var changed []model.ChangedFile
	for _, file := range s.files {
		if change := file.change(); change != "" {
			changed = append(changed, model.ChangedFile{Path: file.Path(), Change: change})
		}
	}
	return changed
}

// change returns "" for a file that is still where it was.
func (f *heldFile) change() model.FileChange {
	switch {
	case f.overwritten:
		return model.FileOverwritten
	case f.atPath && isFile(f.Path(), f.OSFile()):
		return ""
	case f.atPath:
		if _, err := os.Stat(f.Path()); err != nil {
			return model.FileDeleted
		}
		return model.FileReplaced
	case kernelName(f.OSFile()) != f.kernelName: // its path is one inside a container
		return model.FileReplaced
	}
	return ""
}

// kernelName returns what /proc calls an open file. That changes when the file is renamed or unlinked.
func kernelName(file *os.File) string {
	name, _ := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", file.Fd())) // without /proc, no change shows
	return name
}

// CutShort reports whether a finished run ended early because a writer came for a probed file.
func (s *Session) CutShort() bool { return s.end.CutShort() }
