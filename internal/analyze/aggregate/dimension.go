package aggregate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/model"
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
	// ByValue is an argument, a result or another value that the probes fetch.
	ByValue
)

// builtIn names the properties that every event has.
var builtIn = [ByValue]string{ByCaller: "caller", ByTid: "tid", ByPid: "pid", ByComm: "comm", ByStack: "stack"}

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
	// ValueName is "" unless By is [ByValue].
	ValueName string
	// NeedsExits says that a call's key is not known at its entry.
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
		err := d.findValue(table)
		return d, err
	case ByCaller:
		d.NeedsExits = table.Calls && !slices.ContainsFunc(table.Probes, entryHasCaller)
	default:
	}
	return d, nil
}

func entryHasCaller(probe model.Probe) bool {
	return probe.Role == model.RoleEntry && probe.Caller != ""
}

func (d *Dimension) findValue(table *model.Table) error {
	var offered []string
	found := false
	d.NeedsExits = true
	for i := range table.Probes {
		probe := &table.Probes[i]
		index := noValue
		for j := range probe.Values {
			name := probe.Values[j].Name
			onlyResult := probe.Leaves() && len(probe.Values) == 1
			if onlyResult && (name == "" || d.ValueName == ResultName) {
				name = ResultName
			}
			offered = append(offered, name)
			// At a tail jump the result is not yet known.
			if name != d.ValueName || probe.Tail {
				continue
			}
			index = j
			found = true
			d.isResult = d.isResult || probe.Leaves()
			d.NeedsExits = d.NeedsExits && probe.Role == model.RoleExit
		}
		d.valueIndex = append(d.valueIndex, index)
	}
	if !found {
		return noSuchValue(d.ValueName, offered)
	}
	return nil
}

func noSuchValue(wanted string, offered []string) error {
	const mostListed = 20
	slices.Sort(offered)
	offered = slices.Compact(offered)
	offered = slices.DeleteFunc(offered, func(name string) bool { return name == "" })
	choices := slices.Concat(builtIn[:], offered[:min(len(offered), mostListed)])
	return fmt.Errorf("these events have no value %q; --by takes %s", wanted, strings.Join(choices, ", "))
}
