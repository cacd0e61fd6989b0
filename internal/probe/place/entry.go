package place

import (
	"errors"

	"github.com/uprobe/uprobe/internal/binary/flow"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/compile"
	"github.com/uprobe/uprobe/internal/probe/fetch"
	"github.com/uprobe/uprobe/internal/probe/target"
)

// hit places a site that is not followed to its return.
func (w siteWork) hit() ([]Probe, error) {
	probe, err := w.entryProbe(model.RoleHit, false)
	if err != nil || w.site.Kind != target.Entry && !w.site.HeadsLoop {
		return []Probe{probe}, err
	}
	if w.site.HeadsLoop {
		probe.Caveat = flow.LoopCaveat
	}
	probes, err := w.withBackEdges(probe)
	if err != nil {
		// The jumps back cannot all be probed, so a loop's rounds count as hits.
		probe.Approximate = true
		return []Probe{probe}, nil
	}
	return probes, nil
}

// callEntry places the probes that see a call begin.
func (w siteWork) callEntry(role model.Role, forKernelReturn bool) ([]Probe, error) {
	entry, err := w.entryProbe(role, forKernelReturn)
	if err != nil {
		return nil, err
	}
	// A call that was unwound stays open until the next entry at its depth. If the kernel
	// dropped that entry, the open call would be given the return of the later one.
	if role == model.RoleEntry && w.opts.Decoded && entry.Values.Filter != nil && w.program.MayUnwind(w.site.Func) != "" {
		entry.Values.Kernel = nil
	}
	return w.withBackEdges(entry)
}

// entryProbe places the probe that fires when the site is reached.
// With forKernelReturn, an r: probe can go there too.
func (w siteWork) entryProbe(role model.Role, forKernelReturn bool) (Probe, error) {
	probe := Probe{Role: role, Values: &compile.Compiled{}}
	probe.Goroutine = role != model.RoleHit && w.program.HasGoroutine(w.site.Func)
	var err error
	if !w.site.Return {
		probe.Values, err = w.args()
		if err != nil {
			return probe, err
		}
	}
	if w.site.Kind != target.Entry {
		return w.insideFunction(probe)
	}
	// Under a kernel return probe, the return address tells a tail call from a new call.
	if w.opts.Caller || forKernelReturn {
		probe.Caller = w.returnAddress()
	}
	if (role != model.RoleHit || w.opts.Within) && w.opts.Decoded {
		probe.ReturnAddress = w.returnAddress()
	}
	if w.site.Literal {
		probe.Point, err = w.fixedPoint()
		if w.loopsToStart() {
			probe.Caveat = flow.LoopCaveat
		}
		return probe, err
	}
	probe.Point, err = w.program.Entry(w.site.Func, w.needs(&probe, forKernelReturn))
	if err != nil {
		if w.opts.Unchecked && errors.Is(err, flow.ErrUncheckable) {
			probe.Point, err = w.fixedPoint()
		}
		return probe, withUncheckedHint(err)
	}
	if w.prefersLongNop(&probe) {
		probe.Point = flow.Point{Address: w.site.Func.Address, Emulated: true}
	}
	return probe, w.rebase(&probe, int64(probe.Address-w.site.Address))
}

// returnAddress returns a new fetch of the return address as it lies at the function's entry, or nil if none can read it.
func (w siteWork) returnAddress() *fetch.Expr {
	if w.arch.ReturnAddress.Base == "" {
		return nil
	}
	from := w.arch.ReturnAddress
	return &from
}

// returnAddressAt is [siteWork.returnAddress] for an exit. A link register holds it only once the frame is gone.
func (w siteWork) returnAddressAt(exit flow.Exit) *fetch.Expr {
	if w.arch.ReturnPop == 0 && (exit.StackShift != 0 || exit.Why != "") {
		return nil
	}
	return w.returnAddress()
}
