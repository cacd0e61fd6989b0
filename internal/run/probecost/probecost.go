// Package probecost measures how much of a timed call is the probes' own doing.
package probecost

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/internal/run"
	"github.com/uprobe/uprobe/internal/run/sample"
	"github.com/uprobe/uprobe/tracefs"
)

// sampleBufferKB holds the records of all the loop's calls.
const sampleBufferKB = 256

// Measure times an empty function of the built-in program under the kind of probes that most of these are.
// It returns 0 if they time no calls.
func Measure(ctx context.Context, tfs *tracefs.FS, like []place.Probe) (cost time.Duration, err error) {
	entries, emulated, kernelReturns := countKinds(like)
	if entries == 0 {
		return 0, nil
	}
	program, err := sample.NewLoop(2*emulated > entries)
	if err != nil {
		return 0, err
	}
	defer program.Close()
	probes, err := placeProbes(program, 2*kernelReturns > entries)
	if err != nil {
		return 0, err
	}
	var timer timer
	command := []string{program.Path()}
	// Under sudo a command would run as the caller, who may not open the program.
	scope := model.Scope{Command: command, KeepUser: true, Route: model.RouteInstance}
	spec := run.Spec{Scope: scope, Needs: timer.Needs(), BufferKB: sampleBufferKB}
	plan, err := run.PrepareProbes(spec, probes, host.This())
	if err != nil {
		return 0, err
	}
	started, err := run.Start(ctx, plan, run.Options{FS: tfs})
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, started.Close()) }()
	if err := started.Connect(&timer); err != nil {
		return 0, err
	}
	if err := started.Stream(ctx); err != nil {
		return 0, err
	}
	measured := timer.durations
	if len(measured) != sample.LoopCalls {
		return 0, errors.New("the built-in program did not run to its end")
	}
	slices.Sort(measured)
	return measured[sample.LoopCalls/2], nil
}

func startsTimedCall(p *place.Probe) bool {
	return !p.Site.Hidden && (p.Role == model.RoleEntry || p.IsSpanEnd() && !p.Site.EndsSpan)
}

// countKinds counts the probes that start a timed call, those of them that are emulated, and the kernel's return probes.
func countKinds(like []place.Probe) (entries, emulated, kernelReturns int) {
	for i := range like {
		switch p := &like[i]; {
		case p.Site.Hidden:
		case p.KernelReturn:
			kernelReturns++
		case startsTimedCall(p):
			entries++
			if p.Emulated {
				emulated++
			}
		}
	}
	return entries, emulated, kernelReturns
}

func placeProbes(program *sample.Program, kernelReturn bool) ([]place.Probe, error) {
	site, err := program.Site(sample.Work)
	if err != nil {
		return nil, err
	}
	method := place.Exits
	if kernelReturn {
		method = place.Kernel
	}
	return place.NewPlacer(place.Options{Follow: true, Method: method, Decoded: true}).Site(site)
}

// timer is the output that keeps how long each call took.
type timer struct {
	pipeline.Discard
	durations []time.Duration
}

func (*timer) Needs() model.Needs { return model.Needs{Calls: true} }

func (t *timer) Call(c *calls.Call) error {
	if c.Exit != nil {
		t.durations = append(t.durations, c.Duration)
	}
	return nil
}
