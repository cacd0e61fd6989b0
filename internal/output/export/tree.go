package export

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/text"
)

const (
	// maxTreeBytes bounds the tree together with pprof's copy of it, which spells out each path.
	maxTreeBytes = 32 << 20
	nodeBytes    = 320
	levelBytes   = 20
	nameBytes    = 400

	maxTreeDepth = 256
	overflowName = "[other stacks]"
	// approximateName is the root of the hits that are not known to equal calls, so that they widen no real frame.
	approximateName = "[approximate]"
	// unsplitName holds the time of a call that cannot be split between itself and the calls in it that have no duration.
	unsplitName = "[self or untimed calls]"

	root = 0
)

// tree adds a run up by call path, for pprof, folded and the flame graph.
//
// A path is the traced calls around an event. A stack supplies the untraced frames above and between them;
// it cannot replace them, as a walk of frame pointers may skip a function or stop short.
type tree struct {
	*run
	nodes    []node
	children map[edge]int32
	names    []string
	nameIDs  map[string]int32
	// funcNames are the names of the traced functions, which no bound applies to.
	funcNames []int32
	// open holds the node of each call that has not ended.
	open    map[uint64]int32
	scratch []byte
	bytes   int

	timed                bool
	hits, spilt, tooDeep uint64
}

type edge struct{ parent, name int32 }

type node struct {
	edge
	depth int
	// count is of exact hits and returned calls.
	count, untimed, unfinished, approximate uint64
	self                                    time.Duration
}

func (n *node) events() uint64 { return n.count + n.untimed + n.unfinished + n.approximate }

func newTree(r *run) *tree {
	t := &tree{run: r, nodes: make([]node, 1), children: map[edge]int32{}, nameIDs: map[string]int32{}, open: map[uint64]int32{}}
	for _, label := range r.labels {
		t.funcNames = append(t.funcNames, t.intern(label))
	}
	return t
}

func (t *tree) intern(name string) int32 {
	id, ok := t.nameIDs[name]
	if !ok {
		id = int32(len(t.names))
		t.names, t.nameIDs[name] = append(t.names, name), id
	}
	return id
}

func (t *tree) add(e edge) int32 {
	id, ok := t.children[e]
	if !ok {
		id = int32(len(t.nodes))
		depth := t.nodes[e.parent].depth + 1
		t.nodes, t.children[e] = append(t.nodes, node{edge: e, depth: depth}), id
		t.bytes += nodeBytes + depth*levelBytes
	}
	return id
}

// descend reports false if the node would be new and the tree is full.
func (t *tree) descend(parent, name int32) (int32, bool) {
	if t.nodes[parent].depth == maxTreeDepth {
		parent = t.nodes[parent].parent
	}
	if id, ok := t.children[edge{parent, name}]; ok || t.bytes > maxTreeBytes {
		return id, ok
	}
	return t.add(edge{parent, name}), true
}

func (t *tree) descendFrame(parent int32, frame model.Frame) (int32, bool) {
	t.scratch = appendFrame(t.scratch[:0], frame)
	name, ok := t.nameIDs[string(t.scratch)]
	if !ok {
		if t.bytes > maxTreeBytes {
			return 0, false
		}
		name = t.intern(string(t.scratch))
		t.bytes += nameBytes + 4*len(t.scratch)
	}
	return t.descend(parent, name)
}

// place returns the node of a hit or entry.
func (t *tree) place(hit *model.Hit, within *calls.Call) int32 {
	at, ok := int32(root), true
	if t.approximate(hit) {
		at, within = t.add(edge{root, t.intern(approximateName)}), nil
	}
	if within != nil {
		at = t.open[within.ID]
	}
	var caller [1]model.Frame
	frames := t.framesBetween(hit, within, caller[:0])
	if t.nodes[at].depth+len(frames) >= maxTreeDepth {
		t.tooDeep++
	}
	for i := len(frames) - 1; i >= 0 && ok; i-- {
		at, ok = t.descendFrame(at, frames[i])
	}
	name := t.funcNames[hit.Probe.Func]
	if ok {
		at, ok = t.descend(at, name)
	}
	if !ok {
		t.spilt++
		at = t.add(edge{t.add(edge{root, t.intern(overflowName)}), name})
	}
	return at
}

