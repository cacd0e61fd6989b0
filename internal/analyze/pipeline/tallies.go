package pipeline

import "github.com/uprobe/uprobe/internal/model"

// tallies is the way to the output for hits that the kernel or an [adder] has added up. They need no decoding or pairing.
type tallies struct {
	table  *model.Table
	output Tallier
	// hits counts them all, and approximate those that are not known to equal calls.
	hits, approximate uint64
}

func (p *Pipeline) tally(tally model.Tally, time uint64) error {
	t := &p.tallies
	t.hits += tally.Hits
	if t.table.Funcs[t.table.Probes[tally.Probe].Func].Approximate {
		t.approximate += tally.Hits
	}
	p.stages.limiter.shown += tally.Hits
	p.stages.now = max(p.stages.now, time)
	return t.output.Tally(tally, time)
}
