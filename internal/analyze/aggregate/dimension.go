package aggregate

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
)

// By is a property of events that rows can be split by.
type By uint8

// The properties. Users write all but the last as their [By.String].
const (
	ByCaller By = iota
	ByTid
	ByPid
	ByComm
	ByStack
	ByCgroup
	// ByValue is an argument, a result or another value that the probes fetch.
	ByValue
)

// builtIn names the properties that every event has.
var builtIn = [ByValue]string{
	ByCaller: "caller", ByTid: "tid", ByPid: "pid", ByComm: "comm", ByStack: "stack", ByCgroup: "cgroup",
}

// String returns the word for the property.
func (b By) String() string {
	if b == ByValue {
		return "value"
	}
	return builtIn[b]
}

const (
	// ResultName is the name of a function's only result.
	ResultName = "ret"
	// valuePrefix reaches a value that is named like a built-in property.
	valuePrefix = "args."
)

// ByWords returns what --by takes besides the names of a run's own values.
func ByWords() []string { return append(slices.Clone(builtIn[:]), ResultName) }

// ParseBy reads what the user wrote after --by. The name is "" unless that is a value.
func ParseBy(word string) (by By, valueName string) {
	if i := slices.Index(builtIn[:], word); i >= 0 {
		return By(i), ""
	}
	return ByValue, strings.TrimPrefix(word, valuePrefix)
}

// Dimension is one part of a table's keys: a property, and where the probes of one run have it.
type Dimension struct {
	By By
	source
}

// source says where the probes of a run have a value.
type source struct {
	// ValueName is "" for a property that is not a value.
	ValueName string
	// NeedsExits says that it is not known at a call's entry.
	NeedsExits bool

	// valueIndex holds, for each probe, the place of the value among its own, or noValue.
	valueIndex []int
	// isResult says that some function returns the value.
	isResult bool
}

const noValue = -1

// NewDimension finds what the user wrote after --by among the probes of a run.
func NewDimension(table *model.Table, word string) (Dimension, error) {
	var d Dimension
	d.By, d.ValueName = ParseBy(word)
	switch d.By {
	case ByValue:
		if offered, found := d.find(table); !found {
			return d, noSuchValue(d.ValueName, "--by", builtIn[:], offered)
		}
	case ByCaller:
		d.NeedsExits = table.Calls && !slices.ContainsFunc(table.Probes, entryHasCaller)
	default:
	}
	return d, nil
}

func entryHasCaller(probe model.Probe) bool {
	return probe.Role == model.RoleEntry && probe.Caller != ""
}

// find also returns the names of all the run's values.
func (s *source) find(table *model.Table) (offered []string, found bool) {
	s.NeedsExits = true
	hidden := table.FuncsWithAfter(func(name string) bool { return name == s.ValueName })
	for i := range table.Probes {
		probe := &table.Probes[i]
		index := noValue
		for j := range len(probe.Values) + len(probe.After) {
			name := probe.Value(j).Name
			onlyResult := probe.Leaves() && len(probe.Values) == 1 && j == 0
			if onlyResult && (name == "" || s.ValueName == ResultName) {
				name = ResultName
			}
			offered = append(offered, name)
			// At a tail jump the result is not yet known.
			if name != s.ValueName || probe.Tail || probe.Role == model.RoleEntry && hidden[probe.Func] {
				continue
			}
			index = j
			found = true
			s.isResult = s.isResult || probe.Leaves()
			s.NeedsExits = s.NeedsExits && probe.Role == model.RoleExit
		}
		s.valueIndex = append(s.valueIndex, index)
	}
	return offered, found
}

// valueAt takes a hit, or the two ends of a call, and returns the value with the one that has it.
// exit may be nil, and the value is nil if neither has it.
func (s *source) valueAt(hit, exit *model.Hit) (v *value.Value, holder *model.Hit) {
	holder = hit
	if s.valueIndex[hit.ProbeID] == noValue && exit != nil {
		holder = exit
	}
	if index := s.valueIndex[holder.ProbeID]; index != noValue && holder.Shows(index) {
		v = holder.Probe.Value(index)
	}
	return v, holder
}

var numberedResult = regexp.MustCompile(`^ret\d+$`)

func noSuchValue(wanted, flag string, properties, offered []string) error {
	const mostListed = 20
	slices.Sort(offered)
	offered = slices.Compact(offered)
	offered = slices.DeleteFunc(offered, func(name string) bool { return name == "" })
	if numberedResult.MatchString(wanted) && slices.Contains(offered, "ret") {
		return fmt.Errorf("these events have one result, ret, and no %s; for a stripped Go program, "+
			"give --ret every result's type, as in --ret ptr,error", wanted)
	}
	choices := slices.Concat(properties, offered[:min(len(offered), mostListed)])
	if len(choices) == 0 {
		return fmt.Errorf("these events have no value %q for %s, nor any other; record with --arg", wanted, flag)
	}
	return fmt.Errorf("these events have no value %q; %s takes %s", wanted, flag, strings.Join(choices, ", "))
}
