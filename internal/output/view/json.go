package view

import (
	"strconv"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/text"
)

// JSON is appended by hand: a run can print millions of objects a second.
// The functions here leave their object open, for a view to add its own keys.

func appendKnown(dst []byte, n int64, known bool) []byte {
	if !known {
		return append(dst, "null"...)
	}
	return strconv.AppendInt(dst, n, 10)
}

// appendNumber appends a key, given with its comma and colon, and a number that is not negative.
func appendNumber[N ~int | ~int64 | ~uint64](dst []byte, key string, n N) []byte {
	return strconv.AppendUint(append(dst, key...), uint64(n), 10)
}

func appendFuncJSON(dst []byte, fn model.Func) []byte {
	dst = text.AppendJSON(append(dst, `,"path":`...), fn.Path)
	dst = text.AppendJSON(append(dst, `,"func":`...), fn.Name)
	if fn.Approximate {
		dst = append(dst, `,"approximate":true`...)
	}
	return dst
}

func appendEventStart(dst []byte, kind string, time uint64, cpu int) []byte {
	dst = appendNumber(append(append(dst, `{"type":"`...), kind...), `","time_ns":`, time)
	return appendKnown(append(dst, `,"cpu":`...), int64(cpu), cpu >= 0)
}

func appendFrameJSON(dst []byte, frame model.Frame) []byte {
	if frame.Name == "" {
		return append(appendHex(append(dst, '"'), frame.Address), '"')
	}
	return text.AppendJSON(dst, frame.Name)
}

func appendCallerJSON(dst []byte, hit *model.Hit) []byte {
	if hit.Caller.Address != 0 {
		return appendFrameJSON(append(dst, `,"caller":`...), hit.Caller)
	}
	return append(dst, `,"caller":null`...)
}

func (f *format) appendPointJSON(dst []byte, hit *model.Hit) []byte {
	switch {
	case hit.Probe.Tail:
		return f.appendEventJSON(dst, "jump", hit, nil, true)
	case hit.Probe.Leaves():
		return f.appendEventJSON(dst, "return", hit, hit, false)
	}
	return f.appendEventJSON(dst, "hit", hit, nil, false)
}

func (f *format) appendCallJSON(dst []byte, c *calls.Call) []byte {
	if c.Outcome == calls.Untimed {
		return append(f.appendEventJSON(dst, "call", &c.Entry, nil, true), `,"duration_ns":null`...)
	}
	if c.Outcome.Unfinished() {
		dst = f.appendEventJSON(dst, "unfinished", &c.Entry, nil, false)
		return append(append(append(dst, `,"reason":"`...), c.Outcome.String()...), '"')
	}
	return appendNumber(f.appendEventJSON(dst, "call", &c.Entry, c.Exit, false), `,"duration_ns":`, c.Duration)
}

// appendEventJSON takes the arguments from first, unless that is an exit. exit is nil unless the function returned.
func (f *format) appendEventJSON(dst []byte, kind string, first, exit *model.Hit, untimed bool) []byte {
	site := f.site(first)
	dst = f.appendTask(appendEventStart(dst, kind, first.Time, first.CPU), first)
	if first.Goroutine != 0 {
		dst = append(appendHex(append(dst, `,"goroutine":"`...), first.Goroutine), '"')
	}
	dst = append(dst, site.name...)
	if first.Probe.ArgsUnknown {
		dst = append(dst, `,"args_unknown":true`...)
	}
	dst = append(dst, `,"args":{`...)
	args := first.Probe.Values
	if first.Probe.Leaves() {
		args = nil
	}
	first.Slots.Flawed = false
	for i := range args {
		dst = args[i].AppendJSON(append(dst, site.labels[i]...), &first.Slots)
	}
	dst = append(dst, `},"arg_status":{`...)
	for i := 0; first.Slots.Flawed && i < len(args); i++ {
		dst = args[i].AppendStatusJSON(dst, args[i].Name, &first.Slots)
	}
	switch {
	case untimed:
		dst = append(f.appendNoResultsJSON(dst, first.Probe.Func), `,"tail_call":true,"untimed":true`...)
	case exit == nil:
		dst = append(dst, '}')
	default:
		dst = appendResultsJSON(dst, exit)
	}
	if f.caller {
		dst = appendCallerJSON(dst, first)
	}
	if f.stack {
		dst = append(dst, `,"stack":[`...)
		for _, frame := range first.Stack {
			dst = appendFrameJSON(separate(dst), frame)
		}
		dst = append(dst, ']')
	}
	return dst
}

// separate appends a comma, unless an object or array has just been opened.
func separate(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '{' || last == '[' {
		return dst
	}
	return append(dst, ',')
}

func appendStatus(dst []byte, name, status string) []byte {
	if status == "" {
		return dst
	}
	return text.AppendJSON(append(text.AppendJSON(separate(dst), name), ':'), status)
}

// appendNoResultsJSON finishes arg_status, then adds a null for what the function would have returned.
func (f *format) appendNoResultsJSON(dst []byte, fn int) []byte {
	switch f.results[fn] {
	case 0:
		return append(dst, '}')
	case 1:
		return append(appendStatus(dst, "ret", "tail call"), `},"ret":null`...)
	}
	return append(appendStatus(dst, "rets", "tail call"), `},"rets":null`...)
}

// appendResultsJSON finishes arg_status, then adds ret or rets.
func appendResultsJSON(dst []byte, exit *model.Hit) []byte {
	values := exit.Probe.Values
	switch {
	case len(values) == 0:
		return append(dst, '}')
	case len(values) == 1:
		dst = values[0].AppendStatusJSON(dst, "ret", &exit.Slots)
		return values[0].AppendJSON(append(dst, `},"ret":`...), &exit.Slots)
	}
	for i := range values {
		if values[i].Status(&exit.Slots) != "" {
			dst = values[i].AppendStatusJSON(dst, "rets["+strconv.Itoa(i)+"]", &exit.Slots)
		}
	}
	dst = append(dst, `},"rets":[`...)
	for i := range values {
		dst = values[i].AppendJSON(separate(dst), &exit.Slots)
	}
	return append(dst, ']')
}
