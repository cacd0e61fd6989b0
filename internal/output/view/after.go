package view

import (
	"encoding/hex"
	"unicode/utf8"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/output/envelope"
	"github.com/uprobe/uprobe/internal/text"
)

// appendAfter appends `  after: buf="text", n=4`, or nothing.
func appendAfter(dst []byte, exit *model.Hit) []byte {
	separator := "  after: "
	for _, v := range exit.After() {
		dst = append(text.AppendEscaped(append(dst, separator...), v.Name), '=')
		dst = v.AppendText(dst, &exit.Slots)
		separator = ", "
	}
	return dst
}

// appendAfterStatusJSON adds to arg_status, which is open. The exit may be nil.
func appendAfterStatusJSON(dst []byte, exit *model.Hit) []byte {
	for _, v := range exit.After() {
		if v.Status(&exit.Slots) != "" {
			dst = v.AppendStatusJSON(dst, model.AfterPrefix+v.Name, &exit.Slots)
		}
	}
	return dst
}

// appendAfterJSON appends the key after, if the function has such values at all.
func appendAfterJSON(dst []byte, exit *model.Hit) []byte {
	if exit == nil || len(exit.Probe.After) == 0 {
		return dst
	}
	dst = append(dst, `,"after":{`...)
	for _, v := range exit.After() {
		dst = v.AppendJSON(envelope.AppendKey(dst, v.Name), &exit.Slots)
	}
	return append(dst, '}')
}

// appendHexJSON appends the key hex, with the exact bytes of any buffers that a JSON string cannot hold.
func appendHexJSON(dst []byte, args []value.Value, first, exit *model.Hit) []byte {
	start := len(dst)
	add := func(prefix string, v *value.Value, slots *value.Slots) {
		data := v.Buffer(slots)
		if utf8.Valid(data) {
			return
		}
		if len(dst) == start {
			dst = append(dst, `,"hex":{`...)
		}
		dst = append(envelope.AppendKey(dst, prefix+v.Name), '"')
		dst = append(hex.AppendEncode(dst, data), '"')
	}
	for i := range args {
		add("", &args[i], &first.Slots)
	}
	for _, v := range exit.After() {
		add(model.AfterPrefix, v, &exit.Slots)
	}
	if len(dst) == start {
		return dst
	}
	return append(dst, '}')
}
