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
	"github.com/uprobe/uprobe/internal/attach/session"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/internal/run/sample"
	"github.com/uprobe/uprobe/tracefs"
)

const sampleCalls = 300

// Measure times an empty function of the built-in program under the kind of probes that most of these are.
func Measure(ctx context.Context, tfs *tracefs.FS, like []place.Probe) (cost time.Duration, err error) {
	program, err := sample.New()
	if err != nil {
		return 0, err
	}
	defer program.Close()
	function, probes, err := imitate(program, like)
	if err != nil {
		return 0, err
	}
	s, err := session.Start(ctx, session.Config{
		FS: tfs, Probes: probes, Command: program.Command(function, strconv.Itoa(sampleCalls)),
		Route: session.RouteInstance, BufferKB: 256, Notify: func(string) {},
	})
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	var timer timer
	sink, err := pipeline.New(s.Table(), s.Names(), &timer, 0)
	if err != nil {
		return 0, err
	}
	if err := s.Run(ctx, sink); err != nil {
		return 0, err
	}
	measured := timer.durations
	if len(measured) != sampleCalls {
		return 0, errors.New("the built-in program did not run to its end")
	}
	slices.Sort(measured)
	return measured[sampleCalls/2], nil
}

func imitate(program *sample.Program, like []place.Probe) (function string, probes []place.Probe, err error) {
	var entries, emulated, kernelReturns int
	for i := range like {
		switch p := &like[i]; {
		case p.KernelReturn:
			kernelReturns++
		case p.Role == model.RoleEntry:
			if entries++; p.Emulated {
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
