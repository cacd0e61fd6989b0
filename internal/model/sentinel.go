package model

import (
	"slices"
	"strings"

	"github.com/uprobe/uprobe/events"
)

// SentinelField is a short string that ends an event with several strings.
//
// The kernel reserves no room for a string of 4096 bytes or more, and then
// fills the room of all later strings with its start, as if that were the whole
// of it. An empty sentinel gives this away.
const SentinelField = "end"

// stringsBeforeSentinel returns the places of the format's string words, the sentinel's last, or nil if it has none.
func stringsBeforeSentinel(format *events.Format) (words []field) {
	for _, f := range format.Fields {
		if !strings.HasPrefix(f.Type, "__data_loc") || f.Size != 4 {
			continue
		}
		if words = append(words, field{f.Offset, f.Size}); f.Name == SentinelField {
			return words
		}
	}
	return nil
}

// withoutOverrun returns the record with any string that took the others' room marked as unread, like them.
func (d *Decoder) withoutOverrun(data []byte, event *eventLayout) []byte {
	for i, word := range slices.Backward(event.strings) {
		switch {
		case d.layout.read(data, word)>>16 == 0:
			continue
		case i < len(event.strings)-1:
			d.repaired = append(d.repaired[:0], data...)
			clear(d.repaired[word.offset:][:word.size])
			return d.repaired
		}
		break
	}
	return data
}
