package place

import "github.com/uprobe/uprobe/internal/probe/target"

// IsApproximate reports whether the probe's hits, taken alone, are not known to equal calls.
func (p *Probe) IsApproximate() bool { return p.Site.Approximate || p.Approximate || p.Caveat != "" }

// MarkShort marks approximate the remaining sites of each function that had one skipped, as they miss its calls.
func (p *Placement) MarkShort() {
	type function struct {
		file     *target.File
		name     string
		isReturn bool
	}
	short := map[function]bool{}
	for _, skip := range p.Skipped {
		short[function{skip.Site.File, skip.Site.Name, skip.Site.Return}] = true
	}
	for i := range p.Probes {
		site := p.Probes[i].Site
		site.Approximate = site.Approximate || short[function{site.File, site.Name, site.Return}]
	}
}
