package place

import (
	"slices"

	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/target"
)

// fileUsers knows the processes that can hit a probe. A breakpoint is in the file, so they are not only the traced ones.
type fileUsers struct {
	host  host.Facts
	scope model.Scope
	// The maps remember the answers for each file.
	running     map[*target.File][]int
	shadowed    map[*target.File]bool
	programs    map[*target.File]*stackUse
	fipsModules map[*target.File]fipsModule
	trampolines map[*target.File]bool
}

func newFileUsers(opts Options) *fileUsers {
	return &fileUsers{
		host: opts.Host, scope: opts.Scope,
		running: map[*target.File][]int{}, shadowed: map[*target.File]bool{},
		programs: map[*target.File]*stackUse{}, fipsModules: map[*target.File]fipsModule{},
		trampolines: map[*target.File]bool{},
	}
}

// processes returns the processes that the scope names, and every other that has the file's code mapped.
func (u *fileUsers) processes(file *target.File) []int {
	pids, ok := u.running[file]
	if ok {
		return pids
	}
	pids = u.host.Runners(file.OSFile())
	for _, pid := range u.scope.Pids {
		if !slices.Contains(pids, pid) {
			pids = append(pids, pid)
		}
	}
	u.running[file] = pids
	return pids
}

// mayHaveShadowStacks reports whether the file's code may run with a shadow stack.
func (u *fileUsers) mayHaveShadowStacks(file *target.File) bool {
	possible, ok := u.shadowed[file]
	if ok {
		return possible
	}
	if u.host.HasShadowStacks() {
		// A program can also turn one on for itself, whatever its files say.
		possible = file.SupportsShadowStack() || slices.ContainsFunc(u.processes(file), u.host.UsesShadowStack)
	}
	u.shadowed[file] = possible
	return possible
}
