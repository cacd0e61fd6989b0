package aggregate

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
)

func newTestTree() *Tree {
	return NewTree(run, FrameNames{
		Funcs: []string{"f", "g", "line"},
		Label: func(frame model.Frame) Label { return Label{Name: frame.Func} },
	})
}

// stacked takes the callers of a hit, innermost first.
func stacked(probe int, callers ...string) *model.Hit {
	hit := hitAt(probe, "")
	frames := []model.Frame{{Func: run.Funcs[hit.Probe.Func].Name}}
	for _, name := range callers {
		frames = append(frames, model.Frame{Func: name})
	}
	hit.Stack = model.NewStack(frames, model.StackWhole)
	return hit
}

type pathSums struct {
	counts Counts
	self   time.Duration
}

// sumsByPath returns the nodes that hold something, by paths such as "main;f".
func sumsByPath(tree *Tree) map[string]pathSums {
	all := map[string]pathSums{}
	for node := range tree.Nodes() {
		var path []string
		for label := range tree.Path(node) {
			path = slices.Insert(path, 0, tree.Labels()[label].Name)
		}
		if sums := (pathSums{node.Counts, node.Self}); sums != (pathSums{}) {
			all[strings.Join(path, ";")] = sums
		}
	}
	return all
}

func TestPaths(t *testing.T) {
	outer := returned(stacked(enterG, "main"), "", 10)
	bounded := returned(stacked(enterG, "main"), "", 10)
	bounded.SelfAtMost = true
	for name, c := range map[string]struct {
		call *calls.Call
		hit  *model.Hit
		want map[string]pathSums
	}{
		"frames between a call and a hit": {outer, stacked(inlinedF, "b", "a", "g", "main"), map[string]pathSums{
			"main;g":       {Counts{Returned: 1}, 10},
			"main;g;a;b;f": {Counts{Hits: 1}, 0},
		}},
		"a stack that skips the call": {outer, stacked(inlinedF, "main"), map[string]pathSums{
			"main;g":   {Counts{Returned: 1}, 10},
			"main;g;f": {Counts{Hits: 1}, 0},
		}},
		"an approximate hit": {outer, stacked(approximateLine, "g"), map[string]pathSums{
			"main;g":               {Counts{Returned: 1}, 10},
			"[approximate];g;line": {Counts{Approximate: 1}, 0},
		}},
		"self time that is a bound": {bounded, stacked(jumpF, "g"), map[string]pathSums{
			"main;g":                         {Counts{Returned: 1}, 0},
			"main;g;f":                       {Counts{Jumps: 1}, 0},
			"main;g;[self or untimed calls]": {Counts{}, 10},
		}},
	} {
		tree := newTestTree()
		tree.StartCall(c.call)
		tree.AddHit(c.hit, c.call)
		tree.AddCall(c.call)
		if got := sumsByPath(tree); !maps.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestTreeMatchesAMapOfPaths(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		tree, want := newTestTree(), map[string]pathSums{}
		for range 300 {
			path := "f"
			callers := make([]string, random.IntN(5))
			for i := range callers {
				callers[i] = []string{"a", "b", "f"}[random.IntN(3)]
				path = callers[i] + ";" + path
			}
			call := returned(stacked(enterF, callers...), "", time.Duration(random.IntN(100)))
			tree.StartCall(call)
			tree.AddCall(call)
			want[path] = pathSums{Counts{Returned: want[path].counts.Returned + 1}, want[path].self + call.Self}
		}
		if got := sumsByPath(tree); !maps.Equal(got, want) {
			t.Fatalf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}

func TestAFullTreeLosesNoEvent(t *testing.T) {
	const hits = 40_000
	tree := newTestTree()
	for i := range hits {
		tree.AddHit(stacked(inlinedF, strconv.Itoa(i)), nil)
	}
	sums, overflowed := sumsByPath(tree), tree.Totals().Overflowed
	if overflowed == 0 {
		t.Fatal("the tree has no bound")
	}
	if got := sums[OverflowFrame+";f"].counts.Hits; got != overflowed {
		t.Errorf("%d hits are under %s, want %d", got, OverflowFrame, overflowed)
	}
	if kept := uint64(len(sums) - 1); kept+overflowed != hits {
		t.Errorf("%d hits have paths and %d overflowed, of %d", kept, overflowed, hits)
	}
}
