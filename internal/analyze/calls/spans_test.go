package calls_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
	. "github.com/uprobe/uprobe/internal/test/modeltest"
)

// The probes of [withSpan] after those of f, g and h.
const setjmp, longjmp, catch, point = 6, 7, 8, 9

// withSpan returns a table in which f is a span, and g and h are functions. It also has a point p.
func withSpan(span model.SpanEnd) *model.Table {
	table := Pairs("f", "g", "h")
	table.Probes[0].Span, table.Probes[1].Span = &span, &span
	for _, role := range []model.Role{model.RoleSetjmp, model.RoleLongjmp, model.RoleCatch} {
		table.Probes = append(table.Probes, model.Probe{Event: "e", Role: role, SP: "sp"})
	}
	p := Points("f", "g", "h", "p")
	table.Funcs, table.Probes = p.Funcs, append(table.Probes, p.Probes[3])
	return table
}

func keyed() *model.Table { return withSpan(model.SpanEnd{Key: &Pairs("f").Probes[0].Values[0]}) }

// within has a function or the span enclose the others, and be hidden itself.
func within(fn int) *model.Table {
	table := withSpan(model.SpanEnd{})
	for _, id := range []int{2 * fn, 2*fn + 1} {
		table.Probes[id].Within, table.Probes[id].Hidden = true, true
	}
	return table
}

// move is a hit of a probe at a stack position, with a value, in a thread. Probe -1 is a loss.
type move struct {
	probe int
	sp    uint64
	n     int64
	tid   int
}

var loss = move{probe: -1}

func in(fn int, sp uint64, n int64) move    { return move{2 * fn, sp, n, 100} }
func out(fn int, sp uint64, n int64) move   { return move{2*fn + 1, sp, n, 100} }
func at(probe int, sp uint64, n int64) move { return move{probe, sp, n, 100} }

func (s move) on(tid int) move {
	s.tid = tid
	return s
}

func (r *run) play(moves ...move) {
	for _, s := range moves {
		if s != loss {
			r.probe.Tid = s.tid
			r.fire(s.probe, s.sp, s.n)
		} else if err := r.Record(&model.Record{Time: r.now, Lost: 1}); err != nil {
			r.Fatal(err)
		}
	}
}

