package view

import (
	"math"
	"reflect"
	"testing"

	"github.com/uprobe/uprobe/internal/model"
	. "github.com/uprobe/uprobe/internal/test/modeltest"
)

// Under a limit, the pipeline passes hits on one by one. Without one, it adds up those that it can.
func TestCountIsTheSameWhenAddedUpEarly(t *testing.T) {
	table := Points("plain", "filtered", "approximate", "twice", "then")
	table.Probes[1].Filter = Above(50)
	table.Funcs[2].Approximate = true
	table.Probes[3].Then = new(4)
	records := []*model.Record{{Time: begin, Lost: 3}, {Time: begin, Data: []byte("no record at all")}}
	for i := range 100 {
		records = append(records, at(uint64(i), 100, i%4, 900, int64(i)))
	}
	options := Options{Kind: Count, JSON: true}
	got, gotSummary := show(t, table, options, records...)
	want, wantSummary := showUpTo(t, math.MaxUint64, table, options, records...)
	same(t, got, want)
	if !reflect.DeepEqual(gotSummary, wantSummary) {
		t.Errorf("got %+v, want %+v", gotSummary, wantSummary)
	}
}
