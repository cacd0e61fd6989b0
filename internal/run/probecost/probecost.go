// Package probecost measures how much of a timed call is the probes' own doing.
package probecost

import (
	"context"
	"errors"
	"slices"
	"strconv"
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

const (
	sampleCalls = 300
	// sampleBufferKB holds all their records.
	sampleBufferKB = 256
)

// Measure times an empty function of the built-in program under the kind of probes that most of these are.
// It returns 0 if they time no calls.
func Measure(ctx context.Context, tfs *tracefs.FS, like []place.Probe) (cost time.Duration, err error) {
	if !slices.ContainsFunc(like, func(p place.Probe) bool { return startsTimedCall(&p) }) {
		return 0, nil
	}
	program, err := sample.New()
	if err != nil {
		return 0, err
	}
	defer program.Close()
	function, probes, err := imitate(program, like)
	if err != nil {
		return 0, err
	}
	var timer timer
	command := program.Command(function, strconv.Itoa(sampleCalls))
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
	if len(measured) != sampleCalls {
		return 0, errors.New("the built-in program did not run to its end")
	}
	slices.Sort(measured)
	return measured[sampleCalls/2], nil
}

func startsTimedCall(p *place.Probe) bool {
	return !p.Site.Hidden && (p.Role == model.RoleEntry || p.IsSpanEnd() && !p.Site.EndsSpan)
}

// imitate places probes in the program that cost what most of the given ones do.
func imitate(program *sample.Program, like []place.Probe) (function string, probes []place.Probe, err error) {
	var entries, emulated, kernelReturns int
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
	function = sample.Stepped
	if 2*emulated > entries {
		function = sample.Greet
	}
	site, err := program.Site(function)
	if err != nil {
		return "", nil, err
	}
	probes, err = place.NewPlacer(place.Options{Follow: true, Method: place.Exits, Decoded: true}).Site(site)
	if err == nil && 2*kernelReturns > entries {
		// The rule against these in Go does not apply: nothing walks this stack.
		exit := &probes[1]
		exit.KernelReturn, exit.Address, exit.Offset, exit.StackShift = true, site.Address, site.Offset, -exit.Arch.ReturnPop
	}
	return function, probes, err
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
