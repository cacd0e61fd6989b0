package value

import (
	"slices"
	"time"
)

// Fact is the kind of an operand of a [Filter] that is none of the program's values. Its Name says which of the [Facts].
const Fact Kind = "fact"

// The names of the facts, as a filter spells them.
const (
	Duration = "duration"
	Pid      = "pid"
	Tid      = "tid"
	Comm     = "comm"
	Caller   = "caller"
)

// FactNames lists them all.
var FactNames = []string{Duration, Pid, Tid, Comm, Caller}

// Facts is what is known of a hit or a call besides its values. A zero field is unknown.
type Facts struct {
	Pid, Tid int
	Comm     []byte
	Caller   string
	// Duration is exact if Returned, and otherwise the least that the call has lasted.
	Duration time.Duration
	Returned bool
}

// Tests reports whether the filter tests one of the named facts. A nil Filter tests none.
func (f *Filter) Tests(facts ...string) bool {
	if f == nil {
		return false
	}
	for _, operand := range []*Value{f.Left, f.Right} {
		if operand != nil && operand.Kind == Fact && slices.Contains(facts, operand.Name) {
			return true
		}
	}
	return slices.ContainsFunc(f.Terms, func(term Filter) bool { return term.Tests(facts...) })
}

// Both returns a filter that passes what the two do. Either may be nil.
func Both(first, second *Filter) *Filter {
	switch {
	case first == nil:
		return second
	case second == nil:
		return first
	}
	return &Filter{Op: And, Terms: []Filter{*first, *second}}
}

// read takes nil for facts that are all unknown.
func (known *Facts) read(name string) reading {
	switch {
	case known == nil:
	case name == Duration:
		return reading{low: uint64(known.Duration)}
	case name == Pid && known.Pid > 0:
		return reading{low: uint64(known.Pid)}
	case name == Tid && known.Tid > 0:
		return reading{low: uint64(known.Tid)}
	case name == Comm && len(known.Comm) > 0:
		return reading{text: known.Comm}
	case name == Caller && known.Caller != "":
		return reading{text: []byte(known.Caller)}
	}
	return reading{problem: ShortRecord}
}

// holdsFrom decides a comparison of a number of which only a lower bound is known. order compares that bound.
func (op Op) holdsFrom(order int) truth {
	ifLarger := op.holds(1)
	if order < 0 || op.holds(order) != ifLarger {
		return unknown
	}
	return ifLarger
}

// validateOperand checks a side of a comparison from a file.
func validateOperand(v *Value, reads int) error {
	if v.Kind == Fact && slices.Contains(FactNames, v.Name) {
		return nil
	}
	return v.Validate(reads)
}
