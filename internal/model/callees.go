package model

import "slices"

// HasCallees reports whether some calls are wanted only inside others. See [Probe.Callee].
func (t *Table) HasCallees() bool {
	return slices.ContainsFunc(t.Probes, func(p Probe) bool { return p.Callee })
}
