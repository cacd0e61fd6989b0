package view

import (
	"fmt"
	"strconv"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/text"
)

func appendHex(dst []byte, n uint64) []byte { return strconv.AppendUint(append(dst, "0x"...), n, 16) }

// appendWhen appends the time and the thread, which start a line of the trace view.
func (f *format) appendWhen(dst []byte, hit *model.Hit) []byte {
	dst = append(f.times.appendText(dst, hit.Time), ' ')
	return append(f.appendTask(dst, hit), ' ')
}

// appendBracketed appends [id].
func appendBracketed(dst []byte, id int) []byte {
	dst = strconv.AppendInt(append(dst, '['), int64(id), 10)
	return append(dst, ']')
}

// appendInvocation appends f(a=1, b=2), f(?) if the parameters are unknown, or at an exit f(...).
func (f *format) appendInvocation(dst []byte, hit *model.Hit) []byte {
	site := f.site(hit)
	dst = append(append(dst, site.name...), '(')
	if hit.Probe.Leaves() {
		return append(dst, "...)"...)
	}
	if hit.Probe.ArgsUnknown {
		return append(dst, "?)"...)
	}
	for i := range site.args {
		arg := &site.args[i]
		dst = arg.value.AppendText(append(dst, arg.label...), &hit.Slots)
	}
	return append(dst, ')')
}

// appendResults appends what was read as a function returned.
func (f *format) appendResults(dst []byte, exit *model.Hit) []byte {
	return appendAfter(appendReturned(dst, exit), exit)
}

// appendReturned appends " = 1", " = (1, nil)" or nothing.
func appendReturned(dst []byte, exit *model.Hit) []byte {
	values := exit.Probe.Values
	switch {
	case exit.Probe.Tail:
		return appendUnreturned(dst, calls.Untimed)
	case len(values) == 0:
		return dst
	case len(values) == 1:
		return values[0].AppendText(append(dst, " = "...), &exit.Slots)
	}
	dst = append(dst, " = ("...)
	for i := range values {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		dst = values[i].AppendText(dst, &exit.Slots)
	}
	return append(dst, ')')
}

// appendPoint appends a hit that is not part of a call.
func (f *format) appendPoint(dst []byte, hit *model.Hit) []byte {
	dst = f.appendInvocation(dst, hit)
	if !hit.Probe.Leaves() {
		return dst
	}
	if hit.Probe.Span != nil {
		return append(f.appendResults(dst, hit), "  (start not seen)"...)
	}
	before := len(dst)
	dst = f.appendResults(dst, hit)
	if len(dst) == before {
		dst = append(dst, " returned"...)
	}
	if hit.Probe.Role == model.RoleExit {
		dst = append(dst, "  (entry not seen)"...)
	}
	return dst
}

// appendUnreturned says what became of a call whose return was not seen.
func appendUnreturned(dst []byte, outcome calls.Outcome) []byte {
	if outcome == calls.Untimed {
		return append(dst, "  untimed (tail call)"...)
	}
	dst = append(dst, "  unfinished"...)
	switch outcome {
	case calls.Unwound:
		return append(dst, " (unwound)"...)
	case calls.TooDeep:
		return append(dst, " (too deep for return probes)"...)
	case calls.Gap:
		return append(dst, " (events lost)"...)
	case calls.Execed:
		return append(dst, " (exec)"...)
	case calls.Unended:
		return append(dst, " (end not reached)"...)
	case calls.Forgotten:
		return append(dst, " (too many open calls)"...)
	default:
		return dst
	}
}

// endLine appends the caller, the line's end, and a line for each frame of the stack.
func (f *format) endLine(dst []byte, hit *model.Hit) []byte {
	if f.table.Funcs[hit.Probe.Func].Approximate {
		dst = append(dst, "  approximate"...)
	}
	if f.caller && hit.Caller.Address != 0 {
		dst = appendFrame(append(dst, "  <- "...), hit.Caller)
	}
	if f.stack {
		dst = f.stacks.Append(dst, hit.Stack)
	}
	return append(dst, '\n')
}

func (f *format) appendLoss(dst []byte, loss model.Loss) []byte {
	if f.json {
		return f.appendLossJSON(dst, loss)
	}
	dst = append(f.times.appendText(dst, loss.Time), " LOST "...)
	if loss.Count < 0 {
		dst = append(dst, "an unknown number of events"...)
	} else {
		dst = append(dst, text.Count(loss.Count, "event")...)
	}
	if loss.Cause == model.Escape {
		dst = fmt.Appendf(dst, " as process %d escaped tracing", loss.Pid)
	}
	if loss.CPU >= 0 {
		dst = strconv.AppendInt(append(dst, " on CPU "...), int64(loss.CPU), 10)
	}
	return append(dst, '\n')
}
