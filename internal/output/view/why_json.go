package view

import (
	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/analyze/why"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/output/envelope"
	"github.com/uprobe/uprobe/internal/text"
)

// writeJSON writes the calls that have yet to be, and then the totals.
func (e *explanation) writeJSON(findings []why.Finding, run period) error {
	if top := e.view.options.Top; top > 0 {
		findings = findings[:min(len(findings), top)]
	}
	for i := 0; e.view.options.Min == 0 && i < len(findings); i++ {
		for _, call := range findings[i].Calls {
			if err := e.writeCallJSON(call); err != nil {
				return err
			}
		}
	}
	ended := e.view.progress.Totals()
	losses := aggregate.Losses{Events: ended.Lost + ended.Unseen + ended.Unreadable, UnsizedGaps: ended.UnsizedGaps}
	for i := range findings {
		line := e.view.times().closeRowJSON(e.appendTotalJSON(nil, &findings[i]), run, losses)
		if err := e.view.write(line); err != nil {
			return err
		}
	}
	return nil
}

func (e *explanation) writeCallJSON(call *why.Call) error {
	line := e.format.appendCallJSON(nil, &call.Call)
	line = e.appendSplitJSON(line, call.Split)
	line = e.appendCausesJSON(line, call.Causes, false)
	return e.view.write(append(line, "}\n"...))
}

func (e *explanation) appendTotalJSON(dst []byte, found *why.Finding) []byte {
	dst = appendFuncJSON(envelope.Open(dst, envelope.Total), e.view.table.Funcs[found.Func])
	if found.Other {
		dst = append(dst, `,"other":true`...)
	} else {
		dst = appendKeyJSON(dst, e.by, found.Key)
		if e.view.options.ByStack() {
			dst = appendStackJSON(dst, e.analysis.KeyStack(found.Key))
		}
	}
	if found.Missing.Calls > 0 {
		dst = envelope.AppendNumber(dst, `,"partial":true,"missing_at_most":{"count":`, found.Missing.Calls)
		if !found.Missing.MayBeSlow {
			dst = append(dst, `,"explained":0`...)
		}
		dst = append(dst, '}')
	}
	dst = envelope.AppendNumber(dst, `,"count":`, found.Returned)
	dst = envelope.AppendNumber(dst, `,"untimed":`, found.Untimed)
	dst = envelope.AppendNumber(dst, `,"unfinished":`, found.Unreturned)
	dst = envelope.AppendIfKnown(dst, `,"p50_ns":`, found.Median, found.Returned > 0)
	dst = envelope.AppendNumber(dst, `,"explained":`, found.Slow)
	dst = envelope.AppendNumber(dst, `,"total_ns":`, found.Split.Sum())
	dst = e.appendSplitJSON(dst, found.Split)
	dst = e.appendCausesJSON(dst, found.Causes, true)
	dst = envelope.AppendNumber(dst, `,"others":{"count":`, found.Others)
	dst = envelope.AppendNumber(dst, `,"total_ns":`, found.OthersSplit.Sum())
	return append(e.appendSplitJSON(dst, found.OthersSplit), '}')
}

func (e *explanation) appendSplitJSON(dst []byte, split why.Split) []byte {
	for state, spent := range split {
		dst = envelope.AppendNumber(dst, `,"`+why.State(state).String()+`_ns":`, spent)
	}
	if e.view.table.States == model.Switches {
		dst = append(dst, `,"blocked_includes_runnable":true`...)
	}
	return dst
}

func (e *explanation) appendCausesJSON(dst []byte, causes []why.Share, withCalls bool) []byte {
	dst = append(dst, `,"causes":[`...)
	for i := range causes {
		cause := &causes[i]
		dst = text.AppendJSON(append(envelope.Separate(dst), `{"state":`...), cause.State.String())
		dst = envelope.AppendNumber(dst, `,"ns":`, cause.Time)
		if withCalls && !cause.Rest {
			dst = envelope.AppendNumber(dst, `,"calls":`, cause.Calls)
		}
		dst = append(appendCauseJSON(dst, cause), '}')
	}
	return append(dst, ']')
}

func appendCauseJSON(dst []byte, cause *why.Share) []byte {
	dst = appendStackJSON(dst, cause.Stack)
	if cause.Rest {
		dst = append(dst, `,"other":true`...)
	}
	if cause.State == why.OnCPU {
		dst = envelope.AppendNumber(dst, `,"samples":`, cause.Samples)
	}
	if cause.Reason != "" {
		dst = text.AppendJSON(append(dst, `,"reason":`...), string(cause.Reason))
	}
	if cause.IncludesRunnable {
		dst = append(dst, `,"includes_runnable":true`...)
	}
	switch {
	case cause.Quota != "":
		dst = text.AppendJSON(append(dst, `,"quota":`...), cause.Quota)
	case cause.Other == model.Task{}:
	case cause.State == why.Runnable:
		dst = append(appendOtherJSON(append(dst, `,"rival":`...), cause.Other), '}')
	default:
		dst = appendOtherJSON(append(dst, `,"waker":`...), cause.Other)
		dst = append(appendStackJSON(dst, cause.OtherStack), '}')
	}
	return dst
}

// appendOtherJSON leaves its object open.
func appendOtherJSON(dst []byte, task model.Task) []byte {
	dst = envelope.AppendIfKnown(dst, `{"tid":`, task.Tid, task.Tid != 0)
	if task.Goroutine != 0 {
		dst = append(appendHex(append(dst, `,"goroutine":"`...), task.Goroutine), '"')
	}
	return envelope.AppendComm(envelope.AppendPid(dst, task.Pid), task.Comm)
}
