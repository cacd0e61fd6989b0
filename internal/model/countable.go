package model

// Countable marks the probes at which every hit counts, whatever came before it.
func (t *Table) Countable() []bool {
	hasFallback := map[int]bool{}
	for i := range t.Probes {
		if probe := &t.Probes[i]; probe.Fallback {
			hasFallback[probe.Func] = true
		}
	}
	countable := make([]bool, len(t.Probes))
	for i := range t.Probes {
		probe := &t.Probes[i]
		countable[i] = probe.Role == RoleHit && probe.Guard == nil && !probe.HeadsLoop && !hasFallback[probe.Func]
	}
	return countable
}
