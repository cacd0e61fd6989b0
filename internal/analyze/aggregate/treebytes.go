package aggregate

import (
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
)

// blockBytes is what a tree of blocks adds up.
var blockBytes = Amount{source: source{ValueName: "bytes"}}

// AddBlocks counts blocks of memory under the whole of a stack, as hits whose sum is their bytes.
func (t *Tree) AddBlocks(stack *model.Stack, count, bytes uint64) {
	t.keys.sum = &blockBytes
	way, own := route{from: root, cut: stack.Status()}, Label{Name: OverflowFrame}
	if frames := stack.Frames(); len(frames) > 0 {
		way.frames, own = frames[1:], t.names.Label(frames[0])
	}
	placed := t.follow(way, own)
	node := &t.paths.nodes[placed.node]
	node.Counts.Hits += count
	node.Sum.Add(value.Integer{Low: bytes})
	if placed.overflowed {
		t.totals.Overflowed += count
	}
	if placed.tooDeep {
		t.totals.TooDeep += count
	}
}
