package run

import (
	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/target"
)

// addCallees adds the sites that [Spec.Callees] asks for.
func addCallees(sites *target.Set, spec Spec, facts host.Facts) error {
	if spec.Callees == 0 {
		return nil
	}
	if spec.Values.FiltersResults() || spec.Values.FiltersDurations() {
		return &target.SyntaxError{Message: "--callees cannot go with a filter on results or durations, " +
			"as callees are shown before their caller's are known; --min works"}
	}
	// Nobody named the libraries, so they get probes only where other processes can be spared the traps.
	var linker *target.Linker
	scope := spec.Scope
	if scope.HasProcesses() && scope.Route != model.RouteInstance && !spec.KernelText && facts.PerfUsable() == nil {
		linker = sites.Linker(spec.TargetOptions(facts))
	}
	return sites.AddCallees(spec.Callees, linker)
}
