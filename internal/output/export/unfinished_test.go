package export

import (
	"bufio"
	"strings"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/test/modeltest"
)

// exportStuck exports, with --min 1s, a quick call of "quick" and one of "stuck" that is open for 3 s.
func exportStuck(t *testing.T, format Format) string {
	t.Helper()
	const second = uint64(time.Second)
	table := modeltest.Pairs("quick", "stuck")
	table.Selection.Min = time.Second
	var out strings.Builder
	exporter := New(bufio.NewWriter(&out), Options{Format: format})
	defer exporter.Release()
	p, err := pipeline.New(table, modeltest.Names{}, exporter, 0)
	for probe := 0; err == nil && probe < 3; probe++ {
		err = p.Record(modeltest.Fetched{Time: second, Tid: 1, Probe: probe, SP: 900}.Record())
	}
	if err == nil {
		err = p.Close(model.End{Time: 4 * second})
	}
	if err == nil {
		_, err = exporter.Finish(nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestExportsKeepAStuckCallAndDropAQuickOne(t *testing.T) {
	for format, want := range map[Format]string{
		HTML: `"duration":3000000000`, CSV: "age_ns: 3000000000", Chrome: `"dur":3000000`,
	} {
		got, _, _ := strings.Cut(exportStuck(t, format), `"frames":`) // a page names every function that was entered
		if !strings.Contains(got, want) || strings.Contains(got, `"quick"`) {
			t.Errorf("%s lacks %s, or has the quick call:\n%s", format, want, got[max(len(got)-1000, 0):])
		}
	}
}
