package model

import "slices"

// End describes a finished run. Its times are 0 when unknown.
type End struct {
	Start uint64
	Time  uint64
	// Unseen is the number of hits that the kernel counted but neither delivered nor reported lost.
	Unseen uint64
	// Changed lists the probed files that were replaced, deleted or overwritten.
	Changed []ChangedFile
}

// Stats counts what became of a run's records on their way to hits.
type Stats struct {
	// Records counts the hits of traced sites. It leaves out the probes that only help to follow calls.
	Records uint64
	// Filtered counts the hits that failed a filter here; the kernel's filter leaves no trace.
	// Undecided are those among them whose values were not read far enough to tell.
	Filtered, Undecided uint64
	// Cgroupless are those of the Filtered that a run kept to a cgroup left out, as theirs is not known.
	Cgroupless uint64
	// Lost adds up the gaps of known size, and UnsizedGaps counts the others.
	Lost, UnsizedGaps uint64
	// Escapes and Untracked count the unsized gaps that a [ProcessEvent] of that kind made, and no full buffer.
	Escapes, Untracked uint64
	// Unreadable counts records that are cut short or fit no probe.
	Unreadable uint64
	// Stackless counts the hits whose stack was asked for and never came.
	Stackless uint64
	// ShortCopies counts the stacks that were cut because too little of them was copied.
	ShortCopies uint64
}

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
	Path   string
	Change FileChange
	// Unheld says that the writer of an overwritten file was not kept waiting until the probes were out.
	Unheld bool
}

// Warning says what the change means for the results.
func (f ChangedFile) Warning() string {
	if f.Unheld {
		return f.Path + " was overwritten by a writer that could not be made to wait, so tracing stopped early; " +
			"restart any process that has started from it since, as the probes may have corrupted its code"
	}
	if f.Change == FileOverwritten {
		return f.Path + " was opened for writing, so tracing stopped early, before its probes could corrupt new code"
	}
	return f.Path + " was " + string(f.Change) + " during the run; the probes stayed on the old file, and saw no process that ran a new one"
}

// CutShort reports whether the run ended early because a writer came for a probed file.
func (e End) CutShort() bool {
	return slices.ContainsFunc(e.Changed, func(f ChangedFile) bool { return f.Change == FileOverwritten })
}
