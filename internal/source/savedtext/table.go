package savedtext

import (
	"fmt"
	"strings"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
)

// The records made from lines: the common fields, these, a word for each slot, then the strings.
const (
	siteAt   = 8
	commAt   = 10
	callerAt = 14
	slotsAt  = 22
	wordSize = 8

	commField   = "comm"
	callerField = "caller"

	stackID  = maxEvents + 1
	framesAt = 8
)

// `uprobe add` names the events at a function's exits after the one at its entry.
const (
	returnSuffix = "_ret"
	tailSuffix   = "_tail"
)

func slotField(i int) string { return fmt.Sprint("v", i) }

func (t *Text) finishTable() {
	t.pairByName()
	sharers := map[string]int{}
	for _, ev := range t.events {
		sharers[ev.name]++
		if t.ticks {
			ev.entry, ev.paired = nil, false
		}
	}
	for _, ev := range t.events {
		if ev.label = ev.name; sharers[ev.name] > 1 {
			ev.label = ev.group + ":" + ev.name
		}
		if ev.entry == nil {
			ev.fn, t.table.Funcs = len(t.table.Funcs), append(t.table.Funcs, model.Func{Name: ev.label})
		}
		t.table.Formats = append(t.table.Formats, ev.format())
	}
	if t.table.Stacks {
		t.table.Formats = append(t.table.Formats, formatHead("user_stack", stackID)+formatField("unsigned long caller[]", framesAt, 0))
	}
	for i, ev := range t.owners {
		ev.completeSite(&t.table.Probes[i])
		t.table.Calls = t.table.Calls || ev.paired
	}
	t.places = nil
}

func (t *Text) pairByName() {
	for _, ev := range t.events {
		if ev.returns || ev.paired {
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

func (ev *event) completeSite(site *model.Probe) {
	site.Event, site.Func, site.KernelReturn = ev.label, ev.fn, ev.returns
	switch {
	case ev.entry != nil:
		site.Role, site.Func = model.RoleExit, ev.entry.fn
		site.Tail = !ev.returns && strings.HasSuffix(ev.name, tailSuffix)
	case ev.paired:
		site.Role = model.RoleEntry
	case ev.returns:
		site.Role = model.RoleReturn
	default:
		site.Role = model.RoleHit
	}
	if ev.returns {
		site.Caller = callerField
	}
	// What a return probe fetches need not be results, so several keep their names.
	if site.Leaves() && len(site.Values) > 1 {
		site.Values = []value.Value{{Kind: value.Struct, Members: site.Values}}
	}
}

func formatHead(name string, id int) string {
	return fmt.Sprintf("name: %s\nID: %d\nformat:\n", name, id)
}

func formatField(declaration string, offset, size int) string {
	return fmt.Sprintf("\tfield:%s;\toffset:%d;\tsize:%d;\tsigned:0;\n", declaration, offset, size)
}

func (ev *event) format() string {
	fields := []string{
		formatHead(ev.label, ev.id),
		formatField("u16 "+model.ProbeField, siteAt, 2),
		formatField("__data_loc char[] "+commField, commAt, 4),
		formatField("u64 "+callerField, callerAt, wordSize),
	}
	for i := range ev.slots {
		fields = append(fields, formatField("u64 "+slotField(i), slotsAt+i*wordSize, wordSize))
	}
	return strings.Join(fields, "")
}
