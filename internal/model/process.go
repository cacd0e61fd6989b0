package model

// A ProcessEventKind says what a [ProcessEvent] is. Recordings store these words.
type ProcessEventKind string

const (
	// Exec means that a process began a new program, so none of its open calls can return.
	Exec ProcessEventKind = "exec"
	// Escape means that the kernel took the probes off a traced process, which ran on unseen.
	Escape ProcessEventKind = "escaped"
	// Untracked means that the run could not tell what became of its processes, so hits may be missing.
	Untracked ProcessEventKind = "untracked"
)

// A ProcessEvent is news of a process that no probe's record carries.
type ProcessEvent struct {
	Kind ProcessEventKind `json:"kind"`
	Time uint64           `json:"time"`
	// Pid is the process in our PID namespace, and RawTid the common_pid of its main thread. Both are 0 if unknown.
	Pid    int `json:"pid,omitempty"`
	RawTid int `json:"raw_tid,omitempty"`
}

// Process passes an event on, after any hits before it that wait for their stacks.
func (d *Decoder) Process(event ProcessEvent) error {
	if err := d.Idle(event.Time); err != nil {
		return err
	}
	if d.waiting.count == 0 {
		return d.passProcess(event)
	}
	const noThread = -1
	next := d.waiting.at(d.waiting.count)
	*next = waitingRecord{thread: noThread, ready: true, process: &event}
	next.Time = event.Time
	d.waiting.count++
	return nil
}

func (d *Decoder) passProcess(event ProcessEvent) error {
	switch event.Kind {
	case Exec:
		return d.handler.Exec(event)
	case Escape:
		d.stats.Escapes++
	case Untracked:
		d.stats.Untracked++
	default: // from a later uprobe
		return nil
	}
	d.stats.UnsizedGaps++
	return d.handler.Lost(Loss{Time: event.Time, CPU: -1, Count: -1, Cause: event.Kind, Pid: event.Pid})
}