func TestSpansAndWithin(t *testing.T) {
	plain := func() *model.Table { return withSpan(model.SpanEnd{}) }
	inFrame := func() *model.Table { return withSpan(model.SpanEnd{InFrame: true}) }
	filtered := plain()
	filtered.Filtered, filtered.Probes[0].Filter = true, Above(1)
	for _, c := range []struct {
		name  string
		table *model.Table
		moves []move
		want  string
	}{
		{"spans nest in one frame", plain(),
			[]move{in(f, 50, 1), in(f, 50, 2), out(f, 50, 3), out(f, 50, 4)}, "f1/f2=f3 f1=f4"},
		{"spans and calls nest in each other", plain(),
			[]move{in(g, 90, 1), in(f, 50, 2), in(h, 50, 3), out(h, 50, 3), out(f, 50, 2), out(g, 90, 1)},
			"g1/f2/h3=h3 g1/f2=f2 g1=g1"},
		{"a span outlasts the call that began it", plain(),
			[]move{in(g, 90, 1), in(f, 50, 2), out(g, 90, 1), out(f, 90, 2)}, "g1=g1 f2=f2"},
		{"threads do not share spans", plain(),
			[]move{in(f, 50, 1), out(f, 50, 2).on(101)}, "?f2 f1:no_return"},
		{"a start that fails the filter keeps its own end", filtered,
			[]move{in(f, 50, 2), in(f, 50, 1), out(f, 50, 1), out(f, 50, 2)}, "f2=f2"},
		{"nothing pairs across a loss", plain(),
			[]move{in(f, 50, 1), loss, out(f, 50, 2), in(f, 50, 3), out(f, 50, 3)}, "f1:events_lost lost ?f2 f3=f3"},

		{"a frame starts again", inFrame(),
			[]move{in(f, 50, 1), in(f, 50, 2), out(f, 50, 2)}, "f1:no_end f2=f2"},
		{"an inner frame misses its end", inFrame(),
			[]move{in(f, 90, 1), in(f, 50, 2), out(f, 90, 1)}, "f1/f2:no_end f1=f1"},
		{"an inner frame misses its start", inFrame(),
			[]move{in(f, 90, 1), out(f, 50, 2), out(f, 90, 1)}, "?f2 f1=f1"},
		{"an interpreter nests in one frame", withSpan(model.SpanEnd{InFrame: true, Reenters: true}),
			[]move{in(f, 50, 1), in(f, 50, 2), out(f, 50, 2), out(f, 50, 1)}, "f1/f2=f2 f1=f1"},
		{"an exception leaves the frame", inFrame(),
			[]move{in(f, 50, 1), at(catch, 90, 0), in(f, 40, 2), out(f, 40, 2)}, "f1:unwound f2=f2"},

		{"a longjmp and a new start", plain(),
			[]move{in(f, 50, 1), at(longjmp, 90, 0), in(f, 50, 2), out(f, 50, 2)}, "f1:unwound f2=f2"},
		{"the handler of a longjmp reaches the end", plain(),
			[]move{in(f, 50, 1), at(longjmp, 90, 0), out(f, 80, 1)}, "f1=f1"},
		{"a longjmp spares what began before its setjmp", plain(),
			[]move{in(f, 80, 1), at(setjmp, 90, 0), in(f, 50, 2), at(longjmp, 90, 0), out(f, 80, 1)},
			"f1/f2:unwound f1=f1"},

		{"keys pair across threads in any order", keyed(),
			[]move{in(f, 50, 1), in(f, 50, 2), out(f, 9, 1).on(101), out(f, 9, 3), out(f, 9, 2).on(102)},
			"f1=f1 ?f3 f2=f2"},
		{"a key is used again", keyed(),
			[]move{in(f, 50, 1), in(f, 50, 1), out(f, 50, 1), out(f, 50, 1)}, "f1:no_end f1=f1 ?f1"},
		{"a key crosses to a process that starts none", keyed(),
			[]move{in(f, 50, 1), out(f, 50, 1).on(200)}, "f1=f1"},
		{"processes that both start spans keep their keys apart", keyed(),
			[]move{in(f, 50, 1), in(f, 50, 2).on(200), out(f, 50, 1).on(200), out(f, 50, 1), out(f, 50, 2).on(200)},
			"?f1 f1=f1 f2=f2"},
		{"no key pairs across a loss", keyed(),
			[]move{in(f, 50, 1), loss, out(f, 50, 1)}, "f1:events_lost lost ?f1"},

		{"only what is inside shows", within(g),
			[]move{at(point, 50, 1), in(g, 90, 0), at(point, 50, 2), at(point, 50, 3).on(101), in(h, 50, 4),
				out(h, 50, 4), out(g, 90, 0), in(h, 50, 5), out(h, 50, 5), out(h, 50, 6)}, "?p2 h4=h4"},
		{"recursion ends with the outermost call", within(g),
			[]move{in(g, 90, 0), in(g, 80, 0), out(g, 80, 0), at(point, 50, 1), out(g, 90, 0), at(point, 50, 2)}, "?p1"},
		{"a hit above the call shows that it was left", within(g),
			[]move{in(g, 80, 0), at(point, 90, 1), at(point, 50, 2)}, ""},
		{"a longjmp stays inside, and then leaves", within(g),
			[]move{in(g, 80, 0), at(longjmp, 70, 0), at(point, 50, 1), at(longjmp, 90, 0), at(point, 50, 2)}, "?p1"},
		{"nothing is known to be inside after a loss", within(g),
			[]move{in(g, 80, 0), loss, at(point, 50, 1)}, "lost"},
		{"a span encloses", within(f),
			[]move{in(f, 50, 0), at(point, 90, 1), out(f, 50, 0), at(point, 40, 2)}, "?p1"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := start(t, c.table)
			r.play(c.moves...)
			r.want(c.want)
		})
	}
}

func TestWithinSaysWhatItCouldNotFollow(t *testing.T) {
	r := start(t, within(g))
	r.play(at(point, 50, 1), out(g, 90, 0), in(g, 90, 0), loss, at(point, 50, 2))
	totals := r.close()
	if totals.Outside != 2 || totals.Unfollowed != 2 {
		t.Errorf("%d hits were outside and %d calls not followed, want 2 of each", totals.Outside, totals.Unfollowed)
	}

	r = start(t, within(g))
	r.play(at(point, 50, 1))
	if warnings := strings.Join(r.close().Warnings(), "\n"); !strings.Contains(warnings, "already running") {
		t.Errorf("nothing says that a call may have been open all along: %q", warnings)
	}
}

