package calls_test

import (
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/model"
	. "github.com/uprobe/uprobe/internal/test/modeltest"
)

func (r *run) process(kind model.ProcessEventKind, pid int) {
	r.now++
	if err := r.Process(model.ProcessEvent{Kind: kind, Time: r.now, Pid: pid, RawTid: pid}); err != nil {
		r.Fatal(err)
	}
}

func TestExecEndsTheCallsOfEveryThreadOfItsProcess(t *testing.T) {
	for name, stacks := range map[string]bool{"at once": false, "behind hits that wait for stacks": true} {
		t.Run(name, func(t *testing.T) {
			table := ownExits()
			if stacks {
				table.Stacks, table.Formats = true, append(table.Formats, StackFormat())
			}
			r := start(t, table)
			r.enter(f, 900, 1)
			r.probe.Tid = 101
			r.enter(g, 500, 2)
			r.probe.Tid = 200 // another process
			r.enter(h, 900, 3)
			r.process(model.Exec, 100)
			r.exit(h, 900, 3)
			r.probe.Tid = 100
			r.enter(f, 800, 4) // lower on the stack, so it would look nested
			r.exit(f, 800, 4)
			r.want("g2:exec f1:exec h3=h3 f4=f4")
		})
	}
}

func TestEscapeIsALossThatEndsNoOtherCall(t *testing.T) {
	r := start(t, ownExits())
	r.enter(f, 900, 1)
	r.process(model.Escape, 200)
	r.exit(f, 900, 1)
	r.want("lost f1=f1")
	totals := r.Totals()
	if totals.Complete() {
		t.Error("the totals claim to be complete")
	}
	if warnings := strings.Join(totals.Warnings(), "\n"); strings.Contains(warnings, "--buffer") {
		t.Errorf("the advice does not fit: %s", warnings)
	}
}
