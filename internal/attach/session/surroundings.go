package session

import (
	"slices"

	"github.com/uprobe/uprobe/internal/linux/cgroups"
	"github.com/uprobe/uprobe/internal/model"
)

// namesGlobals reports whether the output will ask what an address is.
func (s *Session) namesGlobals() bool {
	hasAddresses := func(probe model.Probe) bool { return len(probe.AddressValues()) > 0 }
	return s.config.Needs.Globals && slices.ContainsFunc(s.layout.Table.Probes, hasAddresses)
}

// Cgroup implements [model.Surroundings]. Only perf says where a thread was at the hit itself.
func (n *names) Cgroup(rawTid int, time, id uint64) string {
	if id != 0 {
		if path := n.cgroups.OfID(id); path != "" {
			return path
		}
		return cgroups.Unnamed(id)
	}
	tid := n.localTid(rawTid)
	if tid == 0 {
		return ""
	}
	if path := n.cgroups.OfThread(tid, time); path != "" {
		return path + model.ApproximateCgroup
	}
	return ""
}

// Global implements [model.Surroundings].
func (n *names) Global(rawTid int, time, address uint64) string {
	code := n.CodeOf(rawTid, time)
	return code.Global(address)
}
