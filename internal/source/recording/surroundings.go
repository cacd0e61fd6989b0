package recording

import (
	"encoding/binary"

	"github.com/uprobe/uprobe/internal/model"
)

// Cgroup implements [model.Surroundings].
func (n *names) Cgroup(rawTid int, _, _ uint64) string { return n.cgroups[rawTid] }

// Global implements [model.Surroundings]. Globals are stored as symbols are.
func (n *names) Global(rawTid int, time, address uint64) string {
	return n.Symbol(rawTid, time, address)
}

func (n *names) setCgroup(rawTid int, path string) {
	n.cgroups[rawTid] = path
	n.bytes += nameOverhead + len(path)
}

func (s *nameStorer) Cgroup(rawTid int, time, id uint64) string {
	w := (*Writer)(s)
	live, known := w.live.(model.Surroundings)
	if !known {
		return ""
	}
	path := live.Cgroup(rawTid, time, id)
	path = path[:min(len(path), maxSymbolSize)]
	if path != w.stored.cgroups[rawTid] {
		w.stored.setCgroup(rawTid, path)
		w.begin(entryCgroup)
		w.addInts(rawTid)
		w.chunk = append(binary.AppendUvarint(w.chunk, uint64(len(path))), path...)
	}
	return path
}

func (s *nameStorer) Global(rawTid int, time, address uint64) string {
	live, known := s.live.(model.Surroundings)
	if !known {
		return ""
	}
	return (*Writer)(s).storeSymbol(place{rawTid, address}, live.Global(rawTid, time, address))
}
