package view

import (
	"strconv"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/model"
	. "github.com/uprobe/uprobe/internal/test/modeltest"
)

func unwound(table *model.Table) *model.Table {
	table.Stacks = true
	return table
}

func wholeStack() *model.Stack { return Unwound(model.StackWhole, "f:3", "g:10:inlined", "main:20") }

func cutStack() *model.Stack { return Unwound("no unwind table", "f:3", "evil\x1b[2J") }

func hitsWith(stacks ...*model.Stack) (records []*model.Record) {
	for _, stack := range stacks {
		records = append(records, Fetched{Time: begin, Tid: 100}.RecordWith(stack))
	}
	return records
}

func TestStacksInText(t *testing.T) {
	got, _ := show(t, unwound(Points("f")), Options{Kind: Trace, Stack: true}, hitsWith(wholeStack(), cutStack())...)
	same(t, got, `
10.000000 app[100] f(n=0, s="")
              f  app.c:3
              g  app.c:10 (inlined)
              main  app.c:20
10.000000 app[100] f(n=0, s="")
              f  app.c:3
              evil\x1b[2J
              ... (no unwind table)
`)
}

func TestStacksInJSON(t *testing.T) {
	const (
		own   = `{"func":"f","path":"/bin/app","file":"/src/app.c","line":3,"inlined":false}`
		whole = `"stack":["f","g","main"],"frames":[` + own +
			`,{"func":"g","path":"/bin/app","file":"/src/app.c","line":10,"inlined":true}` +
			`,{"func":"main","path":"/bin/app","file":"/src/app.c","line":20,"inlined":false}]`
		cut = `"file":null,"line":null,"inlined":false}],"stack_status":"no unwind table"`
	)
	for _, options := range []Options{{Kind: Trace, Stack: true, JSON: true}, {Kind: Count, By: []string{"stack"}, JSON: true}} {
		got, _ := show(t, unwound(Points("f")), options, hitsWith(wholeStack(), cutStack())...)
		for _, want := range []string{whole, cut} {
			if !strings.Contains(got, want) {
				t.Errorf("%s: %s is missing from:\n%s", options.Kind, want, got)
			}
		}
		if n := strings.Count(got, "stack_status"); n != 1 {
			t.Errorf("%s: %d stacks have a status, want 1", options.Kind, n)
		}
	}
}

func TestCountByStack(t *testing.T) {
	// Another process has the same code at other addresses.
	moved := wholeStack()
	moved.Frames()[2].Address = 0x7000
	otherLine := Unwound(model.StackWhole, "f:3", "g:11:inlined", "main:20")
	records := hitsWith(cutStack(), wholeStack(), moved, otherLine, wholeStack(), cutStack())
	got, _ := show(t, unwound(Points("f")), Options{Kind: Count, By: []string{"stack"}}, records...)
	same(t, got, `
COUNT  FUNCTION
    3  f  app.c:3
         g  app.c:10 (inlined)
         main  app.c:20

    2  f  app.c:3
         evil\x1b[2J
         ... (no unwind table)

    1  f  app.c:3
         g  app.c:11 (inlined)
         main  app.c:20
`)
}

func TestLatencyByStack(t *testing.T) {
	var records []*model.Record
	for i, stack := range []*model.Stack{cutStack(), wholeStack()} {
		start := uint64(100 * i)
		entry := Fetched{Time: begin + start*1000, Tid: 100, SP: 900}
		records = append(records, entry.RecordWith(stack), at(start+1+uint64(i), 100, 1, 900, 0))
	}
	got, _ := show(t, unwound(Pairs("f")), Options{Kind: Latency, By: []string{"stack"}, Top: 1}, records...)
	const stack = "f  app.c:3\n         g  app.c:10 (inlined)\n         main  app.c:20\n"
	for _, want := range []string{"2.00µs  " + stack + "and 1 more row", "\n\n" + stack} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from:\n%s", want, got)
		}
	}
}

func TestCountByStackLosesNoHitToItsBounds(t *testing.T) {
	const hits = 50_000
	var stacks []*model.Stack
	for i := range hits {
		stacks = append(stacks, Unwound(model.StackWhole, "f", "caller"+strconv.Itoa(i)))
	}
	got, summary := show(t, unwound(Points("f")), Options{Kind: Count, By: []string{"stack"}}, hitsWith(stacks...)...)
	fields := strings.Fields(got)
	if fields[4] != otherLabel {
		t.Fatalf("the first row is not that of the other stacks:\n%s", got)
	}
	others, _ := strconv.Atoi(fields[2])
	if want := " with " + strconv.Itoa(hits-others-(shownStacks-1)) + " events"; !strings.Contains(got, want) {
		t.Errorf("%q is missing from:\n%s", want, got)
	}
	if !strings.Contains(strings.Join(summary.Lines, "\n"), "took too many values") {
		t.Errorf("the summary does not explain the row: %q", summary.Lines)
	}
}
