package place

import (
	"slices"

	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/target"
)

// audience is the processes that can hit a probe. A breakpoint is in the file, so they are not only the traced ones.
type audience struct {
	host  host.Facts
	scope model.Scope
	// The maps remember the answers for each file.
	running     map[*target.File][]int
	shadowed    map[*target.File]bool
	programs    map[*target.File]*programFacts
	fipsModules map[*target.File]fipsModule
}

func newAudience(opts Options) *audience {
	return &audience{
		host: opts.Host, scope: opts.Scope,
		running: map[*target.File][]int{}, shadowed: map[*target.File]bool{},
		programs: map[*target.File]*programFacts{}, fipsModules: map[*target.File]fipsModule{},
	}
}

// processes returns the traced process, if there is one, and every other that has the file's code mapped.
func (a *audience) processes(file *target.File) []int {
	pids, ok := a.running[file]
	if ok {
		return pids
	}
	pids = a.host.Runners(file.OSFile())
	if a.scope.Pid != 0 && !slices.Contains(pids, a.scope.Pid) {
		pids = append(pids, a.scope.Pid)
	}
	a.running[file] = pids
	return pids
}

// mayHaveShadowStacks reports whether the file's code may run with a shadow stack.
func (a *audience) mayHaveShadowStacks(file *target.File) bool {
	possible, ok := a.shadowed[file]
	if ok {
		return possible
	}
	if a.host.HasShadowStacks() {
		// A program can also turn one on for itself, whatever its files say.
		possible = file.SupportsShadowStack() || slices.ContainsFunc(a.processes(file), a.host.UsesShadowStack)
	}
	a.shadowed[file] = possible
	return possible
}
