package recording

import "encoding/binary"

type task struct{ pid, tid int }

type place struct {
	rawTid  int
	address uint64
}

// names is what a recording has said so far about tasks and addresses.
type names struct {
	tasks   map[int]task
	symbols map[place]string
	cgroups map[int]string
	bytes   int
}

func newNames() *names {
	return &names{tasks: map[int]task{}, symbols: map[place]string{}, cgroups: map[int]string{}}
}

// Task implements [model.Names].
func (n *names) Task(rawTid int) (pid, tid int) {
	if t, ok := n.tasks[rawTid]; ok {
		return t.pid, t.tid
	}
	return 0, rawTid
}

// Symbol implements [model.Names].
func (n *names) Symbol(rawTid int, _, address uint64) string {
	return n.symbols[place{rawTid, address}]
}

func (n *names) setTask(rawTid int, t task) {
	n.tasks[rawTid] = t
	n.bytes += nameOverhead
}

func (n *names) setSymbol(at place, name string) {
	n.symbols[at] = name
	n.bytes += nameOverhead + len(name)
}

func (n *names) forget() {
	clear(n.tasks)
	clear(n.symbols)
	clear(n.cgroups)
	n.bytes = 0
}

// nameStorer answers as the live names do, and stores each answer that a reader would not yet give.
type nameStorer Writer

func (s *nameStorer) Task(rawTid int) (pid, tid int) {
	w := (*Writer)(s)
	pid, tid = w.live.Task(rawTid)
	if oldPid, oldTid := w.stored.Task(rawTid); pid != oldPid || tid != oldTid {
		w.stored.setTask(rawTid, task{pid, tid})
		w.begin(entryTask)
		w.addInts(rawTid, pid, tid)
	}
	return pid, tid
}

func (s *nameStorer) Symbol(rawTid int, time, address uint64) string {
	return (*Writer)(s).storeSymbol(place{rawTid, address}, s.live.Symbol(rawTid, time, address))
}

// storeSymbol returns the name as a reader will have it.
func (w *Writer) storeSymbol(at place, name string) string {
	name = name[:min(len(name), maxSymbolSize)]
	if name != w.stored.symbols[at] {
		w.stored.setSymbol(at, name)
		w.begin(entrySymbol)
		w.addInts(at.rawTid)
		w.chunk = append(binary.AppendUvarint(binary.AppendUvarint(w.chunk, at.address), uint64(len(name))), name...)
	}
	return name
}
