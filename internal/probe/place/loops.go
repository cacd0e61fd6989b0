package place

import (
	"fmt"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/compile"
)

// withBackEdges returns a function's entry probe, and one on each jump from inside the function back to its first
// instruction. The entry's probe fires again after such a jump, which the decoder then knows to be no new call.
func (w siteWork) withBackEdges(entry Probe) ([]Probe, error) {
	if !w.opts.Decoded || entry.Caveat == "" {
		return []Probe{entry}, nil
	}
	edges, err := w.program.BackEdges(w.site.Func)
	if err != nil {
		return nil, fmt.Errorf("its calls cannot be told from the rounds of its loop: %w", err)
	}
	if len(edges) == 0 {
		return nil, fmt.Errorf("its calls cannot be counted: %s", entry.Caveat)
	}
	entry.Caveat, entry.HeadsLoop = "", true
	entry.Goroutine = w.program.HasGoroutine(w.site.Func)
	// The decoder must see every hit that follows a jump, or it would take a later call for that round.
	if entry.Values.Filter != nil {
		entry.Values.Kernel = nil
	}
	probes := []Probe{entry}
	for _, edge := range edges {
		probes = append(probes, Probe{
			Role: model.RoleLoop, Point: edge.Point, Guard: edge.Guard, Goroutine: entry.Goroutine, Values: &compile.Compiled{},
		})
	}
	return probes, nil
}

// loopsToStart reports whether the function's first instruction is the head of a loop.
func (w siteWork) loopsToStart() bool {
	edges, _ := w.program.BackEdges(w.site.Func)
	return len(edges) > 0
}
