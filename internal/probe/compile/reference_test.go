package compile

import (
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/test/modeltest"
)

func TestEarlyRecordingRefusesOnlyWhatAReferenceWouldChange(t *testing.T) {
	number := value.Value{Kind: value.Int}
	optional := value.Value{
		Kind: value.Variant, Labels: []value.Label{{Name: value.Nullopt}},
		Members: []value.Value{{Name: value.Nullopt, Kind: value.Absent}, number},
	}
	pointerTo := func(name string, target value.Value) value.Value {
		return value.Value{Name: name, Kind: value.Pointer, Members: []value.Value{target}}
	}
	values := []value.Value{
		pointerTo("o", value.Value{Kind: value.Struct, Rich: &value.Value{Kind: value.Library, Members: []value.Value{optional}}}),
		pointerTo("n", number),
		pointerTo("req", value.Value{Kind: value.Struct, Members: []value.Value{{Name: "id", Kind: value.Int}}}),
	}
	for filter, refused := range map[string]bool{
		"*o == nullopt": true, "!o": true, "n == 5": true,
		"o == nullopt": false, "*n == 5": false, "req == NULL": false, "(*req).id == 1": false,
	} {
		table := modeltest.Pairs("f")
		table.Probes[0].Values = values
		err := FilterSaved(table, filter)
		if refused != (err != nil) || refused && !strings.Contains(err.Error(), "a pointer or a reference") {
			t.Errorf("%s gave %v", filter, err)
		}
	}
}
