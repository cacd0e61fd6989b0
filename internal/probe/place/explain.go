package place

import (
	"fmt"
	"strings"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/diag"
)

// Explain says in one line what the probe is for, where it is, and why there.
func (p *Probe) Explain() string {
	what := Describe(p.Site)
	switch {
	case p.Borrows && p.Tail:
		return "a call of " + what + " whose end cannot be seen"
	case p.Borrows:
		return fmt.Sprintf("the result of %s, read at whichever return ends its call; %s", what, p.Method)
	case p.Role == model.RoleStart || p.Role == model.RoleBody:
		what = "start of " + what
	case p.Role.Resumes():
		what = fmt.Sprintf("landing place in %s (%s)", what, p.Role)
	case p.Role.Throws():
		what = fmt.Sprintf("step of an exception or panic in %s (%s)", what, p.Role)
	case p.Role.Schedules():
		what = fmt.Sprintf("step of Go's scheduler in %s (%s)", what, p.Role)
	case p.Role == model.RoleLoop:
		what = "jump back to the start of " + what
	case p.Tail || p.Role == model.RoleJump:
		what = "tail call from " + what
	case p.Role == model.RoleExit || p.Role == model.RoleReturn || p.Role == model.RoleRet:
		what = "return from " + what
	}
	line := fmt.Sprintf("%s at offset %s", what, p.Offset)
	if distance := int64(p.Address - p.Site.Address); distance != 0 {
		line += fmt.Sprintf(" (%+#x)", distance)
	}
	if instruction := p.instruction(); instruction != "" {
		line += ", on " + instruction
	}
	if p.Emulated {
		line += ", which the kernel emulates"
	}
	if why := p.Reasons(); why != "" {
		line += "; " + why
	}
	return line
}

// Reasons says why the probe moved, and why returns are seen this way. It is "" if there is nothing to say.
func (p *Probe) Reasons() string { return strings.Trim(p.Why+"; "+p.Method, "; ") }

// instruction returns the probed instruction in assembly language, or "".
func (p *Probe) instruction() string {
	program, err := p.Site.File.Code()
	if err != nil {
		return ""
	}
	return program.Describe(p.Address)
}

// SkipNotes says why sites were skipped, in one note a reason and for the first limit reasons.
// If the limit would allow a note for each site, all are named.
func (p *Placement) SkipNotes(limit int) diag.List {
	const namedOfMany = 3
	var reasons []string
	skipped := map[string][]string{}
	for _, skip := range p.Skipped {
		reason := skip.Why.Error()
		if skipped[reason] == nil {
			reasons = append(reasons, reason)
		}
		skipped[reason] = append(skipped[reason], Describe(skip.Site))
	}
	var notes diag.List
	more := len(p.Skipped)
	for _, reason := range reasons[:min(limit, len(reasons))] {
		names := skipped[reason]
		more -= len(names)
		listed := strings.Join(names, ", ")
		if limit < len(p.Skipped) && len(names) > namedOfMany {
			listed = fmt.Sprintf("%s and %d more", strings.Join(names[:namedOfMany], ", "), len(names)-namedOfMany)
		}
		if len(names) > 1 {
			listed += ", each for this reason"
		}
		notes = append(notes, diag.Notef("Skipped %s: %s.", listed, reason))
	}
	if more > 0 {
		notes = append(notes, diag.Notef("Skipped %d more; --explain names them all.", more))
	}
	return notes
}
