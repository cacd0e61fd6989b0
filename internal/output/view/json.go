package view

import (
	"strconv"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/output/envelope"
	"github.com/uprobe/uprobe/internal/text"
)

// The functions here leave their object open, for a view to add its own keys.

func appendFuncJSON(dst []byte, fn model.Func) []byte {
	dst = envelope.AppendFunc(dst, fn.Path, fn.Name)
	return envelope.AppendApproximate(dst, fn.Approximate)
}

func appendCallerJSON(dst []byte, hit *model.Hit) []byte {
	if hit.Caller.Address != 0 {
		return appendFrameJSON(append(dst, `,"caller":`...), hit.Caller)
	}
	return append(dst, `,"caller":null`...)
}

// appendPointJSON appends a hit that is not part of a call.
func (f *format) appendPointJSON(dst []byte, hit *model.Hit) []byte {
	kind := envelope.PointType(hit.Probe.Leaves(), hit.Probe.Tail)
	var exit *model.Hit
	if kind == envelope.Return {
		exit = hit
	}
	return f.appendEventJSON(dst, kind, hit, exit, hit.Probe.Tail)
}

func (f *format) appendCallJSON(dst []byte, c *calls.Call) []byte {
	switch c.Outcome {
	case calls.Returned:
		dst = f.appendEventJSON(dst, envelope.Call, &c.Entry, c.Exit, false)
		dst = envelope.AppendNumber(dst, `,"duration_ns":`, c.Duration)
		return appendInflatedJSON(dst, c)
	case calls.Untimed:
		dst = f.appendEventJSON(dst, envelope.Call, &c.Entry, nil, true)
		return append(dst, `,"duration_ns":null`...)
	default:
		dst = f.appendEventJSON(dst, envelope.Unfinished, &c.Entry, nil, false)
		dst = text.AppendJSON(append(dst, `,"reason":`...), c.Outcome.String())
		return appendLastedJSON(dst, c)
	}
}

// appendEventJSON takes the arguments from first, unless that is an exit. exit is nil unless the function returned.
func (f *format) appendEventJSON(dst []byte, kind envelope.Type, first, exit *model.Hit, untimed bool) []byte {
	site := f.site(first)
	dst = envelope.OpenEvent(dst, kind, first.Time, first.CPU)
	dst = f.times.appendJSON(dst, first.Time)
	dst = f.appendTask(dst, first)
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
	// Appending a value sets Flawed if it has a status, which spares most events a second pass.
	first.Slots.Flawed, first.Slots.Detailed = false, false
	if exit != nil {
		exit.Slots.Detailed = false
	}
	for i := range args {
		arg := &site.args[i]
		dst = arg.value.AppendJSON(append(dst, arg.label...), &first.Slots)
	}
	dst = append(dst, `},"arg_status":{`...)
	for i := 0; first.Slots.Flawed && i < len(args); i++ {
		dst = args[i].AppendStatusJSON(dst, args[i].Name, &first.Slots)
	}
	dst = appendAfterStatusJSON(dst, exit)
	switch {
	case untimed:
		dst = f.appendNoResultsJSON(dst, first.Probe.Func)
		dst = envelope.AppendUntimed(dst)
	case exit == nil:
		dst = append(dst, '}')
	default:
		dst = appendResultsJSON(dst, exit)
	}
	dst = appendHexJSON(appendAfterJSON(dst, exit), args, first, exit)
	if first.Slots.Detailed || exit != nil && exit.Slots.Detailed {
		dst = appendDetailsJSON(dst, first, exit)
	}
	if f.caller {
		dst = appendCallerJSON(dst, first)
	}
	if f.stack {
		dst = f.stacks.Append(dst, first.Stack)
	}
	return dst
}

// appendStatus appends a member of arg_status.
func appendStatus(dst []byte, name, status string) []byte {
	return text.AppendJSON(envelope.AppendKey(dst, name), status)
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
		dst = values[i].AppendJSON(envelope.Separate(dst), &exit.Slots)
	}
	return append(dst, ']')
}

// appendLossJSON appends a whole line.
func (f *format) appendLossJSON(dst []byte, loss model.Loss) []byte {
	dst = envelope.OpenEvent(dst, envelope.Lost, loss.Time, loss.CPU)
	dst = f.times.appendJSON(dst, loss.Time)
	if loss.Cause != "" {
		dst = text.AppendJSON(append(dst, `,"reason":`...), string(loss.Cause))
	}
	if loss.Pid > 0 {
		dst = envelope.AppendPid(dst, loss.Pid)
	}
	dst = envelope.AppendIfKnown(dst, `,"count":`, loss.Count, loss.Count >= 0)
	return append(dst, "}\n"...)
}
