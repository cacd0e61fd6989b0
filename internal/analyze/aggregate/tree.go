package aggregate

import (
	"iter"
	"strings"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/sorting"
)

// The frames that a tree adds to the program's own.
const (
	// OverflowFrame is the root of the events whose paths did not fit the tree.
	OverflowFrame = "[other stacks]"
	// ApproximateFrame is the root of the hits that are not known to equal calls, so that they widen no real frame.
	ApproximateFrame = "[approximate]"
	// UnsplitFrame holds the time of a call that cannot be split between itself and the untimed calls in it.
	UnsplitFrame = "[self or untimed calls]"
	// InflatedFrame holds the time of a call that cannot be split between itself and the probes that fired in it.
	InflatedFrame = "[self or probes]"
)

// Tree adds up events by call path.
//
// A path is the traced calls around an event. A stack supplies the untraced frames above and between them.
// Where it stops short, a [CutFrame] stands for the rest.
type Tree struct {
	funcs     []model.Func
	hasStacks bool
	names     FrameNames
	paths     paths
	placed    model.StackCache[situation, placement]
	keys      treeKeys
	// open holds each call that has not ended, by its ID.
	open   map[uint64]position
	totals TreeTotals
}

// position is the node of an event, and that of its key.
type position struct{ node, key nodeID }

// Node is the end of one path.
type Node struct {
	Label LabelID
	// Depth is 1 for an outermost frame.
	Depth  int
	Counts Counts
	// Self is exact. Time that is only an upper bound goes to a child named [UnsplitFrame] or [InflatedFrame].
	Self time.Duration
	// Sum is empty unless the tree is grouped with one.
	Sum Sum

	parent nodeID
}

// TreeTotals describes a tree as a whole.
type TreeTotals struct {
	// Timed says that some node has self time.
	Timed bool
	// Hits counts the events that were not calls.
	Hits uint64
	// Overflowed counts the events under [OverflowFrame], and TooDeep those that were cut to [MaxTreeDepth].
	Overflowed, TooDeep uint64
	// NotInSum counts the events that had no value to add up.
	NotInSum uint64
	// Paths is the number of nodes, the root included.
	Paths int
}

// FrameNames spells the frames of a tree.
type FrameNames struct {
	// Funcs has a name for each traced function.
	Funcs []string
	// Label describes any frame.
	Label func(model.Frame) Label
}

// NewTree returns an empty tree for the events of a run.
func NewTree(run *model.Table, names FrameNames) *Tree {
	return &Tree{funcs: run.Funcs, hasStacks: run.Stacks, names: names, paths: newPaths(), open: map[uint64]position{}}
}

// AddHit counts a hit that is not part of a call. within is the innermost call around it, or nil.
func (t *Tree) AddHit(hit *model.Hit, within *calls.Call) {
	at := t.place(hit, within).node
	t.addToSum(at, hit, nil)
	t.paths.nodes[at].Counts.addHits(1, hit.Probe, t.funcs)
	t.totals.Hits++
}

// StartCall finds the path of a call at its entry, for the events inside it to go under.
// It must be followed by [Tree.AddCall] or [Tree.DropCall].
func (t *Tree) StartCall(call *calls.Call) {
	t.open[call.ID] = t.place(&call.Entry, call.Parent())
}

// DropCall forgets a call that will not be counted.
func (t *Tree) DropCall(call *calls.Call) { delete(t.open, call.ID) }

// AddCall counts a call that has ended.
func (t *Tree) AddCall(call *calls.Call) {
	at := t.open[call.ID].node
	delete(t.open, call.ID)
	t.addToSum(at, &call.Entry, call.Exit)
	t.paths.nodes[at].Counts.addCall(call)
	if call.Outcome != calls.Returned {
		return
	}
	switch {
	case call.Inflated():
		at = t.boundBelow(at, InflatedFrame)
	case call.SelfAtMost:
		at = t.boundBelow(at, UnsplitFrame)
	}
	t.paths.nodes[at].Self += call.Self
	t.totals.Timed = t.totals.Timed || call.Self > 0
}

func (t *Tree) boundBelow(parent nodeID, name string) nodeID {
	if at, fits := t.paths.descend(parent, Label{Name: name}); fits {
		return at
	}
	return t.paths.overflow(name)
}

// Totals describes the tree so far.
func (t *Tree) Totals() TreeTotals {
	totals := t.totals
	totals.Paths = len(t.paths.nodes)
	return totals
}

// Labels returns the frames, by their [LabelID]. The slice is the tree's own.
func (t *Tree) Labels() []Label { return t.paths.labels }

// Nodes visits each node before its children, and those in the order of their names.
func (t *Tree) Nodes() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		children := t.sortedChildren()
		var visitBelow func(nodeID) bool
		visitBelow = func(parent nodeID) bool {
			for _, id := range children[parent] {
				if !yield(&t.paths.nodes[id]) || !visitBelow(id) {
					return false
				}
			}
			return true
		}
		visitBelow(root)
	}
}

// Path visits the frames of a node's path, from its own to the outermost.
func (t *Tree) Path(node *Node) iter.Seq[LabelID] {
	return func(yield func(LabelID) bool) {
		for at := node; at.Depth > 0; at = &t.paths.nodes[at.parent] {
			if !yield(at.Label) {
				return
			}
		}
	}
}

func (t *Tree) sortedChildren() [][]nodeID {
	nodes, labels := t.paths.nodes, t.paths.labels
	children := make([][]nodeID, len(nodes))
	for id := root + 1; int(id) < len(nodes); id++ {
		parent := nodes[id].parent
		children[parent] = append(children[parent], id)
	}
	byName := func(a, b nodeID) int {
		return strings.Compare(labels[nodes[a].Label].Name, labels[nodes[b].Label].Name)
	}
	for _, ids := range children {
		sorting.Stable(ids, byName)
	}
	return children
}
