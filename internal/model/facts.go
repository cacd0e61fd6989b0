package model

import (
	"slices"
	"time"

	"github.com/uprobe/uprobe/internal/model/value"
)

// A Selection chooses among calls once they have ended. The zero value keeps them all.
type Selection struct {
	// Min is the least that a call must be known to have lasted.
	Min time.Duration
	// Filter tests only [value.Facts], so it serves every function, and calls that have no exit.
	Filter *value.Filter
}

// IsZero reports whether the selection keeps every call.
func (s Selection) IsZero() bool { return s == Selection{} }

// DropsCalls reports whether a call that began may yet be left out, for its result or its duration.
func (t *Table) DropsCalls() bool { return !t.Selection.IsZero() || t.NeedsResult() }

// Tests reports whether any of the run's filters tests a fact.
func (t *Table) Tests(fact string) bool {
	return t.Selection.Filter.Tests(fact) || slices.ContainsFunc(t.Probes, func(p Probe) bool { return p.Filter.Tests(fact) })
}

// FactTesters marks the probes whose filters test facts.
func (t *Table) FactTesters() []bool {
	marks := make([]bool, len(t.Probes))
	for i := range t.Probes {
		marks[i] = t.Probes[i].Filter.Tests(value.FactNames...)
	}
	return marks
}

// Facts returns what a filter can test of the hit besides its values.
func (h *Hit) Facts() value.Facts {
	facts := value.Facts{Pid: h.Pid, Tid: h.Tid, Comm: h.Comm()}
	if h.Caller.Func != TrampolineName {
		facts.Caller = h.Caller.Func
	}
	return facts
}
