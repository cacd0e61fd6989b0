package aggregate

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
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
// A path is the traced calls around an event. A stack supplies the untraced frames above and between them;
// it cannot replace them, as a walk of frame pointers may skip a function or stop short.
type Tree struct {
	funcs []model.Func
	paths paths
	// funcNames holds the name of each traced function. No bound applies to these.
	funcNames []NameID
	// open holds the node of each call that has not ended, by the call's ID.
	open   map[uint64]nodeID
	totals TreeTotals
}

// Node is the end of one path.
type Node struct {
	Name NameID
	// Depth is 1 for an outermost frame.
	Depth  int
	Counts Counts
	// Self is exact. Time that is only an upper bound goes to a child named [UnsplitFrame] or [InflatedFrame].
	Self time.Duration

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
	// Paths is the number of nodes, the root included.
	Paths int
}

// FrameNames spells the frames of a tree. Two are the same frame when the output would show them alike.
type FrameNames struct {
	// Funcs has a name for each traced function.
	Funcs []string
	// AppendFrame appends that of any other frame.
	AppendFrame func(dst []byte, frame model.Frame) []byte
}

// NewTree returns an empty tree for the events of a run.
func NewTree(run *model.Table, names FrameNames) *Tree {
	t := &Tree{funcs: run.Funcs, paths: newPaths(names.AppendFrame), open: map[uint64]nodeID{}}
	for _, name := range names.Funcs {
		t.funcNames = append(t.funcNames, t.paths.intern(name))
	}
	return t
}

// AddHit counts a hit that is not part of a call. within is the innermost call around it, or nil.
func (t *Tree) AddHit(hit *model.Hit, within *calls.Call) {
	at := t.place(hit, within)
	t.paths.nodes[at].Counts.addHit(hit, t.funcs)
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
	at := t.open[call.ID]
	delete(t.open, call.ID)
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

func (t *Tree) boundBelow(parent nodeID, frame string) nodeID {
	name := t.paths.intern(frame)
	if at, fits := t.paths.descend(parent, name); fits {
		return at
	}
	return t.paths.overflow(name)
}

// place returns the node of a hit or an entry.
func (t *Tree) place(hit *model.Hit, within *calls.Call) nodeID {
	at := root
	switch {
	case t.funcs[hit.Probe.Func].Approximate:
		at = t.paths.child(root, t.paths.intern(ApproximateFrame))
		within = nil
	case within != nil:
		at = t.open[within.ID]
	}
	var room [1]model.Frame
	frames := t.framesBetween(hit, within, room[:0])
	if t.paths.nodes[at].Depth+len(frames) >= MaxTreeDepth {
		t.totals.TooDeep++
	}
	fits := true
	for i := len(frames) - 1; i >= 0 && fits; i-- {
		at, fits = t.paths.descendFrame(at, frames[i])
	}
	name := t.funcNames[hit.Probe.Func]
	if fits {
		at, fits = t.paths.descend(at, name)
	}
	if !fits {
		t.totals.Overflowed++
		return t.paths.overflow(name)
	}
	return at
}

// framesBetween returns what is known of the untraced frames above a hit, innermost first, up to the call around it.
// room is an empty slice to return the caller alone in.
func (t *Tree) framesBetween(hit *model.Hit, within *calls.Call, room []model.Frame) []model.Frame {
	frames := hit.Stack.Frames()
	above := frames[min(1, len(frames)):]
	caller := room
	if hit.Caller.Func != "" {
		caller = append(caller, hit.Caller)
	}
	switch {
	case within == nil && len(above) > 0:
		return above
	case within == nil:
		return caller
	case hit.Probe.Role == model.RoleEntry && hit.Probe.SP != "" && hit.Position == within.Entry.Position:
		return nil // a tail call, whose return address is that of the call around it
	}
	outer := t.funcs[within.Entry.Probe.Func].Name
	if i := slices.IndexFunc(above, func(frame model.Frame) bool { return frame.Func == outer }); i >= 0 {
		return above[:i]
	}
	if hit.Caller.Func == outer || hit.Caller.Address == within.Entry.Caller.Address {
		return nil
	}
	return caller
}

// Totals describes the tree so far.
func (t *Tree) Totals() TreeTotals {
	totals := t.totals
	totals.Paths = len(t.paths.nodes)
	return totals
}

// Names returns the names of the frames, by their [NameID]. The slice is the tree's own.
func (t *Tree) Names() []string { return t.paths.names }

// FuncName returns the name of a traced function.
func (t *Tree) FuncName(fn int) NameID { return t.funcNames[fn] }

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
func (t *Tree) Path(node *Node) iter.Seq[NameID] {
	return func(yield func(NameID) bool) {
		for at := node; at.Depth > 0; at = &t.paths.nodes[at.parent] {
			if !yield(at.Name) {
				return
			}
		}
	}
}

func (t *Tree) sortedChildren() [][]nodeID {
	nodes, names := t.paths.nodes, t.paths.names
	children := make([][]nodeID, len(nodes))
	for id := root + 1; int(id) < len(nodes); id++ {
		parent := nodes[id].parent
		children[parent] = append(children[parent], id)
	}
	byName := func(a, b nodeID) int { return strings.Compare(names[nodes[a].Name], names[nodes[b].Name]) }
	for _, ids := range children {
		slices.SortFunc(ids, byName)
	}
	return children
}
