package heap

import "github.com/uprobe/uprobe/internal/model"

// keptExited is how many processes may have exited before their blocks are added up and let go.
const keptExited = 1024

// A process has the blocks that it allocated itself. Those that it inherited at a fork stay its parent's,
// so they count once, and its freeing them changes nothing there.
type process struct {
	blocks map[uint64]block
	// threads are those that have used the allocator and not ended.
	threads map[int]bool
	// used says that its program has called the allocator, and execed that the program began during the run.
	used, execed bool
	mainEnded    bool
	// exitedAt is 0 while it runs.
	exitedAt uint64
}

// isSilent reports a program that was seen from its start, and may have an allocator that is not probed.
func (p *process) isSilent() bool { return p.execed && !p.used }

// resize takes the outcome of xallocx, which has failed if the block is now smaller than was asked.
func (p *process) resize(address, asked, got uint64) {
	b, known := p.blocks[address]
	if known && got >= asked {
		b.size = asked
		p.blocks[address] = b
	}
}

type processes struct {
	byPid  map[int]*process
	exited int
	// retired adds up what the processes that were let go had at their exits, and silent counts the silent ones.
	retired map[*origin]Row
	silent  uint64
}

func newProcesses() processes {
	return processes{byPid: map[int]*process{}, retired: map[*origin]Row{}}
}

func (all *processes) add(pid int) *process {
	p := &process{blocks: map[uint64]block{}, threads: map[int]bool{}}
	all.byPid[pid] = p
	return p
}

func (l *Ledger) processOf(hit *model.Hit) *process {
	all := &l.processes
	p := all.byPid[hit.Pid]
	if p == nil {
		p = all.add(hit.Pid)
	}
	if p.exitedAt != 0 { // a thread that was not known has outlived the main one
		p.exitedAt = 0
		all.exited--
	}
	p.used, p.threads[hit.RawTid] = true, true
	return p
}

// Process takes the news of a process.
func (l *Ledger) Process(event model.ProcessEvent) {
	p := l.processes.byPid[event.Pid]
	switch {
	case event.Kind == model.Exec:
		if p != nil { // the old program's memory is gone
			l.remove(event.Pid, p)
		}
		l.processes.add(event.Pid).execed = true
	case p == nil:
	case event.Kind == model.Fork: // the id has been given to another
		l.retire(event.Pid, p, event.Time)
	case event.Kind == model.Exit:
		l.threadEnded(p, event)
	}
}

func (l *Ledger) threadEnded(p *process, exit model.ProcessEvent) {
	delete(p.threads, exit.RawTid)
	p.mainEnded = p.mainEnded || exit.RawTid == exit.Pid
	if !p.mainEnded || len(p.threads) > 0 || p.exitedAt != 0 {
		return
	}
	if l.processes.exited >= keptExited {
		l.retireExited()
	}
	p.exitedAt = exit.Time
	l.processes.exited++
}

// retireExited makes room, by keeping only the sums of the processes that have exited.
func (l *Ledger) retireExited() {
	if l.processes.exited == 0 {
		return
	}
	for pid, p := range l.processes.byPid {
		if p.exitedAt != 0 {
			l.retire(pid, p, p.exitedAt)
		}
	}
}

func (l *Ledger) retire(pid int, p *process, now uint64) {
	sums := map[*origin]Row{}
	l.addUp(sums, p, now)
	for origin, sum := range sums {
		row, known := l.processes.retired[origin]
		if !known {
			l.origins.retain(origin)
		}
		row.merge(sum)
		l.processes.retired[origin] = row
	}
	l.remove(pid, p)
}

func (l *Ledger) remove(pid int, p *process) {
	all := &l.processes
	l.empty(p)
	delete(all.byPid, pid)
	if p.exitedAt != 0 {
		all.exited--
	}
	if p.isSilent() {
		all.silent++
	}
}
