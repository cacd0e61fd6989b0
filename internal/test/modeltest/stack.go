package modeltest

import (
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/internal/model"
)

// Unwound returns a stack in /bin/app. A frame is given as "f", or with its line in /src/app.c as "f:12" or
// "f:12:inlined".
func Unwound(status model.StackStatus, frames ...string) *model.Stack {
	var made []model.Frame
	for _, spelled := range frames {
		spelled, inlined := strings.CutSuffix(spelled, ":inlined")
		name, line, hasLine := strings.Cut(spelled, ":")
		frame := model.Frame{Func: name, Path: "/bin/app", Inlined: inlined}
		if hasLine {
			frame.File = "/src/app.c"
			frame.Line, _ = strconv.Atoi(line)
		}
		made = append(made, frame)
	}
	return model.NewStack(made, status)
}

// RecordWith returns the probe's record with a stack, as a recording has it.
func (p Fetched) RecordWith(stack *model.Stack) *model.Record {
	record := p.Record()
	record.Stacks = []model.ProbeStack{{Probe: p.Probe, Stack: stack}}
	return record
}
