package recording

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/model"
	. "github.com/uprobe/uprobe/internal/test/modeltest"
)

func TestRecordingKeepsTheMarks(t *testing.T) {
	table := Pairs("f", "g")
	table.FiltersResults, table.Probes[1].Tail, table.Funcs[1].Approximate = true, true, true
	var file bytes.Buffer
	w, err := pipeline.New(table, Names{}, NewWriter(&file, Options{}), 0)
	if err != nil {
		t.Fatal(err)
	}
	if err := w.Close(model.End{}); err != nil {
		t.Fatal(err)
	}
	reader, err := NewReader(&file)
	if err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(reader.Table, table) {
		t.Errorf("read %+v, wrote %+v", reader.Table, table)
	}
}
