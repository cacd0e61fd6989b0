package tail

import (
	"slices"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/attach/lasting"
	"github.com/uprobe/uprobe/internal/output/envelope"
	"github.com/uprobe/uprobe/internal/text"
)

const (
	// fault is the kernel's text for a string that it could not read.
	fault = "(fault)"
	// resultArg is what `add` calls a single result.
	resultArg = "ret"
)

func appendJSON(dst []byte, l line) []byte {
	switch l.event.Kind {
	case events.Hit:
		dst = appendHit(dst, l)
	case events.Lost:
		dst = envelope.AppendCPU(envelope.Open(dst, envelope.Lost), l.event.CPU)
		dst = envelope.AppendIfKnown(dst, `,"count":`, l.event.Lost, l.event.Lost != events.LostUnknown)
	case events.Unparsed:
		dst = appendString(envelope.Open(dst, envelope.Unparsed), "line", l.event.Line)
	default:
		dst = appendString(envelope.Open(dst, envelope.Stack), "line", l.event.Line)
	}
	return append(dst, '}')
}

func appendString(dst []byte, key, value string) []byte {
	return text.AppendJSON(envelope.AppendKey(dst, key), value)
}

// appendHit leaves its object open.
func appendHit(dst []byte, l line) []byte {
	event, probe := l.event, l.probe
	if probe == nil {
		probe = &unknownProbe
	}
	kind := envelope.PointType(event.Return || probe.Return, probe.TailJump)
	dst = envelope.OpenEvent(dst, kind, event.Time, event.CPU)
	dst = envelope.AppendTask(dst, event.PID, event.TID, event.Comm)
	dst = envelope.AppendSite(dst, event.Name, probe.Path, probe.Func)
	if event.Address != 0 {
		dst = appendString(dst, "address", text.Hex(event.Address).String())
	} else {
		dst = appendString(dst, "text", event.Body)
	}
	dst = envelope.AppendApproximate(dst, probe.Approximate)
	if l.caller != "" {
		dst = appendString(dst, "caller", l.caller)
	}
	args := l.args()
	dst = append(dst, `,"args":{`...)
	for _, a := range args {
		dst = appendArg(envelope.AppendKey(dst, a.fetched.Name), a)
	}
	dst = append(dst, '}')
	result := slices.IndexFunc(args, func(a arg) bool { return a.fetched.Name == resultArg })
	if kind == envelope.Return && result >= 0 {
		dst = appendArg(append(dst, `,"ret":`...), args[result])
	}
	if kind == envelope.Jump {
		dst = envelope.AppendUntimed(dst)
	}
	return appendStatus(dst, args, event.Truncated)
}

// unknownProbe stands for that of another kind of event, which has no file and no function.
var unknownProbe lasting.ListedProbe

// appendStatus appends arg_status, if any argument needs it. In a truncated line that is the last.
func appendStatus(dst []byte, args []arg, truncated bool) []byte {
	opened := false
	for i, a := range args {
		status := a.status
		switch {
		case faulted(a.fetched):
			status = "fault"
		case status == "" && (truncated && i == len(args)-1 || a.text != nil && !a.text.Whole()):
			status = "truncated"
		case status == "", a.isEmptyText():
			continue
		}
		if !opened {
			dst = append(dst, `,"arg_status":{`...)
			opened = true
		}
		dst = appendString(dst, a.fetched.Name, status)
	}
	if opened {
		dst = append(dst, '}')
	}
	return dst
}

func appendArg(dst []byte, a arg) []byte {
	switch {
	case a.isEmptyText():
		return append(dst, `""`...)
	case a.withheld():
		return append(dst, "null"...)
	case a.text != nil:
		return text.AppendJSON(dst, a.text.Start)
	}
	return appendValue(dst, a.fetched)
}

func faulted(arg events.Arg) bool { return !arg.Quoted && arg.Value == fault }

// appendValue turns the kernel's text into a string, a number or an array of numbers.
func appendValue(dst []byte, arg events.Arg) []byte {
	if arg.Quoted {
		return text.AppendJSON(dst, arg.Value)
	}
	if n, err := strconv.ParseInt(arg.Value, 10, 64); err == nil {
		return strconv.AppendInt(dst, n, 10)
	}
	if n, err := strconv.ParseUint(arg.Value, 10, 64); err == nil {
		return strconv.AppendUint(dst, n, 10)
	}
	if faulted(arg) {
		return append(dst, "null"...)
	}
	list, isArray := strings.CutPrefix(arg.Value, "{")
	list, closed := strings.CutSuffix(list, "}")
	if !isArray || !closed || strings.ContainsAny(list, `{"'`) {
		return text.AppendJSON(dst, arg.Value)
	}
	dst = append(dst, '[')
	for element := range strings.SplitSeq(list, ",") {
		dst = appendValue(envelope.Separate(dst), events.Arg{Value: element})
	}
	return append(dst, ']')
}
