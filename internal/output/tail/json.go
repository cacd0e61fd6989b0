package tail

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/text"
)

const (
	fault = "(fault)"
	// resultArg is what `add` calls a single result.
	resultArg = "ret"
)

func appendJSON(dst []byte, l line) []byte {
	switch l.Kind {
	case events.Hit:
		return appendHit(dst, l)
	case events.Lost:
		dst = appendIfKnown(append(dst, `{"type":"lost","cpu":`...), int64(l.CPU), l.CPU >= 0)
		dst = appendIfKnown(append(dst, `,"count":`...), l.Lost, l.Lost != events.LostUnknown)
	case events.Unparsed:
		dst = text.AppendJSON(append(dst, `{"type":"unparsed","line":`...), l.Line)
	default:
		dst = text.AppendJSON(append(dst, `{"type":"stack","line":`...), l.Line)
	}
	return append(dst, '}')
}

func appendIfKnown(dst []byte, n int64, known bool) []byte {
	if !known {
		return append(dst, "null"...)
	}
	return strconv.AppendInt(dst, n, 10)
}

func appendHit(dst []byte, l line) []byte {
	kind, path, function := "hit", "", ""
	if l.site != nil {
		path, function = l.site.Path, l.site.Func
	}
	returns := l.Return || l.site != nil && l.site.Return
	if returns {
		kind = "return"
	}
	dst = fmt.Appendf(dst, `{"type":%q,"time_ns":%d,"cpu":%d,"pid":`, kind, l.Time, l.CPU)
	dst = fmt.Appendf(appendIfKnown(dst, int64(l.PID), l.PID != 0), `,"tid":%d`, l.TID)
	for _, field := range [...][2]string{{"comm", l.Comm}, {"event", l.Name}, {"path", path}, {"func", function}} {
		dst = text.AppendJSON(appendKey(dst, field[0]), field[1])
	}
	if l.Address != 0 {
		dst = text.AppendJSON(appendKey(dst, "address"), text.Hex(l.Address).String())
	} else {
		dst = text.AppendJSON(appendKey(dst, "text"), l.Body)
	}
	if l.site != nil && l.site.Approximate {
		dst = append(appendKey(dst, "approximate"), "true"...)
	}
	if l.caller != "" {
		dst = text.AppendJSON(appendKey(dst, "caller"), l.caller)
	}
	args := l.args()
	dst = append(appendKey(dst, "args"), '{')
	for _, a := range args {
		dst = appendArg(appendKey(dst, a.Name), a)
	}
	dst = append(dst, '}')
	if i := slices.IndexFunc(args, func(a arg) bool { return a.Name == resultArg }); i >= 0 && returns {
		dst = appendArg(appendKey(dst, "ret"), args[i])
	}
	return append(appendStatus(dst, args, l.Truncated), '}')
}

func appendStatus(dst []byte, args []arg, truncated bool) []byte {
	opened := false
	for i, a := range args {
		status := a.status
		switch {
		case faulted(a.Arg):
			status = "fault"
		case status == "" && truncated && i == len(args)-1:
			status = "truncated"
		case status == "":
			continue
		}
		if !opened {
			dst = append(appendKey(dst, "arg_status"), '{')
			opened = true
		}
		dst = text.AppendJSON(appendKey(dst, a.Name), status)
	}
	if opened {
		dst = append(dst, '}')
	}
	return dst
}

func appendArg(dst []byte, a arg) []byte {
	if a.withheld() {
		return append(dst, "null"...)
	}
	return appendValue(dst, a.Arg)
}

func faulted(arg events.Arg) bool { return !arg.Quoted && arg.Value == fault }

func appendKey(dst []byte, key string) []byte {
	if dst[len(dst)-1] != '{' {
		dst = append(dst, ',')
	}
	return append(text.AppendJSON(dst, key), ':')
}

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
	separator := byte('[')
	for element := range strings.SplitSeq(list, ",") {
		dst, separator = appendValue(append(dst, separator), events.Arg{Value: element}), ','
	}
	return append(dst, ']')
}
