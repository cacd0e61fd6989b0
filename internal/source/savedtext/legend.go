package savedtext

import (
	"fmt"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/text"
	"github.com/uprobe/uprobe/internal/text/counted"
)

// TagArg is the first argument of a script's event that several functions share. Its number tells them apart.
const TagArg = "probed"

const legendPrefix = "# uprobe: "

// A Meaning is a line of the legend that a script prints before its events, whose names cannot say as much.
type Meaning struct {
	// Event is the event's name, followed by a slash and the value of [TagArg] if it has that.
	Event string
	// Role is an entry, an exit, a hit or a return. Tail marks one of the last that is a jump.
	Role              model.Role
	Tail, Approximate bool
	// Texts are the arguments that hold the bytes of a string with a length.
	Texts []string
	Func  string
}

// String spells the line: "# uprobe: EVENT ROLE[,FLAG...] FUNCTION".
func (m Meaning) String() string {
	words := []string{string(m.Role)}
	if m.Tail {
		words = append(words, "tail")
	}
	if m.Approximate {
		words = append(words, "approximate")
	}
	for _, name := range m.Texts {
		words = append(words, "text="+name)
	}
	return fmt.Sprintf("%s%s %s %s", legendPrefix, m.Event, strings.Join(words, ","), text.Escape(m.Func))
}

// parseMeaning ignores flags that it does not know.
func parseMeaning(line string) (m Meaning, ok bool) {
	rest, isLegend := strings.CutPrefix(strings.TrimSpace(line), legendPrefix)
	parts := strings.SplitN(rest, " ", 3)
	if !isLegend || len(parts) < 3 {
		return Meaning{}, false
	}
	words := strings.Split(parts[1], ",")
	m = Meaning{
		Event: parts[0], Role: model.Role(words[0]), Func: parts[2],
		Tail: slices.Contains(words, "tail"), Approximate: slices.Contains(words, "approximate"),
	}
	for _, word := range words {
		if name, isText := strings.CutPrefix(word, "text="); isText {
			m.Texts = append(m.Texts, name)
		}
	}
	return m, slices.Contains([]model.Role{model.RoleEntry, model.RoleExit, model.RoleHit, model.RoleReturn}, m.Role)
}

// surveyComment keeps a line of a legend. One that follows a hit is a traced string's doing.
func (t *Text) surveyComment(e *events.Event) {
	const maxLegendBytes = 16 << 20
	if m, ok := parseMeaning(e.Line); ok && t.hits == 0 && t.legendBytes < maxLegendBytes {
		t.legend[m.Event] = &m
		t.legendBytes += len(e.Line)
	}
}

// nameOf returns the name of a line's event. It takes the tag of a shared one out of the arguments and into the name.
func (t *Text) nameOf(e *events.Event) eventName {
	if len(t.legend) > 0 && len(e.Args) > 0 && e.Args[0].Name == TagArg {
		if tagged := e.Name + "/" + e.Args[0].Value; t.legend[tagged] != nil {
			e.Args = slices.Delete(e.Args, 0, 1)
			return eventName{e.Group, tagged}
		}
	}
	return eventName{e.Group, e.Name}
}

// textAt returns args[i] if the legend says that it is a string with a length. Zeros may be a read that failed.
func (ev *event) textAt(args []events.Arg, i int) (_ counted.Text, ok bool) {
	if ev.meaning == nil || !slices.Contains(ev.meaning.Texts, args[i].Name) {
		return counted.Text{}, false
	}
	found, ok := counted.At(args, i)
	return found, ok && !strings.Contains(found.Start, "\x00")
}
