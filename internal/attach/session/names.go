package session

import (
	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/source/ring"
)

// names is the model.Names of a live run.
type names struct {
	reader *ring.Reader
	// tracker is nil when nothing needs it.
	tracker *procs.Tracker
	// localIDs says that records carry the ids of our own PID namespace.
	// If they do not, only the command's is known.
	localIDs                  bool
	commandPid, commandHostID int
}

func (n *names) Task(rawTid int) (pid, tid int) {
	if rawTid == n.commandHostID && n.commandPid != 0 {
		return n.commandPid, n.commandPid
	}
	pid, known := n.reader.Process(rawTid)
	if !known && n.localIDs && n.tracker != nil {
		pid, _ = n.tracker.Process(rawTid)
	}
	return pid, rawTid
}

func (n *names) Symbol(rawTid int, time, address uint64) string {
	pid, tid := n.Task(rawTid)
	if n.tracker == nil || pid == 0 && !n.localIDs {
		return ""
	}
	return n.tracker.Symbol(tid, time, address)
}

// rawTid returns the id that records carry for a process's main thread, or 0 if it is unknown.
func (n *names) rawTid(pid int) int {
	switch {
	case n.localIDs:
		return pid
	case pid == n.commandPid:
		return n.commandHostID
	}
	return 0
}
