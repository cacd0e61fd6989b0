package view

import (
	"strings"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/output/envelope"
	"github.com/uprobe/uprobe/internal/text"
)

// jsonNotation spells a value as JSON, and the rest as members of arg_status and arg_detail.
type jsonNotation struct{}

func (jsonNotation) AppendValue(dst []byte, v *value.Value, slots *value.Slots) []byte {
	return v.AppendJSON(dst, slots)
}

func (jsonNotation) AppendStatus(dst []byte, name string, v *value.Value, slots *value.Slots) []byte {
	// The brace keeps a comma from coming before the first member.
	start := len(dst)
	dst = v.AppendStatusJSON(append(dst, '{'), name, slots)
	return append(dst[:start], dst[start+1:]...)
}

func (jsonNotation) AppendDetail(dst []byte, name string, v *value.Value, slots *value.Slots) []byte {
	start := len(dst)
	dst = v.AppendDetailJSON(append(dst, '{'), name, slots)
	return append(dst[:start], dst[start+1:]...)
}

// appendKeyJSON appends the members that the trace view has for the same properties. It leaves a stack out.
func appendKeyJSON(dst []byte, dimensions []aggregate.Dimension, key aggregate.Key) []byte {
	args, statuses, globals := []byte(`,"args":{`), []byte(`,"arg_status":{`), []byte(`,"globals":{`)
	details := []byte(detailsKey)
	hasArgs, hasValues, hasGlobals := false, false, false
	for i, part := range key.Parts() {
		by, name := dimensions[i].By, dimensions[i].ValueName
		if by != aggregate.ByValue {
			dst = appendPropertyJSON(dst, by, part)
			continue
		}
		if name == aggregate.ResultName {
			dst = appendPartValueJSON(append(dst, `,"ret":`...), part)
		} else {
			args = appendPartValueJSON(envelope.AppendKey(args, name), part)
			hasArgs = true
		}
		statuses = appendPartStatusJSON(statuses, name, part)
		if part.Detail != "" {
			details = append(envelope.Separate(details), part.Detail...)
		}
		hasValues = true
		if part.Kind == aggregate.Pointer && part.Text != "" {
			globals = text.AppendJSON(envelope.AppendKey(globals, name), part.Text)
			hasGlobals = true
		}
	}
	if hasArgs {
		dst = append(append(dst, args...), '}')
	}
	if hasValues {
		dst = append(append(dst, statuses...), '}')
	}
	if len(details) > len(detailsKey) {
		dst = append(append(dst, details...), '}')
	}
	if hasGlobals {
		dst = append(append(dst, globals...), '}')
	}
	return dst
}

func appendPropertyJSON(dst []byte, by aggregate.By, part aggregate.Part) []byte {
	switch by {
	case aggregate.ByTid:
		return envelope.AppendTid(dst, int(part.Number))
	case aggregate.ByPid:
		return envelope.AppendPid(dst, int(part.Number))
	case aggregate.ByComm:
		return envelope.AppendComm(dst, part.Text)
	case aggregate.ByCgroup:
		path, isApproximate := strings.CutSuffix(part.Text, model.ApproximateCgroup)
		if isApproximate {
			dst = append(dst, `,"cgroup_approximate":true`...)
		}
		return appendStringOrNull(append(dst, `,"cgroup":`...), path)
	case aggregate.ByCaller:
		dst = append(dst, `,"caller":`...)
		if part.Kind == aggregate.Missing {
			return append(dst, "null"...)
		}
		return appendFrameJSON(dst, model.Frame{Address: part.Number, Func: part.Text})
	default:
		return dst
	}
}

func appendPartValueJSON(dst []byte, part aggregate.Part) []byte {
	if part.Kind == aggregate.Missing || part.Kind == aggregate.NoResult {
		return append(dst, "null"...)
	}
	if part.Kind == aggregate.Pointer {
		return append(appendHex(append(dst, '"'), part.Number), '"')
	}
	// An integer is the same in text, and any other value is already spelled as JSON.
	return appendPartText(dst, part)
}

// appendPartStatusJSON adds to an open arg_status.
func appendPartStatusJSON(dst []byte, name string, part aggregate.Part) []byte {
	switch {
	case part.Kind == aggregate.Missing:
		return appendStatus(dst, name, "not at this site")
	case part.Kind == aggregate.NoResult:
		return appendStatus(dst, name, noResult)
	case part.Status != "":
		return append(envelope.Separate(dst), part.Status...)
	}
	return dst
}
