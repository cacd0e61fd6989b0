package serve

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
)

func TestKeysBecomeLabelNames(t *testing.T) {
	got, err := KeyLabels([]string{"comm", "req->id", "path=arg1:cstring", "ret", "args.pid", "ns::limit:int", "*p"})
	want := []string{"comm", "arg_req_id", "arg_path", "ret", "arg_pid", "arg_ns_limit", "arg_p"}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q and %v", got, err)
	}
	for _, keys := range [][]string{{"stack"}, {"p", "*p"}} {
		if got, err := KeyLabels(keys); err == nil {
			t.Errorf("%q became %q", keys, got)
		}
	}
}

func TestGroupedSeriesAreBoundedAndOnlyGrow(t *testing.T) {
	var notices []string
	m, err := newGroupedMetrics(aggregate.Grouping{By: []string{"comm"}}, false, 2, func(line string) { notices = append(notices, line) })
	if err != nil {
		t.Fatal(err)
	}
	now := time.Now()
	add := func(comms ...string) {
		for _, comm := range comms {
			m.add("app", "f", []string{comm}, &groupRow{Counts: aggregate.Counts{Hits: 1}}, now)
		}
	}
	line := func(comm, count string) string {
		return `uprobe_grouped_calls_total{binary="app",comm="` + comm + `",function="f"} ` + count
	}
	add("a", "b", "c", "d", "a")
	wantLines(t, newHandler(m), line("a", "2"), line("b", "1"), line(other, "2"))

	now = now.Add(staleAfter)
	add("a", "late", "later")
	page := wantLines(t, newHandler(m), line("a", "3"), line("late", "1"), line(other, "3"))
	if strings.Contains(page, `comm="b"`) || len(notices) != 1 {
		t.Errorf("the notices are %q, and the page:\n%s", notices, page)
	}
}
