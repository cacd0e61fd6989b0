package session

import (
	"os"
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/linux/cgroups"
	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/internal/source/ring"
)

// names is the model.Names of a live run.
type names struct {
	reader *ring.Reader
	probes []place.Probe
	// described is [Config.Described].
	described []*target.File
	// tracker is nil when nothing needs it.
	tracker *procs.Tracker
	cgroups cgroups.Finder
	// localIDs says that records carry the ids of our own PID namespace.
	// If they do not, only the command's is known.
	localIDs                  bool
	commandPid, commandRawTid int
}

// watchNames starts to follow threads and mappings, if the records alone cannot answer what will be asked.
func (s *Session) watchNames() error {
	stream, needs := s.stream, s.config.Needs
	s.names = names{reader: stream.Reader, probes: s.layout.Probes, described: s.config.Described, localIDs: stream.LocalIDs}
	if s.command != nil && stream.CommandRawTid != 0 {
		s.names.commandPid, s.names.commandRawTid = s.command.Pid(), stream.CommandRawTid
	}
	if needs.Pids && !stream.LocalIDs {
		s.notef("This is a PID namespace, so thread ids are shown as the host has them, and most process ids are unknown.")
	}

	// Goroutines of different processes can have the same address.
	hasGoroutines := slices.ContainsFunc(s.layout.Probes, func(p place.Probe) bool { return p.Goroutine })
	needsPids := needs.Pids || hasGoroutines || stream.HasChildren
	tracksPids := needsPids && !stream.HasPids && stream.LocalIDs
	tracksSymbols := s.namesGlobals() || needs.Callers || needs.Stacks || needs.States
	if !tracksPids && !tracksSymbols {
		return nil
	}
	processes := s.processes()
	tracker, err := procs.Watch(procs.Options{
		Pids: processes.Pids, OnExec: processes.OnExec, Everywhere: stream.HasStrangers,
		User: s.commandUser(), Maps: tracksSymbols, DebugDirs: s.config.DebugDirs,
	})
	if err != nil {
		return err
	}
	s.names.tracker = tracker
	if why := tracker.Degraded(); why != nil && (needs.Callers || needs.Stacks) {
		s.notef("Callers in processes that end quickly may show as addresses (%w).", why)
	}
	return nil
}

// commandUser returns the id of the user who runs the command, or else our own.
func (s *Session) commandUser() int {
	if user := s.config.User; user != nil {
		return user.UID
	}
	return os.Geteuid()
}

func (n *names) Task(rawTid int) (pid, tid int) {
	if rawTid&ring.ForeignTid != 0 {
		return 0, rawTid &^ ring.ForeignTid
	}
	if rawTid == n.commandRawTid && n.commandPid != 0 {
		return n.commandPid, n.commandPid
	}
	pid, known := n.reader.Process(rawTid)
	if !known && n.localIDs && n.tracker != nil {
		pid, _ = n.tracker.Process(rawTid)
	}
	return pid, rawTid
}

func (n *names) Symbol(rawTid int, time, address uint64) string {
	tid, ok := n.trackedID(rawTid)
	if !ok {
		return ""
	}
	return n.tracker.Symbol(tid, time, address)
}

// CodeOf is for unwinding stacks.
func (n *names) CodeOf(rawTid int, time uint64) procs.Code {
	tid, ok := n.trackedID(rawTid)
	if !ok {
		return procs.Code{}
	}
	return n.tracker.CodeOf(tid, time)
}

// SiteKind is for naming the first frame of a stack.
func (n *names) SiteKind(probe int) target.Kind { return n.probes[probe].Site.Kind }

// DebugInfoOf returns the DWARF of a file that planning may have read already, or nil for any other file.
func (n *names) DebugInfoOf(file *elfsym.File) *debuginfo.Data {
	planned := slices.Clone(n.described)
	for i := range n.probes {
		planned = append(planned, n.probes[i].Site.File)
	}
	for _, known := range planned {
		if procs.VersionOf(known.Info()) == procs.VersionOf(file.Info()) && known.Start() == file.Start() {
			data, _ := known.DebugInfo() // without it, symbols still name the frames
			return data
		}
	}
	return nil
}

// LocalTid returns a thread's id in our own PID namespace, or 0 if that is unknown. It is for use from the run's sink.
func (s *Session) LocalTid(rawTid int) int { return s.names.localTid(rawTid) }

func (n *names) localTid(rawTid int) int {
	pid, tid := n.Task(rawTid)
	if pid != 0 || n.localIDs && tid == rawTid {
		return tid
	}
	return 0
}

// trackedID returns the id by which the tracker knows a thread, if it can.
func (n *names) trackedID(rawTid int) (tid int, ok bool) {
	tid = n.localTid(rawTid)
	return tid, n.tracker != nil && tid != 0
}

// rawTid returns the id that records carry for a process's main thread, or 0 if it is unknown.
func (n *names) rawTid(pid int) int {
	switch {
	case n.localIDs:
		return pid
	case pid == n.commandPid:
		return n.commandRawTid
	}
	return 0
}

// update takes in what has happened to the processes since the last call.
func (n *names) update() {
	if n.tracker != nil {
		n.tracker.Update()
	}
}

func (n *names) close() {
	if n.tracker != nil {
		n.tracker.Close()
	}
}
