package shell

import (
	"fmt"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/attach/steps"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/pack"
	"github.com/uprobe/uprobe/internal/source/savedtext"
	"github.com/uprobe/uprobe/internal/text"
)

// Events are a script's probes, with what a reader of their text has to know.
type Events struct {
	// Layout has no table.
	Layout *pack.Layout
	Legend []savedtext.Meaning
	Shifts []Shift
	// Tagged says that functions share events, in which only the legend tells them apart.
	Tagged bool
}

// Shift says how far the stack pointer at an event's probes is below that at their function's entry.
type Shift struct {
	Event string
	Bytes int64
}

// legend returns a shell function that prints the legend.
func (e Events) legend() string {
	var s strings.Builder
	s.WriteString("legend() {\n")
	say := func(line string) { fmt.Fprintf(&s, "printf '%%s\\n' %s\n", text.ShellQuote(line)) }
	for _, meaning := range e.Legend {
		say(meaning.String())
	}
	for _, shift := range e.Shifts {
		say(fmt.Sprintf("# shift: %s %d", shift.Event, shift.Bytes))
	}
	return s.String() + "}\n"
}

// enableExitsFirst returns the steps that enable the exits which are on an entry's instruction.
// The kernel runs the probes of an instruction last first, and a call must not end before it starts.
func (r Run) enableExitsFirst() (list []steps.Step) {
	type instruction struct {
		file   *elfsym.File
		offset uint64
	}
	entries := map[instruction]bool{}
	for _, d := range r.Layout.Definitions {
		if d.Members[0].Role == model.RoleEntry {
			entries[instruction{d.File, d.Offset}] = true
		}
	}
	var enabled []string
	for _, d := range r.Layout.Definitions {
		isExit := d.Members[0].Role == model.RoleExit && !d.Return
		if isExit && entries[instruction{d.File, d.Offset}] && !slices.Contains(enabled, d.Event.Name) {
			enabled = append(enabled, d.Event.Name)
			list = append(list, steps.Step{
				Why: "Enable this exit first, so that it fires after the entry on its instruction.",
				Do:  r.Instance.Instance().Enable(d.Event, true),
			})
		}
	}
	return list
}

// plainText returns the lines that undo the options, inherited from the top level, which change the kernel's text.
func (r Run) plainText() string {
	return fmt.Sprintf(`# Print events in the usual form.
options=%s
for option in latency-format fields raw hex bin; do [ ! -e "$options/$option" ] || echo 0 > "$options/$option"; done
for option in context-info markers; do echo 1 > "$options/$option"; done
`, r.quotedPath("options"))
}
