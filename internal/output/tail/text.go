package tail

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/text"
)

func appendText(dst []byte, l line) []byte {
	switch {
	case l.event.Kind == events.Unparsed:
		return text.AppendEscaped(append(dst, "unparsed: "...), l.event.Line)
	case l.event.Kind == events.Lost && l.event.CPU < 0:
		return fmt.Appendf(dst, "[%d older events were overwritten]", l.event.Lost)
	case l.event.Kind != events.Hit:
		return text.AppendEscaped(dst, l.event.Line)
	}
	dst = fmt.Appendf(dst, "%16s-%-7d [%03d] ", text.Escape(l.event.Comm), l.event.TID, l.event.CPU)
	if l.event.Ticks {
		dst = fmt.Appendf(dst, "%d", l.event.Time)
	} else {
		dst = fmt.Appendf(dst, "%d.%06d", l.event.Time/1e9, l.event.Time%1e9/1e3)
	}
	return text.AppendEscaped(dst, ": "+l.event.Name+": "+l.body())
}

// body is the kernel's text after the event's name, with the function for its address and no value that is not real.
func (l line) body() string {
	address, values, found := strings.Cut(l.event.Body, ")")
	if !found || l.probe == nil {
		return l.event.Body
	}
	if where := l.where(); where != "" {
		address = "(" + where
	}
	args := l.args()
	switch {
	case l.statuses != nil, slices.ContainsFunc(args, func(a arg) bool { return a.text != nil }):
		values = joinArgs(args)
	case len(args) < len(l.event.Args):
		values = strings.TrimPrefix(values, joinArgs([]arg{{fetched: l.event.Args[0]}}))
	}
	if l.probe.TailJump {
		values += "  untimed (tail call)"
	}
	if l.probe.Approximate {
		values += "  approximate"
	}
	return address + ")" + values
}

// where names the probed place, or returns "" if its function is not known.
func (l line) where() string {
	switch {
	case l.probe.Func == "":
		return ""
	case l.event.Return:
		return cmp.Or(l.caller, text.Hex(l.event.ReturnSite).String()) + " <- " + l.probe.Func
	case l.probe.Return && !l.probe.TailJump:
		return "<- " + l.probe.Func
	}
	return l.probe.Func
}

func joinArgs(args []arg) string {
	var joined strings.Builder
	for _, a := range args {
		shown := a.fetched.Value
		switch {
		case a.isEmptyText():
			shown = `""`
		case a.withheld():
			shown = "<" + a.status + ">"
		case a.text != nil && a.text.Whole():
			shown = `"` + a.text.Start + `"`
		case a.text != nil:
			shown = `"` + a.text.Start + `"...`
		case a.fetched.Quoted:
			shown = `"` + a.fetched.Value + `"`
		}
		if a.doubted() {
			shown += "<" + a.status + ">"
		}
		joined.WriteString(" " + a.fetched.Name + "=" + shown)
	}
	return joined.String()
}
