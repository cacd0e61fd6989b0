package export

import (
	"fmt"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/output/view"
	"github.com/uprobe/uprobe/internal/text"
)

// treeEncoder adds a run up by call path, for pprof, folded and the flame graph of html.
type treeEncoder struct {
	run  *run
	tree *aggregate.Tree
}

func newTreeEncoder(r *run) (*treeEncoder, error) {
	names := aggregate.FrameNames{Funcs: r.labels, Label: labelWithSource}
	if r.options.Format == Folded {
		names.Label = labelByName
	}
	tree := aggregate.NewTree(r.table, names)
	return &treeEncoder{run: r, tree: tree}, tree.Group(r.table, r.options.Grouping, view.TextNotation, keyFrame)
}

func labelByName(frame model.Frame) aggregate.Label {
	return aggregate.Label{Name: text.Escape(frame.String())}
}

func labelWithSource(frame model.Frame) aggregate.Label {
	label := labelByName(frame)
	label.Path, label.File = text.Escape(frame.Path), text.Escape(frame.File)
	label.Line, label.Inlined = frame.Line, frame.Inlined
	return label
}

func (e *treeEncoder) Hit(hit *model.Hit, within *calls.Call) error {
	e.tree.AddHit(hit, within)
	return nil
}

func (e *treeEncoder) Start(c *calls.Call) error {
	e.tree.StartCall(c)
	return nil
}

func (e *treeEncoder) Call(c *calls.Call) error {
	e.tree.AddCall(c)
	return nil
}

func (e *treeEncoder) Leave(c *calls.Call) error {
	if c.FilteredOut {
		e.tree.DropCall(c)
	}
	return nil
}

func (*treeEncoder) Lost(model.Loss) error { return nil }

func (e *treeEncoder) caveats() (lines []string) {
	totals := e.tree.Totals()
	if totals.Overflowed > 0 {
		lines = append(lines, fmt.Sprintf("%s went under %s, as the first %d call paths filled the %d MB kept for them",
			text.Count(totals.Overflowed, "event"), aggregate.OverflowFrame, totals.Paths, aggregate.MaxTreeBytes>>20))
	}
	if totals.TooDeep > 0 {
		lines = append(lines, fmt.Sprintf("%s deeper than %d frames had their paths cut to that depth",
			text.Count(totals.TooDeep, "event"), aggregate.MaxTreeDepth))
	}
	if e.run.options.Format == Folded && e.tree.Summed() == nil && totals.Timed && totals.Hits > 0 {
		lines = append(lines, text.Count(totals.Hits, "hit")+
			" had no duration, and folded stacks weigh time; pprof and html count them too")
	}
	return append(lines, e.sumCaveats()...)
}

func (e *treeEncoder) finish(end closing) error {
	if e.run.options.Format == Folded {
		writeFolded(e.run.w, e.tree, end)
		return nil
	}
	return writePprof(e.run, e.tree, end)
}

// exactCount is the number of a node's hits and calls that need no mark.
func exactCount(node *aggregate.Node) uint64 { return node.Counts.Hits + node.Counts.Returned }

// untimedCount is the number of events that left by a tail call, whether their entries were traced or not.
func untimedCount(counts aggregate.Counts) uint64 { return counts.Untimed + counts.Jumps }