func TestWithinKnowsWhetherItSawTheJumpOutOfACall(t *testing.T) {
	for name, c := range map[string]struct {
		moves      []move
		overstayed uint64
	}{
		"it lands at a probe":            {[]move{at(longjmp, 95, 0), at(point, 50, 1), in(g, 90, 0)}, 0},
		"it is caught at a probe":        {[]move{at(catch, 95, 0), at(point, 50, 1)}, 0},
		"it returns after a jump inside": {[]move{at(longjmp, 60, 0), out(g, 90, 0)}, 0},
		"it is still running":            {[]move{at(point, 50, 1)}, 0},
		"only the next call shows it":    {[]move{at(point, 50, 1), in(g, 90, 0)}, 1},
		"only a hit higher up shows it":  {[]move{at(point, 50, 1), at(point, 95, 2)}, 1},
		"only a call of setjmp shows it": {[]move{at(point, 50, 1), at(setjmp, 95, 0)}, 1},
	} {
		r := start(t, within(g))
		r.play(in(g, 90, 0))
		r.play(c.moves...)
		if got := r.close().Overstayed; got != c.overstayed {
			t.Errorf("%s: %d calls overstayed, want %d", name, got, c.overstayed)
		}
	}
}

func TestSetjmpsAreNotBlamedOnTailCalls(t *testing.T) {
	r := start(t, withSpan(model.SpanEnd{}))
	r.play(in(f, 90, 0), at(setjmp, 60, 0), at(longjmp, 60, 0), out(f, 90, 0))
	if totals := r.close(); totals.Landings != 2 || totals.Traps != 0 {
		t.Errorf("%d landings and %d traps of tail calls, want 2 and 0", totals.Landings, totals.Traps)
	}
}

func TestOpenSpansAreBounded(t *testing.T) {
	const starts = 2 * calls.MaxOpen
	for _, table := range []*model.Table{withSpan(model.SpanEnd{}), keyed()} {
		r := start(t, table)
		r.onCall = func(*calls.Call) {}
		for n := range int64(starts) {
			r.enter(f, 50, n)
		}
		r.exit(f, 50, starts-1)
		ended := r.close().Calls
		open := ended[calls.Running]
		if ended[calls.Returned] != 1 || open > calls.MaxOpen || open+ended[calls.Forgotten] != starts-1 {
			t.Errorf("of %d starts, the outcomes were %v", starts, ended)
		}
	}
}

// Each span has its own number at both ends, so a wrong pair shows. Calls overlap the spans, and events are lost.
func TestSpansNeverPairWrongly(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		table := withSpan(model.SpanEnd{})
		if seed%2 == 1 {
			table = keyed()
		}
		r := start(t, table)
		r.onCall = func(c *calls.Call) {
			if c.Exit != nil && r.name(&c.Entry) != r.name(c.Exit) {
				t.Errorf("seed %d: %s ended as %s", seed, r.name(&c.Entry), r.name(c.Exit))
			}
		}
		var threads [3]struct{ spans, calls []int64 }
		var starts uint64
		losing := false
		for n := range int64(300) {
			tid := random.IntN(len(threads))
			thread := &threads[tid]
			sp := uint64(10_000 - 16*len(thread.calls))
			var next move
			switch kind := random.IntN(4); {
			case kind == 0 && len(thread.spans) > 0:
				last := len(thread.spans) - 1
				next, thread.spans = out(f, sp, thread.spans[last]), thread.spans[:last]
			case kind == 1 && len(thread.calls) > 0:
				last := len(thread.calls) - 1
				next, thread.calls = out(g, sp, thread.calls[last]), thread.calls[:last]
			case kind == 2:
				next, thread.calls = in(g, sp-16, n), append(thread.calls, n)
			default:
				next, thread.spans = in(f, sp, n), append(thread.spans, n)
			}
			if random.IntN(40) == 0 {
				losing = true
				continue
			}
			if losing {
				r.play(loss)
				losing = false
			}
			if next.probe%2 == 0 {
				starts++
			}
			r.play(next.on(100 + tid))
		}
		if totals := r.close(); totals.Calls[calls.Returned]+totals.Unfinished() != starts {
			t.Errorf("seed %d: of %d starts, the outcomes were %v", seed, starts, totals.Calls)
		}
	}
}
