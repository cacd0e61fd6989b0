package session

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/attach/filehold"
	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/diag"
)

// heldFile is a probed file, which no writer can open until the probes are out.
type heldFile struct {
	file *elfsym.File
	hold *filehold.Hold
	// kernelName is what /proc called it at the start, and atPath says that its path led to it then.
	kernelName string
	atPath     bool
	// overwritten says that a writer came, which ended the run.
	overwritten bool
}

// heldFiles are all the probed files of a run.
type heldFiles []*heldFile

// hold comes before any probe is defined, and makes sure that each file is still the one that was analysed.
func (files *heldFiles) hold(probed []*elfsym.File, watching filehold.Watching, notify func(diag.Diagnostic)) error {
	for _, file := range probed {
		hold, err := watching.TakeOpen(file.OSFile(), file.DiskPath())
		if err != nil {
			return err
		}
		*files = append(*files, &heldFile{
			file: file, hold: hold, kernelName: kernelName(file.OSFile()), atPath: procs.LeadsTo(file.DiskPath(), file.OSFile()),
		})
		if !filehold.SameContents(file.Info(), hold.Info) {
			return diag.Hintf(fmt.Errorf("%s changed while it was being read", file.Path()), "try again")
		}
		if hold.Unleased != nil {
			notify(diag.Warningf("cannot take a lease on %s (%w).", file.Path(), hold.Unleased).WithHint(
				"Replace it by renaming: if it is overwritten in place, a process that starts before that is noticed can crash."))
		}
	}
	return nil
}

// leased returns the descriptors that keep writers waiting.
func (files heldFiles) leased() []*os.File {
	var leased []*os.File
	for _, held := range files {
		if held.hold.Unleased == nil {
			leased = append(leased, held.hold.File())
		}
	}
	return leased
}

// awaitWriter returns when a file is about to be overwritten, or ctx has ended.
func (files heldFiles) awaitWriter(ctx context.Context) {
	var holds []*filehold.Hold
	for _, held := range files {
		holds = append(holds, held.hold)
	}
	overwritten := filehold.Await(ctx, holds)
	for _, held := range files {
		held.overwritten = held.hold == overwritten
	}
}

// release lets writers go on. The probes must be out.
func (files heldFiles) release() {
	for _, held := range files {
		held.hold.Release()
	}
}

// releaseUnless spares writers the wait for a run whose output is stuck. The probes must be disabled.
// A run that finishes in time lets them in only once its probes are removed too.
func (files heldFiles) releaseUnless(finished <-chan struct{}) {
	const patience = 2 * time.Second
	select {
	case <-finished:
	case <-time.After(patience):
		files.release()
	}
}

// handOver leaves it to the watchdog to keep writers waiting, as the probes may still be in.
func (files heldFiles) handOver() {
	for _, held := range files {
		held.hold.HandOver()
	}
}

// changes says what has become of the probed files since the start.
func (files heldFiles) changes() []model.ChangedFile {
	var changed []model.ChangedFile
	for _, held := range files {
		if change := held.change(); change != "" {
			unheld := held.overwritten && !held.hold.KeptWriterOut()
			changed = append(changed, model.ChangedFile{Path: held.file.Path(), Change: change, Unheld: unheld})
		}
	}
	return changed
}

// change returns "" for a file that is still where it was.
func (f *heldFile) change() model.FileChange {
	switch {
	case f.overwritten:
		return model.FileOverwritten
	case f.atPath && procs.LeadsTo(f.file.DiskPath(), f.file.OSFile()):
		return ""
	case f.atPath:
		if _, err := os.Stat(f.file.DiskPath()); err != nil {
			return model.FileDeleted
		}
		return model.FileReplaced
	case kernelName(f.file.OSFile()) != f.kernelName: // its path is one inside a container
		return model.FileReplaced
	}
	return ""
}

// kernelName returns what /proc calls an open file. That changes when the file is renamed or unlinked.
func kernelName(file *os.File) string {
	name, _ := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", file.Fd())) // without /proc, no change shows
	return name
}
