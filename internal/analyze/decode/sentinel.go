package decode

import (
	"slices"
	"strings"

	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/model"
)

// stringsBeforeSentinel returns the places of the format's string words, the sentinel's last, or nil if it has none.
func (l *layout) stringsBeforeSentinel(format *events.Format) (words []field) {
	for _, f := range format.Fields {
		if !strings.HasPrefix(f.Type, "__data_loc") || f.Size != 4 {
			continue
		}
		words = append(words, l.newField(f.Offset, f.Size))
		if f.Name == model.SentinelField {
			return words
		}
	}
	return nil
}

// withoutOverrun returns the record with any string that took the others' room marked as unread, like them.
// See [model.SentinelField].
func (d *Decoder) withoutOverrun(data []byte, event *eventLayout) []byte {
	const lengthShift = 16
	sentinel := len(event.strings) - 1
	for i, word := range slices.Backward(event.strings) {
		if d.layout.read(data, &word)>>lengthShift == 0 {
			continue
		}
		if i == sentinel {
			return data
		}
		d.repaired = append(d.repaired[:0], data...)
		clear(d.repaired[word.offset:][:word.size])
		return d.repaired
	}
	return data
}
