package aggregate

const (
	// MaxTreeDepth is the length of the longest path. A deeper frame takes the place of the last.
	MaxTreeDepth = 256
	// MaxTreeBytes bounds a tree together with pprof's copy of it, which spells out each path.
	MaxTreeBytes = 32 << 20

	// What counts against that bound: each node, each frame of its path, each label, and each copy of a label's text.
	nodeBytes   = 400
	levelBytes  = 20
	labelBytes  = 800
	labelCopies = 4
)

// Label is a frame as an output shows it. Two frames are the same when their labels are.
type Label struct {
	Name string
	// The rest is as in [model.Frame], and empty where the output has no use for it.
	Path, File string
	Line       int
	Inlined    bool
}

// LabelID is an index into [Tree.Labels].
type LabelID int32

type nodeID int32

// root is above the outermost frames, and has no name.
const root nodeID = 0

// paths stores the nodes and labels of a [Tree], within its bounds.
type paths struct {
	nodes    []Node
	children map[edge]nodeID
	labels   []Label
	labelIDs map[Label]LabelID
	bytes    int
}

type edge struct {
	parent nodeID
	label  LabelID
}

func newPaths() paths {
	return paths{nodes: []Node{root: {}}, children: map[edge]nodeID{}, labelIDs: map[Label]LabelID{}}
}

func (p *paths) full() bool { return p.bytes > MaxTreeBytes }

// intern returns a label's number, and adds it if need be, whatever the bounds.
func (p *paths) intern(label Label) LabelID {
	id, known := p.labelIDs[label]
	if !known {
		id = LabelID(len(p.labels))
		p.labels = append(p.labels, label)
		p.labelIDs[label] = id
		p.bytes += labelBytes + labelCopies*(len(label.Name)+len(label.File))
	}
	return id
}

// child returns a node, and adds it if need be, whatever the bounds.
func (p *paths) child(parent nodeID, label LabelID) nodeID {
	id, known := p.children[edge{parent, label}]
	if !known {
		id = nodeID(len(p.nodes))
		depth := p.nodes[parent].Depth + 1
		p.nodes = append(p.nodes, Node{Label: label, Depth: depth, parent: parent})
		p.children[edge{parent, label}] = id
		p.bytes += nodeBytes + depth*levelBytes
	}
	return id
}

// overflow returns the node for a function's events whose paths do not fit.
func (p *paths) overflow(name string) nodeID {
	return p.child(p.child(root, p.intern(Label{Name: OverflowFrame})), p.intern(Label{Name: name}))
}

// descend is child within the bounds. It reports false if the node would be new and there is no room.
func (p *paths) descend(parent nodeID, label Label) (id nodeID, fits bool) {
	if p.nodes[parent].Depth == MaxTreeDepth {
		parent = p.nodes[parent].parent
	}
	if labelID, known := p.labelIDs[label]; known {
		if id, known := p.children[edge{parent, labelID}]; known {
			return id, true
		}
	}
	if p.full() {
		return root, false
	}
	return p.child(parent, p.intern(label)), true
}
