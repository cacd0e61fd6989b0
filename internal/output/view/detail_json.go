package view

import (
	"strconv"

	"github.com/uprobe/uprobe/internal/model"
)

const detailsKey = `,"arg_detail":{`

// appendDetailsJSON appends the rich forms of an event's values, under the names that arg_status has for them.
// It appends nothing if none applies. exit may be nil.
func appendDetailsJSON(dst []byte, first, exit *model.Hit) []byte {
	start := len(dst)
	dst = append(dst, detailsKey...)
	if !first.Probe.Leaves() {
		for i := range first.Probe.Values {
			arg := &first.Probe.Values[i]
			dst = arg.AppendDetailJSON(dst, arg.Name, &first.Slots)
		}
	}
	if exit != nil {
		results := exit.Probe.Values
		for i := range results {
			name := "ret"
			if len(results) > 1 {
				name = "rets[" + strconv.Itoa(i) + "]"
			}
			dst = results[i].AppendDetailJSON(dst, name, &exit.Slots)
		}
	}
	for _, v := range exit.After() {
		dst = v.AppendDetailJSON(dst, model.AfterPrefix+v.Name, &exit.Slots)
	}
	if len(dst) == start+len(detailsKey) {
		return dst[:start]
	}
	return append(dst, '}')
}
