package calls

import (
	"slices"

	"github.com/uprobe/uprobe/internal/model"
)

// A processFilter remembers, in constant space, the processes that have had hits.
// Most execs on a host are of others, and it spares those a look at every open call.
type processFilter [1 << 15]bool

func (f *processFilter) add(pid int)          { f[uint(pid)%uint(len(f))] = true }
func (f *processFilter) mayHave(pid int) bool { return f[uint(pid)%uint(len(f))] }

// Exec ends the open calls of a process that has begun a new program.
// The thread that execs takes the main thread's id, and the kernel ends the others.
func (p *Pairer) Exec(exec model.ProcessEvent) error {
	if p.threads[threadKey{task: int64(exec.RawTid)}] == nil && !p.processes.mayHave(exec.Pid) {
		return nil
	}
	goesOn := func(c openCall) bool {
		inMainThread := exec.RawTid != 0 && c.Entry.RawTid == exec.RawTid
		inProcess := exec.Pid != 0 && c.Entry.Pid == exec.Pid
		return !inMainThread && !inProcess
	}
	return p.endEach(slices.DeleteFunc(p.openCalls(), goesOn), Execed)
}
