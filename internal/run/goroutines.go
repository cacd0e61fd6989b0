package run

import (
	"cmp"
	"slices"

	"github.com/uprobe/uprobe/internal/analyze/stacks"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/place"
)

// withGoScheduler adds the probes that follow goroutines, if states are needed and there is Go code among the sites.
func (p *Plan) withGoScheduler(probes []place.Probe) ([]place.Probe, error) {
	if !p.spec.Needs.States || p.spec.KernelText {
		return probes, nil
	}
	added, err := place.GoScheduler(probes, p.spec.PlaceOptions(p.facts))
	if len(added) > 0 && p.spec.NoSystemWide && p.spec.Scope.HasProcesses() && p.spec.Scope.Route != model.RouteInstance {
		p.spec.Scope.Route = model.RoutePerf // or else stacks might be copied by events on each CPU
	}
	return slices.Concat(probes, added), err
}

// sampling returns what perf is to copy at the hits that need a stack, as some in Go's scheduler do.
func (p *Plan) sampling() model.Sampling {
	sampling := p.spec.sampling()
	if sampling.StackBytes == 0 && p.layout.Table.FollowsGoroutines() {
		sampling = stacks.Sampling(cmp.Or(p.spec.StackKB, stateStackKB) << 10)
		sampling.Cgroups = p.spec.Needs.Cgroups
	}
	return sampling
}
