package aggregate

import (
	"time"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
)

// The functions of the tests' run.
const (
	funcF = iota
	funcG
	funcLine
)

// Its probes. f and g are followed from entry to exit, and have the result ret. Only f has the argument n.
const (
	enterF = iota
	leaveF
	enterG
	leaveG
	inlinedF
	returnF
	jumpF
	approximateLine
)

func newRun() *model.Table {
	named := func(name string) []value.Value { return []value.Value{{Name: name}} }
	return &model.Table{
		Calls: true,
		Funcs: []model.Func{funcF: {Name: "f"}, funcG: {Name: "g"}, funcLine: {Name: "line", Approximate: true}},
		Probes: []model.Probe{
			enterF:          {Func: funcF, Role: model.RoleEntry, Values: named("n"), Caller: "caller"},
			leaveF:          {Func: funcF, Role: model.RoleExit, Values: named("")},
			enterG:          {Func: funcG, Role: model.RoleEntry},
			leaveG:          {Func: funcG, Role: model.RoleExit, Values: named("")},
			inlinedF:        {Func: funcF, Role: model.RoleHit, Values: named("n")},
			returnF:         {Func: funcF, Role: model.RoleReturn, Values: named("")},
			jumpF:           {Func: funcF, Role: model.RoleReturn, Values: named(""), Tail: true},
			approximateLine: {Func: funcLine, Role: model.RoleHit, Values: named("pid")},
		},
	}
}

var run = newRun()

// hitAt returns a hit whose one value is the given text, under [rawNotation].
func hitAt(probe int, text string) *model.Hit {
	return &model.Hit{Probe: &run.Probes[probe], ProbeID: probe, Slots: value.Slots{Data: []byte(text)}}
}

// returned returns a call that took all its time itself.
func returned(entry *model.Hit, result string, duration time.Duration) *calls.Call {
	return &calls.Call{
		Entry: *entry, Exit: hitAt(entry.ProbeID+1, result), Outcome: calls.Returned,
		Duration: duration, Own: duration, Self: duration,
	}
}

func ended(entry *model.Hit, outcome calls.Outcome) *calls.Call {
	return &calls.Call{Entry: *entry, Outcome: outcome}
}

// rawNotation spells a value as its record's bytes, and gives an empty one a status.
type rawNotation struct{}

func (rawNotation) AppendValue(dst []byte, _ *value.Value, slots *value.Slots) []byte {
	return append(dst, slots.Data...)
}

func (rawNotation) AppendDetail(dst []byte, _ string, _ *value.Value, _ *value.Slots) []byte {
	return dst
}

func (rawNotation) AppendStatus(dst []byte, name string, _ *value.Value, slots *value.Slots) []byte {
	if len(slots.Data) == 0 {
		return append(dst, name+" is empty"...)
	}
	return dst
}
