package pipeline

import (
	"slices"

	"github.com/uprobe/uprobe/internal/model"
)

// An adder makes tallies of records, where the output wants only totals and the kernel has not added them up.
// It looks at nothing in a record but which probe wrote it.
type adder struct {
	// takes marks the probes whose records need no more than that.
	takes []bool
	// hits has each probe's since they were last passed on, and waiting lists the probes that have any.
	hits    []uint64
	waiting []int
}

// newAdder returns nil if the run's hits must be seen one by one.
func newAdder(table *model.Table, needs model.Needs, limit uint64) *adder {
	wantsTotals := needs.TotalsOnly && needs.Interval == 0 && limit == 0
	selects := table.DropsCalls() || table.Confined() || table.Cgroup != ""
	captures := slices.ContainsFunc(table.Probes, func(p model.Probe) bool { return p.Capture != 0 })
	if !wantsTotals || selects || captures || table.Calls || table.Stacks || table.Parsed {
		return nil
	}
	a := &adder{takes: table.Countable(), hits: make([]uint64, len(table.Probes))}
	for i := range table.Probes {
		if probe := &table.Probes[i]; probe.Filter != nil || probe.Then != nil || probe.Span != nil {
			a.takes[i] = false
		}
	}
	return a
}

// add reports whether it has counted the hit. The probe is -1 for a record that is no probe's.
func (a *adder) add(probe int) bool {
	if probe < 0 || !a.takes[probe] {
		return false
	}
	if a.hits[probe] == 0 {
		a.waiting = append(a.waiting, probe)
	}
	a.hits[probe]++
	return true
}

// passAdded gives the output what has been added up since the last call.
func (p *Pipeline) passAdded() error {
	a := p.adder
	if a == nil {
		return nil
	}
	waiting := a.waiting
	a.waiting = a.waiting[:0]
	for _, probe := range waiting {
		tally := model.Tally{Probe: probe, Hits: a.hits[probe]}
		a.hits[probe] = 0
		if err := p.tally(tally, p.stages.now); err != nil {
			return err
		}
	}
	return nil
}
