package stacks

import (
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/target"
)

// Threads makes the stacks of threads that were sampled wherever they were, and not at a probe.
type Threads struct {
	sampler *sampler
	// hit stands for each sample. Its probe is in a function without a name.
	hit model.Hit
}

// anywhere has the sampler keep every frame, as it does for a probe at an offset.
type anywhere struct{ Live }

func (anywhere) SiteKind(int) target.Kind { return target.Inside }

// NewThreads returns a maker for the samples of a live run.
func NewThreads(live Live) *Threads {
	table := &model.Table{Funcs: []model.Func{{}}, Probes: []model.Probe{{Role: model.RoleHit}}}
	return &Threads{sampler: newSampler(table, anywhere{live}), hit: model.Hit{Probe: &table.Probes[0]}}
}

// Of returns nil for a program whose stacks cannot be unwound.
func (t *Threads) Of(tid int, time uint64, sample *model.Sample) *model.Stack {
	t.hit.RawTid, t.hit.Time = tid, time
	return t.sampler.stackOf(&t.hit, sample)
}

// Close releases the files that names were read from.
func (t *Threads) Close() { t.sampler.process.close() }
