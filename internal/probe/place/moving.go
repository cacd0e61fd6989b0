package place

import (
	"errors"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/binary/flow"
	"github.com/uprobe/uprobe/internal/probe/fetch"
)

// A probe may sit on a later instruction than its site, where that is safer or cheaper.
// This file keeps what it reads the same as it would be at the site.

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
	needs := flow.Needs{Cheap: w.opts.Cheap, EntrySP: forKernelReturn}
	fetches := probe.fetches()
	for _, e := range w.captureNeeds(probe) {
		fetches = append(fetches, &e)
	}
	if forKernelReturn {
		fetches = append(fetches, &w.arch.ReturnAddress)
	}
	if probe.Goroutine {
		needs.Registers = append(needs.Registers, w.arch.Goroutine)
	}
	for _, e := range fetches {
		direct := len(e.Loads) == 0
		// Nothing overwrites the return address.
		isReturnAddress := e == probe.Caller || e == probe.ReturnAddress || e == &w.arch.ReturnAddress
		needs.Memory = needs.Memory || !direct && !isReturnAddress
		switch {
		case e.Base == w.arch.SP:
			needs.EntrySP = needs.EntrySP || direct
		case e.Base == w.arch.IP && !direct: // rebase corrects it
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
