package place

import (
	"errors"

	"github.com/uprobe/uprobe/internal/binary/flow"
	"github.com/uprobe/uprobe/internal/model/diag"
)

// insideFunction places the probe of a site that is not a function's entry. A line, an inlined copy or a USDT probe
// whose own instruction is unsafe moves to an equivalent one. An offset that was typed never moves.
func (w siteWork) insideFunction(probe Probe) (Probe, error) {
	probe.Guard = w.site.Guard
	if !w.site.Literal && probe.Guard == nil {
		point, err := w.program.CheckOrMove(w.site.Address, w.needs(&probe, false))
		if err == nil {
			probe.Point = point
			return probe, w.rebase(&probe, int64(point.Address-w.site.Address))
		}
	}
	var err error
	probe.Point, err = w.fixedPoint()
	return probe, err
}

// fixedPoint accepts the site's own instruction, or says why not.
func (w siteWork) fixedPoint() (flow.Point, error) {
	err := w.program.Check(w.site.Address)
	if w.opts.Unchecked && errors.Is(err, flow.ErrUncheckable) {
		w.placer.tell(diag.Warningf("offset %s is unchecked. "+
			"If it is not the start of an instruction, every process that reaches it may crash.", w.site.Offset))
		err = nil
	}
	return flow.Point{Address: w.site.Address}, withUncheckedHint(err)
}

const uncheckedHint = "if you are sure of the place, pass --unchecked"

// withUncheckedHint names the flag that overrides the error, if there is one and it is not named yet.
func withUncheckedHint(err error) error {
	if errors.Is(err, flow.ErrUncheckable) && diag.HintOf(err) != uncheckedHint {
		return &diag.Error{Cause: err, Hint: uncheckedHint}
	}
	return err
}
