package backend

import (
	"errors"
	"fmt"

	"github.com/uprobe/uprobe/internal/attach/steps"
	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/model"
)

// PerCPU opens the events with perf_event_open on each CPU. It stands in for an instance in a run with stacks, a cgroup
// or a counter, as only perf has those. Here too, every process that maps a probed file takes the traps,
// and none is lost at an exec.
type PerCPU struct {
	stream Stream
}

// attachPerCPU fails with [perfevent.ErrUnavailable] where an instance may still work.
func attachPerCPU(r Request) (Backend, error) {
	options, err := perfOptions(r)
	if err != nil {
		return nil, err
	}
	options.PerCPU, options.Cgroup, options.Processes = true, r.Cgroup, procs.Scope{}
	stream := Stream{LocalIDs: true, HasPids: true, HasStrangers: !r.Processes.IsEverything()}
	switch {
	case stream.HasStrangers:
		stream.Family, err = procs.WatchLineage(r.Processes)
	case r.Layout.Table.Calls: // an exec ends them
		stream.Family, err = procs.WatchFamily(r.Processes)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", perfevent.ErrUnavailable, err)
	}
	ability := "run a BPF program at a hit"
	switch {
	case r.Cgroup != nil:
		ability = "keep to the hits of a cgroup"
	case r.Sampling.StackBytes > 0:
		ability = "copy the stack at a hit"
	case r.Sampling.Cgroups:
		ability = "note the cgroup at a hit"
	}
	r.Journal.Narrate("Open the events with perf_event_open on each CPU, as only perf can " + ability + ".")
	if stream.HasStrangers {
		r.Journal.Narrate(fmt.Sprintf("Keep only the hits of %s.", describe(r.Processes)))
	}
	err = steps.WhileMapped(r.Layout.Files()...)(func() (err error) {
		stream.Reader, err = openPerf(options)
		return err
	})
	if err != nil {
		return nil, errors.Join(err, stream.close())
	}
	return &PerCPU{stream: stream}, nil
}

// Stream implements [Backend].
func (p *PerCPU) Stream() Stream { return p.stream }

// Start has nothing to do, as perf records from the moment that it is attached.
func (p *PerCPU) Start() error { return nil }

// Recover can only report that a fork may have gone unseen, and so a child been taken for a stranger.
func (p *PerCPU) Recover(procs.Happening) model.ProcessEventKind {
	if p.stream.HasStrangers {
		return model.Untracked
	}
	return ""
}

// DescendantsRemain implements [Backend].
func (p *PerCPU) DescendantsRemain() bool { return p.stream.Family.Alive() }

// Close implements [Backend].
func (p *PerCPU) Close() error { return p.stream.close() }
