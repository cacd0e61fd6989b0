package savedtext

import (
	"strings"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
)

// What a line has stands in for the fields that a probe fetches.
const (
	commField   = "comm"
	callerField = "caller"
)

// `uprobe add` names the events at a function's exits after the one at its entry.
const (
	returnSuffix = "_ret"
	tailSuffix   = "_tail"
)

func (t *Text) finishTable() {
	t.pairByName()
	sharers := map[string]int{}
	for _, ev := range t.events {
		sharers[ev.name]++
		if t.ticks {
			ev.entry, ev.paired = nil, false
		}
	}
	described := map[model.Func]int{}
	for _, ev := range t.events {
		ev.label = ev.name
		if sharers[ev.name] > 1 {
			ev.label = ev.group + ":" + ev.name
		}
		if ev.meaning != nil {
			t.numberDescribed(ev, described)
		} else if ev.entry == nil {
			ev.fn, t.table.Funcs = len(t.table.Funcs), append(t.table.Funcs, model.Func{Name: ev.label})
		}
	}
	for i, ev := range t.owners {
		ev.completeProbe(&t.table.Probes[i])
		t.table.Calls = t.table.Calls || t.table.Probes[i].Role == model.RoleEntry
	}
	t.places = nil
}

// numberDescribed gives an event of the legend its function, which the other ends of its calls share.
func (t *Text) numberDescribed(ev *event, numbers map[model.Func]int) {
	fn := model.Func{Name: ev.meaning.Func, Approximate: ev.meaning.Approximate}
	if _, known := numbers[fn]; !known {
		numbers[fn] = len(t.table.Funcs)
		t.table.Funcs = append(t.table.Funcs, fn)
	}
	ev.fn = numbers[fn]
}

func (t *Text) pairByName() {
	for _, ev := range t.events {
		if ev.returns || ev.paired || ev.meaning != nil {
			continue
		}
		for _, suffix := range [...]string{returnSuffix, tailSuffix} {
			name, ok := strings.CutSuffix(ev.name, suffix)
			if entry := t.byName[eventName{ev.group, name}]; ok && entry != nil && !entry.returns && entry.entry == nil {
				ev.entry, entry.paired = entry, true
			}
		}
	}
}

func (ev *event) completeProbe(probe *model.Probe) {
	probe.Event, probe.Func, probe.KernelReturn = ev.label, ev.fn, ev.returns
	switch {
	case ev.meaning != nil:
		probe.Role, probe.Tail = ev.meaning.Role, ev.meaning.Tail
	case ev.entry != nil:
		probe.Role, probe.Func = model.RoleExit, ev.entry.fn
		probe.Tail = !ev.returns && strings.HasSuffix(ev.name, tailSuffix)
	case ev.paired:
		probe.Role = model.RoleEntry
	case ev.returns:
		probe.Role = model.RoleReturn
	default:
		probe.Role = model.RoleHit
	}
	if ev.returns {
		probe.Caller = callerField
	}
	// What a return probe fetches need not be results, so several keep their names.
	if probe.Leaves() && len(probe.Values) > 1 {
		probe.Values = []value.Value{{Kind: value.Struct, Members: probe.Values}}
	}
}
