package target

import (
	"slices"

	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/model"
)

// Members returns the processes that are in a scope now, those that it names first.
// It returns none for a command, or for the scope of every process.
func Members(scope model.Scope, machine host.Facts) []int {
	switch {
	case scope.Cgroup != "":
		return machine.InCgroup(scope.Cgroup)
	case scope.Comm != "" && !scope.HasProcesses():
		return machine.WithThreadNamed(scope.HasComm)
	}
	members := slices.Clone(scope.Pids)
	if scope.NoChildren {
		return members
	}
	for _, pid := range scope.Pids {
		for _, descendant := range machine.Descendants(pid) {
			if !slices.Contains(members, descendant) {
				members = append(members, descendant)
			}
		}
	}
	return members
}
