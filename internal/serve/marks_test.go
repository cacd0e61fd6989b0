package serve

import (
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/serve/metric"
	"github.com/uprobe/uprobe/internal/test/modeltest"
)

func TestUntimedCallsAndApproximateHitsHaveTheirOwnSeries(t *testing.T) {
	table := modeltest.Pairs("f", "f", "g")
	table.Probes[1].Tail = true
	table.Probes[2].Role, table.Funcs[1].Approximate = model.RoleHit, true
	table.Probes[4] = table.Probes[5]
	table.Probes[4].Role, table.Probes[5].Role, table.Probes[5].Tail = model.RoleReturn, model.RoleReturn, true
	registry := new(metric.Registry)
	s, err := pipeline.New(table, modeltest.Names{}, newSink(newCallMetrics(registry, 10, nil).binary("app")), 0)
	if err != nil {
		t.Fatal(err)
	}
	for i, site := range []int{0, 1, 2, 2, 4, 5, 5, 5} {
		if err := s.Record(modeltest.Fetched{Time: uint64(1000 + i), Tid: 100, Probe: site, SP: 900}.Record()); err != nil {
			t.Fatal(err)
		}
	}
	page := wantLines(t, &handler{metrics: registry, scrapes: make(chan struct{}, maxScrapes)},
		`uprobe_calls_total{binary="app",function="f"} 1`,
		`uprobe_untimed_calls_total{binary="app",function="f"} 1`,
		`uprobe_call_duration_seconds_count{binary="app",function="f"} 0`,
		`uprobe_call_duration_seconds_sum{binary="app",function="f"} 0`,
		`uprobe_approximate_hits_total{binary="app",function="f"} 2`,
		`uprobe_calls_total{binary="app",function="g%return"} 1`,
		`uprobe_untimed_calls_total{binary="app",function="g%return"} 3`)
	if strings.Contains(page, `reason="untimed"`) {
		t.Error("an untimed call counts as unfinished")
	}
}
