package model

import "slices"

// FileChange is what became of a probed file during a run.
type FileChange string

const (
	// FileReplaced says that another file took its name. The probes stayed on the old one.
	FileReplaced FileChange = "replaced"
	// FileDeleted says that its name led to no file by the end.
	FileDeleted FileChange = "deleted"
	// FileOverwritten says that it was opened for writing, which ended the run.
	FileOverwritten FileChange = "overwritten"
)

// ChangedFile is a probed file that did not last the run.
type ChangedFile struct {
	Path   string     `json:"path"`
	Change FileChange `json:"change"`
}

// Warning says what the change means for the results.
func (f ChangedFile) Warning() string {
	if f.Change == FileOverwritten {
		return f.Path + " was opened for writing, so tracing stopped early, before its probes could corrupt new code"
	}
	return f.Path + " was " + string(f.Change) + " during the run; the probes stayed on the old file, and saw no process that ran a new one"
}

// CutShort reports whether the run ended early because a writer came for a probed file.
func (e End) CutShort() bool {
	return slices.ContainsFunc(e.Changed, func(f ChangedFile) bool { return f.Change == FileOverwritten })
}
