package pack

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/model"
)

// Legend returns a line for each probe: where it went, why, and what its slots hold.
// A line starts with what the probe has in [model.ProbeField], as that is what the kernel's text shows.
func (l *Layout) Legend() []string {
	var lines []string
	for i := range l.Probes {
		probe := &l.Table.Probes[i]
		line := fmt.Sprintf("site %d: %s", i, l.Probes[i].Explain())
		if slots := slotMeanings(probe); slots != "" {
			line += "; " + slots
		}
		lines = append(lines, line)
	}
	return lines
}

// guardMeaning says what a guard decides, which depends on what its branch is probed for.
func guardMeaning(role model.Role) string {
	switch role {
	case model.RoleLoop:
		return "whether the loop goes round again"
	case model.RoleHit, model.RoleEntry, model.RoleStart:
		return "whether the branch enters the inlined copy"
	default:
		return "whether the jump leaves"
	}
}

func slotMeanings(probe *model.Probe) string {
	var meanings, names []string
	for _, m := range [...]struct{ field, meaning string }{
		{probe.SP, "stack pointer"}, {probe.Goroutine, "goroutine"}, {probe.StackTop, "top of its stack"},
		{cmp.Or(probe.Caller, probe.ReturnAddress), "return address"}, {probe.GuardField, guardMeaning(probe.Role)},
	} {
		if m.field != "" {
			meanings = append(meanings, m.field+" = "+m.meaning)
		}
	}
	if probe.Jump != nil && probe.Jump.Field != "" && probe.Jump.Field != probe.GuardField {
		meanings = append(meanings, probe.Jump.Field+" = where the jump goes")
	}
	if probe.Role == model.RoleRet {
		names = append(names, "results")
	}
	for i := range probe.Values {
		names = append(names, probe.Values[i].Name)
	}
	for i := range probe.After {
		names = append(names, probe.After[i].Name)
	}
	fields := slices.DeleteFunc(slices.Clone(probe.Fields), func(field string) bool { return field == "" })
	if probe.Capture != 0 {
		fields = append(fields, "BPF")
	}
	if len(fields) > 0 {
		meanings = append(meanings, strings.Join(slices.Compact(fields), " ")+" = "+strings.Join(names, " "))
	}
	return strings.Join(meanings, ", ")
}
