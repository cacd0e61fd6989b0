package model

import (
	"iter"
	"slices"

	"github.com/uprobe/uprobe/internal/model/value"
)

// AfterPrefix sets the name of a value that is read after a call apart from those of the call's arguments.
const AfterPrefix = "after."

// Value returns one of the probe's Values or, counting on from those, one of its After.
func (s *Probe) Value(index int) *value.Value {
	if index < len(s.Values) {
		return &s.Values[index]
	}
	return &s.After[index-len(s.Values)].Value
}

// Shows reports whether the hit has the value that [Probe.Value] gives for an index.
func (h *Hit) Shows(index int) bool {
	index -= len(h.Probe.Values)
	return index < 0 || h.Probe.After[index].Applies(&h.Slots)
}

// FuncsWithAfter marks the functions that have a value of some name when they return.
// That hides an argument of the same name, which is usually only the value's address.
func (t *Table) FuncsWithAfter(matches func(name string) bool) map[int]bool {
	funcs := map[int]bool{}
	for i := range t.Probes {
		probe := &t.Probes[i]
		if slices.ContainsFunc(probe.After, func(a value.After) bool { return matches(a.Name) }) {
			funcs[probe.Func] = true
		}
	}
	return funcs
}

// After yields the values that were read as a call returned, apart from its results. The hit may be nil.
func (h *Hit) After() iter.Seq2[int, *value.Value] {
	return func(yield func(int, *value.Value) bool) {
		if h == nil {
			return
		}
		for i := range h.Probe.After {
			after := &h.Probe.After[i]
			if after.Applies(&h.Slots) && !yield(i, &after.Value) {
				return
			}
		}
	}
}
