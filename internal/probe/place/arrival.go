package place

import (
	"errors"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/binary/flow"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/compile"
	"github.com/uprobe/uprobe/internal/probe/fetch"
	"github.com/uprobe/uprobe/internal/probe/target"
)

// hit places a site that is not followed to its return.
func (w siteWork) hit() ([]Probe, error) {
	probe, err := w.arrival(model.RoleHit, false)
	if err != nil || w.site.Kind != target.Entry && !w.site.HeadsLoop {
		return []Probe{probe}, err
	}
	if w.site.HeadsLoop {
		probe.Caveat = flow.LoopCaveat
	}
	probes, err := w.withBackEdges(probe)
	if err != nil {
		probe.Approximate = true
		return []Probe{probe}, nil
	}
	return probes, nil
}

// callEntry places the probes that see a call begin.
func (w siteWork) callEntry(role model.Role, forKernelReturn bool) ([]Probe, error) {
	entry, err := w.arrival(role, forKernelReturn)
	if err != nil {
		return nil, err
	}
	return w.withBackEdges(entry)
}

// arrival places the probe that fires when the site is reached. With forKernelReturn, an r: probe can go there too.
func (w siteWork) arrival(role model.Role, forKernelReturn bool) (Probe, error) {
	probe := Probe{Role: role, Values: &compile.Compiled{}, Goroutine: role != model.RoleHit && w.program.HasGoroutine(w.site.Func)}
	var err error
	if !w.site.Return {
		if probe.Values, err = w.args(); err != nil {
			return probe, err
		}
	}
	if w.site.Kind != target.Entry {
		return w.insideFunction(probe)
	}
	// Under a kernel return probe, the return address tells a tail call from a new call.
	if w.Caller || forKernelReturn {
		probe.Caller = w.returnAddress()
	}
	if role != model.RoleHit && w.Decoded {
		probe.ReturnAddress = w.returnAddress()
	}
	if w.site.Literal {
		probe.Point, err = w.fixedPoint()
		if w.loopsToStart() {
			probe.Caveat = flow.LoopCaveat
		}
		return probe, err
	}
	if probe.Point, err = w.program.Entry(w.site.Func, w.needs(&probe, forKernelReturn)); err != nil {
		if w.Unchecked && errors.Is(err, flow.ErrUncheckable) {
			probe.Point, err = w.fixedPoint()
		}
		return probe, withUncheckedHint(err)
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

// fetches returns every expression that the probe reads, for changing in place.
func (p *Probe) fetches() []*fetch.Expr {
	var all []*fetch.Expr
	for i := range p.Values.Reads {
		all = append(all, &p.Values.Reads[i].From)
	}
	if p.Values.Kernel != nil {
		for i := range p.Values.Kernel.Fields {
			all = append(all, &p.Values.Kernel.Fields[i].From)
		}
	}
	if p.Caller != nil {
		all = append(all, p.Caller)
	}
	if p.ReturnAddress != nil {
		all = append(all, p.ReturnAddress)
	}
	return all
}

// needs says what must be unchanged between the function's entry and the probe.
func (w siteWork) needs(probe *Probe, forKernelReturn bool) flow.Needs {
	needs := flow.Needs{Cheap: w.Cheap, EntrySP: forKernelReturn}
	fetches := probe.fetches()
	if forKernelReturn {
		fetches = append(fetches, &w.arch.ReturnAddress)
	}
	if probe.Goroutine {
		needs.Registers = append(needs.Registers, w.arch.Goroutine)
	}
	for _, e := range fetches {
		direct := len(e.Loads) == 0
		// Nothing overwrites the return address.
		needs.Memory = needs.Memory || !direct && e != probe.Caller && e != probe.ReturnAddress && e != &w.arch.ReturnAddress
		switch {
		case e.Base == w.arch.SP:
			needs.EntrySP = needs.EntrySP || direct
		case e.Base == w.arch.IP && !direct:
		case e.Base == w.arch.IP || e.Base == w.arch.Flags:
			needs.Cheap = false
		case strings.HasPrefix(e.Base, "$stack"):
			needs.EntrySP, needs.Memory = true, true
		case strings.HasPrefix(e.Base, "@"):
			needs.Memory = true
		case strings.HasPrefix(e.Base, "%") && !slices.Contains(needs.Registers, e.Base):
			needs.Registers = append(needs.Registers, e.Base)
		}
	}
	return needs
}

// rebase corrects the probe's reads for the distance it has moved and the stack that was pushed meanwhile.
func (w siteWork) rebase(probe *Probe, distance int64) error {
	for _, e := range probe.fetches() {
		moved, ok := e.Rebase(w.arch.SP, -probe.StackShift)
		if !ok {
			return errors.New("the stack pointer cannot be read at a safe place")
		}
		*e, _ = moved.Rebase(w.arch.IP, distance) // the register itself rightly shows where the probe is
	}
	return nil
}
