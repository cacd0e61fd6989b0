package view

import (
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/text"
)

const (
	// absentLabel stands for a key or a figure that a row does not have.
	absentLabel = "-"
	// otherLabel is the key of the row for those that did not fit.
	otherLabel = "(other)"
	// noResult is the key of a call that is grouped by a result, and is untimed or unfinished.
	noResult = "no result"
	// cellBreak parts the cells of a key in text. Escaping keeps it out of them.
	cellBreak = "\x00"
	// addressBreak comes between the name of a global and its address, which is shown only where the name is not enough.
	addressBreak = "\x01"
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

func (textNotation) AppendDetail(dst []byte, _ string, _ *value.Value, _ *value.Slots) []byte {
	return dst
}

// appendKeyText appends a cell for each part of a key. That of a stack is empty.
func appendKeyText(dst []byte, key aggregate.Key) []byte {
	for i, part := range key.Parts() {
		if i > 0 {
			dst = append(dst, cellBreak...)
		}
		if part.Kind != aggregate.Stack {
			dst = appendPartText(dst, part)
		}
		if part.Kind == aggregate.Pointer && part.Text != "" {
			dst = appendHex(append(dst, addressBreak...), part.Number)
		}
	}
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
	case aggregate.Pointer:
		if part.Text == "" {
			return appendHex(dst, part.Number)
		}
		return text.AppendEscaped(dst, part.Text)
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
