package aggregate

import (
	"fmt"

	"github.com/uprobe/uprobe/internal/model"
)

// treeKeys is how a [Tree] is grouped.
type treeKeys struct {
	// dimensions each give a path one of its outermost frames, which spell names.
	dimensions []Dimension
	notation   Notation
	spell      func(*Dimension, Part) string
	sum        *Amount
	// nodes holds the innermost of those frames, by their key.
	nodes   map[string]nodeID
	scratch []byte
}

// Group has the tree add up a grouping's Sum, and put each event under a frame for each of its keys but the stack.
// Call it before the first event.
func (t *Tree) Group(run *model.Table, g Grouping, notation Notation, spell func(*Dimension, Part) string) error {
	query, err := NewQuery[NoDescription](run, g)
	if err != nil {
		return err
	}
	t.keys = treeKeys{notation: notation, spell: spell, sum: query.Sum, nodes: map[string]nodeID{}}
	for _, dimension := range query.Dimensions {
		switch {
		case dimension.By == ByStack:
		case dimension.NeedsExits && dimension.By == ByValue:
			return fmt.Errorf("a flame graph cannot be split by %s, which is known only once a call has ended; "+
				"choose calls with --filter instead", dimension.ValueName)
		default:
			t.keys.dimensions = append(t.keys.dimensions, dimension)
		}
	}
	return nil
}

// Summed returns what the nodes' sums are of, or nil.
func (t *Tree) Summed() *Amount { return t.keys.sum }

// keyNode returns the node under which the paths of a hit's key start. It reports false if there is no room for it.
func (t *Tree) keyNode(hit *model.Hit) (at nodeID, fits bool) {
	k := &t.keys
	if len(k.dimensions) == 0 {
		return root, true
	}
	k.scratch = k.scratch[:0]
	for i := range k.dimensions {
		k.scratch = k.dimensions[i].appendPart(k.scratch, hit, nil, k.notation)
	}
	if at, known := k.nodes[string(k.scratch)]; known {
		return at, true
	}
	key := Key(k.scratch)
	for i, part := range key.Parts() {
		at, fits = t.paths.descend(at, Label{Name: k.spell(&k.dimensions[i], part)})
		if !fits {
			return root, false
		}
	}
	if !t.paths.full() { // keys that read alike share their nodes, so they count towards the bound themselves
		k.nodes[string(key)] = at
		t.paths.bytes += nodeBytes + len(key)
	}
	return at, true
}

// addToSum takes a hit, or the two ends of a call. exit may be nil.
func (t *Tree) addToSum(at nodeID, hit, exit *model.Hit) {
	if t.keys.sum == nil || hit.Probe.Role == model.RoleExit { // count too leaves out an exit without its entry
		return
	}
	if n, known := t.keys.sum.of(hit, exit); known {
		t.paths.nodes[at].Sum.Add(n)
	} else {
		t.totals.NotInSum++
	}
}
