package place

// IsApproximate reports whether the probe's hits, taken alone, are not known to equal calls.
func (p *Probe) IsApproximate() bool { return p.Site.Approximate || p.Approximate || p.Caveat != "" }
