package aggregate

import "github.com/uprobe/uprobe/internal/model"

const (
	// MaxTreeDepth is the length of the longest path. A deeper frame takes the place of the last.
	MaxTreeDepth = 256
	// MaxTreeBytes bounds a tree together with pprof's copy of it, which spells out each path.
	MaxTreeBytes = 32 << 20

	// What counts against that bound: each node, each frame of its path, each name, and each copy of a name's text.
	nodeBytes  = 320
	levelBytes = 20
	nameBytes  = 400
	nameCopies = 4
)

// NameID is an index into [Tree.Names].
type NameID int32

type nodeID int32

// root is above the outermost frames, and has no name.
const root nodeID = 0

// paths stores the nodes and names of a [Tree], within its bounds.
type paths struct {
	nodes    []Node
	children map[edge]nodeID
	names    []string
	nameIDs  map[string]NameID
	bytes    int

	appendFrame func([]byte, model.Frame) []byte
	scratch     []byte
}

type edge struct {
	parent nodeID
	name   NameID
}

func newPaths(appendFrame func([]byte, model.Frame) []byte) paths {
	return paths{
		nodes:       []Node{root: {}},
		children:    map[edge]nodeID{},
		nameIDs:     map[string]NameID{},
		appendFrame: appendFrame,
	}
}

func (p *paths) full() bool { return p.bytes > MaxTreeBytes }

func (p *paths) intern(name string) NameID {
	id, known := p.nameIDs[name]
	if !known {
		id = NameID(len(p.names))
		p.names = append(p.names, name)
		p.nameIDs[name] = id
	}
	return id
}

// child returns a node, and adds it if need be, whatever the bounds.
func (p *paths) child(parent nodeID, name NameID) nodeID {
	id, known := p.children[edge{parent, name}]
	if !known {
		id = nodeID(len(p.nodes))
		depth := p.nodes[parent].Depth + 1
		p.nodes = append(p.nodes, Node{Name: name, Depth: depth, parent: parent})
		p.children[edge{parent, name}] = id
		p.bytes += nodeBytes + depth*levelBytes
	}
	return id
}

// overflow returns the node for a function's events whose paths do not fit.
func (p *paths) overflow(name NameID) nodeID {
	return p.child(p.child(root, p.intern(OverflowFrame)), name)
}

// descend is child within the bounds. It reports false if the node would be new and there is no room.
func (p *paths) descend(parent nodeID, name NameID) (id nodeID, fits bool) {
	if p.nodes[parent].Depth == MaxTreeDepth {
		parent = p.nodes[parent].parent
	}
	if id, known := p.children[edge{parent, name}]; known {
		return id, true
	}
	if p.full() {
		return root, false
	}
	return p.child(parent, name), true
}

// descendFrame is descend for a frame whose name may be new too.
func (p *paths) descendFrame(parent nodeID, frame model.Frame) (id nodeID, fits bool) {
	p.scratch = p.appendFrame(p.scratch[:0], frame)
	name, known := p.nameIDs[string(p.scratch)]
	if !known {
		if p.full() {
			return root, false
		}
		name = p.intern(string(p.scratch))
		p.bytes += nameBytes + nameCopies*len(p.scratch)
	}
	return p.descend(parent, name)
}
