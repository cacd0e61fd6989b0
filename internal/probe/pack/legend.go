package pack

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/model"
)

// Legend returns a line for each site: where its probe went, why, and what its slots hold.
func (l *Layout) Legend() []string {
	var lines []string
	for i := range l.Probes {
		site := &l.Table.Probes[i]
		line := fmt.Sprintf("site %d: %s", i, l.Probes[i].Explain())
		if slots := slotMeanings(site); slots != "" {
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

func slotMeanings(site *model.Probe) string {
	var meanings, names []string
	for _, m := range [...]struct{ field, meaning string }{
		{site.SP, "stack pointer"}, {site.Goroutine, "goroutine"}, {site.StackTop, "top of its stack"},
		{cmp.Or(site.Caller, site.ReturnAddress), "return address"}, {site.GuardField, guardMeaning(site.Role)},
	} {
		if m.field != "" {
			meanings = append(meanings, m.field+" = "+m.meaning)
		}
	}
	if site.Jump != nil && site.Jump.Field != "" && site.Jump.Field != site.GuardField {
		meanings = append(meanings, site.Jump.Field+" = where the jump goes")
	}
	if site.Role == model.RoleRet {
		names = append(names, "results")
	}
	for i := range site.Values {
		names = append(names, site.Values[i].Name)
	}
	if len(site.Fields) > 0 {
		meanings = append(meanings, strings.Join(slices.Compact(slices.Clone(site.Fields)), " ")+" = "+strings.Join(names, " "))
	}
	return strings.Join(meanings, ", ")
}
