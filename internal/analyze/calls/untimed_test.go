package calls_test

import (
	"testing"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
	. "github.com/uprobe/uprobe/internal/test/modeltest"
)

// gJumps is a table in which g leaves by a jump that is not followed.
func gJumps() *model.Table {
	table := ownExits()
	table.Probes[2*g+1].Tail = true
	return table
}

func TestTailJumpLeavesCallUntimed(t *testing.T) {
	r := start(t, gJumps())
	r.onCall = func(c *calls.Call) {
		if c.Outcome != calls.Untimed {
			t.Errorf("the outcome is %s", c.Outcome)
		}
		if c.Exit != nil {
			t.Error("the call has an exit")
		}
		if c.Duration+c.Self+c.Own != 0 {
			t.Errorf("the call has times: %v, %v, %v", c.Duration, c.Self, c.Own)
		}
	}
	r.enter(g, 900, 1)
	r.exit(g, 900, 1)
	totals := r.close()
	if got, want := totals.Headline(totals.Exact(1)), "1 call in 1ns, 1 untimed, none lost"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCallWithoutDurationBoundsOnlyItsParentsSelfTime(t *testing.T) {
	for name, leave := range map[string]func(*run){
		"untimed":   func(r *run) { r.exit(g, 700, 3) },
		"longjmped": func(*run) {},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, gJumps())
			atMost := map[string]bool{}
			r.onCall = func(c *calls.Call) { atMost[r.name(&c.Entry)] = c.SelfAtMost }
			r.enter(h, 900, 1)
			r.enter(f, 800, 2)
			r.enter(g, 700, 3)
			leave(r)
			r.exit(f, 800, 2)
			r.enter(f, 800, 4)
			r.exit(f, 800, 4)
			r.exit(h, 900, 1)
			r.close()
			for call, want := range map[string]bool{"h1": false, "f2": true, "f4": false} {
				if atMost[call] != want {
					t.Errorf("SelfAtMost of %s is %v", call, atMost[call])
				}
			}
		})
	}
}

func TestFilterOnResultsPassesNoCallWithoutOne(t *testing.T) {
	for name, filter := range map[string]func(*model.Table){
		"known to the table": func(table *model.Table) { table.FiltersResults = true },
		"known to a site":    func(table *model.Table) { table.Probes[2*f+1].Filter = Above(0) },
	} {
		t.Run(name, func(t *testing.T) {
			table := gJumps()
			filter(table)
			r := start(t, table)
			r.exit(g, 900, 1) // its entry came before tracing
			r.enter(g, 900, 2)
			r.exit(g, 900, 2)
			r.enter(f, 900, 3) // unwound
			r.enter(f, 900, 4)
			r.exit(f, 900, 4)
			r.enter(h, 900, 5) // still running
			r.want("f4=f4")
			if got := r.Totals().Resultless; got != 3 {
				t.Errorf("%d calls were left out, want 3", got)
			}
		})
	}
}