// framesBetween returns what is known of the untraced frames above a hit, innermost first, up to the call around it.
func (t *tree) framesBetween(hit *model.Hit, within *calls.Call, spare []model.Frame) []model.Frame {
	above := hit.Stack[min(1, len(hit.Stack)):]
	if hit.Caller.Name != "" {
		spare = append(spare, hit.Caller)
	}
	switch {
	case within == nil && len(above) > 0:
		return above
	case within == nil:
		return spare
	case hit.Probe.Role == model.RoleEntry && hit.Probe.SP != "" && hit.Position == within.Entry.Position:
		return nil // a tail call, whose return address is that of the call around it
	}
	outer := t.table.Funcs[within.Entry.Probe.Func].Name
	if i := slices.IndexFunc(above, func(f model.Frame) bool { return f.Name == outer }); i >= 0 {
		return above[:i]
	}
	if hit.Caller.Name == outer || hit.Caller.Address == within.Entry.Caller.Address {
		return nil
	}
	return spare
}

func (t *tree) Hit(hit *model.Hit, within *calls.Call) error {
	at := t.place(hit, within)
	switch {
	case t.approximate(hit):
		t.nodes[at].approximate++
	case hit.Probe.Tail:
		t.nodes[at].untimed++
	default:
		t.nodes[at].count++
	}
	t.hits++
	return nil
}

func (t *tree) Start(c *calls.Call) error {
	t.open[c.ID] = t.place(&c.Entry, c.Parent())
	return nil
}

func (t *tree) Call(c *calls.Call) error {
	at := t.open[c.ID]
	delete(t.open, c.ID)
	switch {
	case c.Outcome == calls.Untimed:
		t.nodes[at].untimed++
	case c.Outcome.Unfinished():
		t.nodes[at].unfinished++
	default:
		t.nodes[at].count++
		if c.SelfAtMost {
			at = t.unsplitBelow(at)
		}
		t.nodes[at].self += c.Self
		t.timed = t.timed || c.Self > 0
	}
	return nil
}

func (t *tree) unsplitBelow(parent int32) int32 {
	name := t.intern(unsplitName)
	if at, ok := t.descend(parent, name); ok {
		return at
	}
	return t.add(edge{t.add(edge{root, t.intern(overflowName)}), name})
}

func (t *tree) Leave(c *calls.Call) error {
	if c.FilteredOut {
		delete(t.open, c.ID)
	}
	return nil
}

func (*tree) Lost(model.Loss) error { return nil }

func (t *tree) caveats() (lines []string) {
	if t.spilt > 0 {
		lines = append(lines, fmt.Sprintf("%s went under %s, as the first %d call paths filled the %d MB kept for them",
			text.Count(t.spilt, "event"), overflowName, len(t.nodes), maxTreeBytes>>20))
	}
	if t.tooDeep > 0 {
		lines = append(lines, fmt.Sprintf("%s deeper than %d frames went to that depth", text.Count(t.tooDeep, "event"), maxTreeDepth))
	}
	return lines
}

// sorted returns each node's children in the order of their names.
func (t *tree) sorted() [][]int32 {
	children := make([][]int32, len(t.nodes))
	for id := 1; id < len(t.nodes); id++ {
		parent := t.nodes[id].parent
		children[parent] = append(children[parent], int32(id))
	}
	for _, ids := range children {
		slices.SortFunc(ids, func(a, b int32) int { return strings.Compare(t.names[t.nodes[a].name], t.names[t.nodes[b].name]) })
	}
	return children
}

// walk visits every node but the root, each before its children.
func (t *tree) walk(visit func(*node)) {
	children := t.sorted()
	var below func(int32)
	below = func(parent int32) {
		for _, id := range children[parent] {
			visit(&t.nodes[id])
			below(id)
		}
	}
	below(root)
}
