package view

import (
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/model"
	. "github.com/uprobe/uprobe/internal/test/modeltest"
)

// markedRun has, inside one call of outer, a call that leaves by a jump and an exact and an approximate inlined copy of outer.
func markedRun() (*model.Table, []*model.Record) {
	table := Pairs("outer", "jumper", "outer")
	table.Probes[3].Tail = true
	table.Funcs[2].Approximate = true
	table.Probes[4].Role = model.RoleHit
	table.Probes[5] = table.Probes[4]
	table.Probes[5].Func = 0
	return table, []*model.Record{
		at(0, 100, 0, 900, 1), at(1, 100, 2, 800, 2), at(2, 100, 3, 800, 99),
		at(3, 100, 4, 800, 3), at(4, 100, 5, 800, 4), at(10, 100, 1, 900, 7),
	}
}

func wantParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func TestMarksAreInTheRow(t *testing.T) {
	for name, c := range map[string]struct {
		options    Options
		text, json []string
	}{
		"trace": {
			Options{Kind: Trace},
			[]string{"jumper(n=2)  untimed (tail call)\n", "outer(n=3)  approximate\n", "outer(n=4)\n"},
			[]string{`"untimed":true,"duration_ns":null`, `"func":"outer","approximate":true,"args":{"n":3}`},
		},
		"count": {
			Options{Kind: Count},
			[]string{"2  outer\n", "1  jumper\n", "1  outer (approximate)\n"},
			[]string{`"func":"outer","count":2,`, `"func":"outer","approximate":true,"count":1,`},
		},
		"count of the top row": {Options{Kind: Count, Top: 1}, []string{"and 2 more rows with 1 event and 1 approximate hit\n"}, nil},
		"count by result": {
			Options{Kind: Count, By: []string{"ret"}},
			[]string{"<no result>"},
			[]string{`"func":"jumper","ret":null,"arg_status":{"ret":"no result"}`},
		},
		"latency": {
			Options{Kind: Latency},
			[]string{"TOTAL  UNTIMED  FUNCTION\n", "10.0µs        1  outer\n", "    0       -       -       -       -       -       -        1  jumper\n"},
			[]string{`"func":"jumper","count":0,"min_ns":null,"p50_ns":null,"p90_ns":null,"p99_ns":null,"max_ns":null,"total_ns":null,"untimed":1,`},
		},
		"graph": {
			Options{Kind: Graph},
			[]string{"    1  10.0µs  <=10.0µs        1  outer\n", "    0       -         -        1  jumper\n"},
			[]string{
				`"duration_ns":null,"id":2,"depth":1,"parent":1,"self_ns":null}`,
				`"self_ns":null,"self_at_most_ns":10000`,
				`"func":"jumper","count":0,"untimed":1,"unfinished":0,"total_ns":null,"self_ns":null`,
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			table, records := markedRun()
			text, summary := show(t, table, c.options, records...)
			wantParts(t, text, c.text...)
			wantParts(t, summary.Lines[0], "3 events and 1 approximate hit in ")
			c.options.JSON = true
			text, _ = show(t, table, c.options, records...)
			wantParts(t, text, c.json...)
		})
	}
}

func TestLoneReturnOnAJumpIsNoReturn(t *testing.T) {
	table := Pairs("f")
	table.Calls = false
	table.Probes[0] = table.Probes[1]
	table.Probes[0].Role, table.Probes[1].Role, table.Probes[1].Tail = model.RoleReturn, model.RoleReturn, true
	records := []*model.Record{at(0, 100, 0, 900, 1), at(1, 100, 1, 900, 2), at(2, 100, 1, 900, 3)}
	got, _ := show(t, table, Options{Kind: Count}, records...)
	same(t, got, "COUNT  FUNCTION\n    2  f (tail call, return not seen)\n    1  f%return\n")
	got, _ = show(t, table, Options{Kind: Trace, JSON: true}, records[1])
	wantParts(t, got, `"type":"jump"`, `"ret":null`)

	table.Probes[0].Filter = Above(0)
	got, _ = show(t, table, Options{Kind: Trace}, records...)
	same(t, got, "10.000000 app[100] f(...) = 1\n")
}

func TestGraphJSONKeepsTheParentOfAnUnfinishedCall(t *testing.T) {
	got, _ := show(t, Pairs("guard", "boom"), Options{Kind: Graph, JSON: true},
		at(0, 100, 0, 900, 1), at(1, 100, 2, 800, 2), at(2, 100, 1, 900, 0))
	wantParts(t, got, `"id":2,"depth":1,"parent":1}`)
}

func TestNoViewPassesACallWithoutResultThroughAFilter(t *testing.T) {
	table := Pairs("outer", "jumper")
	table.Probes[3].Tail, table.FiltersResults = true, true
	for _, kind := range []Kind{Trace, Count, Latency, Graph} {
		got, _ := show(t, table, Options{Kind: kind},
			at(0, 100, 0, 900, 1), at(1, 100, 2, 800, 2), at(2, 100, 3, 800, 0), at(3, 100, 2, 800, 3), at(4, 100, 1, 900, 7))
		wantParts(t, got, "outer")
		if strings.Contains(got, "jumper") {
			t.Errorf("%s shows the call:\n%s", kind, got)
		}
	}
}

func TestInflatedCallsAreMarkedInTheRow(t *testing.T) {
	table := Pairs("walk")
	table.Probes[0].HeadsLoop = true
	table.Probes = append(table.Probes, model.Probe{Event: "e", Role: model.RoleLoop, SP: "sp"})
	records := []*model.Record{at(0, 100, 0, 900, 1)}
	for round := range uint64(20) {
		records = append(records, at(1+2*round, 100, 2, 900, 0), at(2+2*round, 100, 0, 900, 1))
	}
	records = append(records, at(50, 100, 1, 900, 7))
	for kind, want := range map[Kind][2]string{
		Trace:   {"inflated by 20 probe hits", `"inflated":true,"probe_hits":20`},
		Latency: {"walk (1 inflated by probes)", `"inflated":1,`},
		Graph:   {"walk (1 inflated by probes)", `"inflated":1,`},
	} {
		text, _ := show(t, table, Options{Kind: kind}, records...)
		wantParts(t, text, want[0])
		text, _ = show(t, table, Options{Kind: kind, JSON: true}, records...)
		wantParts(t, text, want[1])
	}
}
