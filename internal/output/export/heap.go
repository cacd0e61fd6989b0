package export

import (
	"bufio"
	"slices"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/analyze/heap"
	"github.com/uprobe/uprobe/internal/edition"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/text"
)

// WriteHeap writes the outstanding blocks in a format that is a flame graph, weighed by their bytes.
// The notes are on the state of the source. It returns what the format had to leave out.
func WriteHeap(w *bufio.Writer, options Options, s *heap.Snapshot, notes []string) (caveats []string, err error) {
	if edition.Small {
		return nil, ErrLeftOut
	}
	r := &run{options: options, w: w, table: &model.Table{Stacks: true}}
	paths, err := newTreeEncoder(r)
	if err != nil {
		return nil, err
	}
	for _, row := range s.Rows {
		paths.tree.AddBlocks(row.Stack, row.Count, row.Bytes)
	}
	caveats = paths.caveats()
	end := closing{totals: s.Run, headline: text.Escape(s.Total() + ", of " + s.Headline())}
	for _, line := range slices.Concat(notes, s.Warnings(), caveats) {
		end.warnings = append(end.warnings, text.Escape(line))
	}
	switch options.Format {
	case Pprof:
		err = writeHeapProfile(r, paths.tree, end)
	case HTML:
		err = writeHeapPage(r, paths.tree, s, end)
	default:
		writeFolded(w, paths.tree, closing{}) // lost events are no bytes
	}
	if err != nil {
		return nil, err
	}
	return caveats, w.Flush()
}

// writeHeapProfile names its values as Go's own heap profiles do, which is how viewers know one.
func writeHeapProfile(r *run, tree *aggregate.Tree, end closing) error {
	space := sampleKind{"inuse_space", "bytes", func(n *aggregate.Node) uint64 { return n.Sum.Int().Uint64() }}
	objects := sampleKind{"inuse_objects", "count", exactCount}
	return writeProfile(r, tree, end, []sampleKind{objects, space}, space)
}

// pageHeap is what the page says of a heap as a whole.
type pageHeap struct {
	Total       string `json:"total"`
	Allocations uint64 `json:"allocations"`
}

// writeHeapPage writes the page of a run with only its flame graph.
func writeHeapPage(r *run, tree *aggregate.Tree, s *heap.Snapshot, end closing) error {
	data := r.pageData(end)
	data.Summed = "bytes"
	data.Heap = &pageHeap{Total: s.Total(), Allocations: s.Allocations}
	return writePage(r, data, tree, func() error { return nil })
}
