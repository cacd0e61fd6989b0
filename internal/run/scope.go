package run

import (
	"slices"

	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/probe/pack"
	"github.com/uprobe/uprobe/internal/probe/place"
)

// ResolveScope looks up what a scope names. Threads gain their processes, and a cgroup its full name.
// [Prepare] does this itself, and doing it again changes nothing.
func ResolveScope(scope model.Scope, facts host.Facts) (model.Scope, error) {
	if scope.Cgroup != "" {
		group, err := facts.Cgroup(scope.Cgroup)
		scope.Cgroup = group.Name
		return scope, err
	}
	if len(scope.Tids) > 0 {
		scope.Pids, scope.NoChildren = nil, true
	}
	for _, tid := range scope.Tids {
		pid, err := facts.ProcessOf(tid)
		if err != nil {
			return scope, err
		}
		scope.Pids = append(scope.Pids, pid)
	}
	scope.Pids, scope.Tids = distinct(scope.Pids), distinct(scope.Tids)
	return scope, nil
}

func distinct(ids []int) (kept []int) {
	for _, id := range ids {
		if !slices.Contains(kept, id) {
			kept = append(kept, id)
		}
	}
	return kept
}

// Scope returns the plan's scope, as [ResolveScope] gave it.
func (p *Plan) Scope() model.Scope { return p.spec.Scope }

// pack lays probes out as events, which keep to the threads of the scope's name.
func (p *Plan) pack(probes []place.Probe, group string, packing pack.Options) (*pack.Layout, error) {
	layout, err := pack.Pack(probes, group, packing)
	if err != nil {
		return nil, err
	}
	// A call whose ends fell on either side of the scope could be paired with the end of another.
	hasGoroutines := slices.ContainsFunc(probes, func(probe place.Probe) bool { return probe.Goroutine })
	if len(p.spec.Scope.Tids) > 0 && hasGoroutines && layout.Table.Calls {
		return nil, diag.Failf("--tid cannot follow calls in Go, as a goroutine moves between threads").Hintf("use -p")
	}
	layout.KeepThreadsNamed(p.spec.Scope.CommGlob())
	return layout, nil
}
