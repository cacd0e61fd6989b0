package view

import (
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/output/envelope"
	"github.com/uprobe/uprobe/internal/text"
)

const (
	// absentLabel stands for a key or a figure that a row does not have.
	absentLabel = "-"
	// otherLabel is the key of the row for those that did not fit.
	otherLabel = "(other)"
	// noResult is the key of a call that is grouped by a result, and is untimed or unfinished.
	noResult = "no result"
)

// keyTitle heads the column of a dimension.
func keyTitle(dimension *aggregate.Dimension) string {
	if dimension.By == aggregate.ByValue {
		return dimension.ValueName
	}
	return strings.ToUpper(dimension.By.String())
}

// textNotation spells values as the trace view's text does, which includes why they could not be read.
type textNotation struct{}

func (textNotation) AppendValue(dst []byte, v *value.Value, slots *value.Slots) []byte {
	return v.AppendText(dst, slots)
}

func (textNotation) AppendStatus(dst []byte, _ string, _ *value.Value, _ *value.Slots) []byte {
	return dst
}

func appendPartText(dst []byte, part aggregate.Part) []byte {
	switch part.Kind {
	case aggregate.Integer:
		return strconv.AppendUint(dst, part.Number, 10)
	case aggregate.ID, aggregate.Negative:
		return strconv.AppendInt(dst, int64(part.Number), 10)
	case aggregate.Address:
		return appendHex(dst, part.Number)
	case aggregate.Name:
		return text.AppendEscaped(dst, part.Text)
	case aggregate.Value:
		return append(dst, part.Text...)
	case aggregate.NoResult:
		return append(dst, "<"+noResult+">"...)
	default:
		return append(dst, absentLabel...)
	}
}

// jsonNotation spells a value as JSON, and its status as the object for arg_status.
type jsonNotation struct{}

func (jsonNotation) AppendValue(dst []byte, v *value.Value, slots *value.Slots) []byte {
	return v.AppendJSON(dst, slots)
}

func (jsonNotation) AppendStatus(dst []byte, name string, v *value.Value, slots *value.Slots) []byte {
	dst = v.AppendStatusJSON(append(dst, '{'), name, slots)
	return append(dst, '}')
}

// appendPartJSON appends the members that the trace view has for the same property.
func appendPartJSON(dst []byte, dimension *aggregate.Dimension, part aggregate.Part) []byte {
	switch dimension.By {
	case aggregate.ByTid:
		return envelope.AppendTid(dst, int(part.Number))
	case aggregate.ByPid:
		return envelope.AppendPid(dst, int(part.Number))
	case aggregate.ByComm:
		return envelope.AppendComm(dst, part.Text)
	case aggregate.ByCaller:
		dst = append(dst, `,"caller":`...)
		if part.Kind == aggregate.Missing {
			return append(dst, "null"...)
		}
		return appendFrameJSON(dst, model.Frame{Address: part.Number, Func: part.Text})
	default:
		return appendValuePartJSON(dst, dimension.ValueName, part)
	}
}

func appendValuePartJSON(dst []byte, name string, part aggregate.Part) []byte {
	if name == aggregate.ResultName {
		dst = appendPartValueJSON(append(dst, `,"ret":`...), part)
	} else {
		dst = envelope.AppendKey(append(dst, `,"args":{`...), name)
		dst = append(appendPartValueJSON(dst, part), '}')
	}
	dst = append(dst, `,"arg_status":`...)
	switch part.Kind {
	case aggregate.Value:
		return append(dst, part.Status...)
	case aggregate.Missing:
		dst = appendStatus(append(dst, '{'), name, "not at this site")
	case aggregate.NoResult:
		dst = appendStatus(append(dst, '{'), name, noResult)
	default:
		dst = append(dst, '{')
	}
	return append(dst, '}')
}

func appendPartValueJSON(dst []byte, part aggregate.Part) []byte {
	if part.Kind == aggregate.Missing || part.Kind == aggregate.NoResult {
		return append(dst, "null"...)
	}
	// An integer is the same in text, and any other value is already spelled as JSON.
	return appendPartText(dst, part)
}
