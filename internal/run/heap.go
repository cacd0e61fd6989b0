package run

import (
	"fmt"
	"os"
	"slices"

	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/allocator"
	"github.com/uprobe/uprobe/internal/probe/target"
)

// resolveHeapScope is [ResolveScope] for a run on a heap. It turns a cgroup into the processes that are in it now,
// as one that left the cgroup would free its blocks unseen.
func resolveHeapScope(typed model.Scope, facts host.Facts) (model.Scope, error) {
	scope, err := ResolveScope(typed, facts)
	if err != nil || scope.Cgroup == "" {
		return scope, err
	}
	isUs := func(pid int) bool { return pid == os.Getpid() }
	scope.Pids = slices.DeleteFunc(facts.InCgroup(scope.Cgroup), isUs)
	if len(scope.Pids) == 0 {
		return scope, fmt.Errorf("no process runs in the cgroup %s, so there is no allocator to follow", scope.Cgroup)
	}
	scope.Cgroup = ""
	return scope, nil
}

// placeAllocators is [Place] for a run on a heap.
func placeAllocators(spec Spec, facts host.Facts) (Placed, Notes, error) {
	for _, pid := range spec.Scope.Pids {
		if err := facts.CheckProcess(pid); err != nil {
			return Placed{}, Notes{}, err
		}
	}
	loaded, err := target.Loaded(spec.Operands, spec.TargetOptions(facts))
	if err != nil {
		return Placed{}, Notes{}, err
	}
	options := spec.PlaceOptions(facts)
	options.Linker = loaded.Linker(spec.TargetOptions(facts))
	placement, err := allocator.Place(loaded.Files(), options)
	if err != nil {
		loaded.Close()
		return Placed{}, Notes{}, err
	}
	return Placed{Sites: loaded, Probes: placement.Probes}, Notes{Placed: placement.Notes}, nil
}
