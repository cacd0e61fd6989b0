package model

import "time"

// A ProcessEventKind says what a [ProcessEvent] is. Recordings store these words.
type ProcessEventKind string

const (
	// Exec means that a process began a new program, so none of its open calls can return.
	Exec ProcessEventKind = "exec"
	// Fork means that a process is new, and Exit that one of its threads has ended. Only a run on a heap has them.
	Fork ProcessEventKind = "fork"
	Exit ProcessEventKind = "exit"
	// Inside means that a thread was seen to be still in an open call, and Outside that it was seen not to be.
	Inside  ProcessEventKind = "inside"
	Outside ProcessEventKind = "outside"
	// ClockSet means that the wall clock has jumped, as when it is set or the machine wakes. It is of no process.
	ClockSet ProcessEventKind = "clock"
	// Escape means that the kernel took the probes off a traced process, which ran on unseen.
	Escape ProcessEventKind = "escaped"
	// Untracked means that the run could not tell what became of its processes, so hits may be missing.
	Untracked ProcessEventKind = "untracked"
)

// A ProcessEvent is news of a process that no probe's record carries.
type ProcessEvent struct {
	Kind ProcessEventKind
	Time uint64
	// Pid is the process in our PID namespace, and RawTid the common_pid of its main thread. Both are 0 if unknown.
	// At an [Exit], RawTid is that of the thread which ended.
	Pid    int
	RawTid int
	// At [Inside] and [Outside], RawTid and Goroutine are those of the call's entry, and Entered is its time.
	Goroutine, Entered uint64
	// At [ClockSet], WallOffset replaces that of the [Table].
	WallOffset time.Duration
}
