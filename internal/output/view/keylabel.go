package view

import (
	"strings"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
)

// TextNotation spells the values in keys for [PartLabel].
var TextNotation aggregate.Notation = textNotation{}

// PartLabel spells part of a key for a frame or a metric: as in a table, but a whole string has no quotes.
func PartLabel(part aggregate.Part) string {
	shown := string(appendPartText(nil, part))
	if part.Kind == aggregate.Value && strings.HasPrefix(shown, `"`) && strings.HasSuffix(shown, `"`) {
		return shown[1 : len(shown)-1]
	}
	return shown
}
