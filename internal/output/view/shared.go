package view

import (
	"time"

	"github.com/uprobe/uprobe/internal/model"
)

// What exports take from the views, so that their names and figures agree.

// Labeller names functions, with their file where the name alone would not tell them apart,
// and marks those whose hits are approximate.
func Labeller(funcs []model.Func) func(fn int) string { return labeller(funcs) }

// Histogram keeps durations in constant space, as the latency view does.
type Histogram struct{ durations histogram }

// Add counts a duration.
func (h *Histogram) Add(d time.Duration) { h.durations.add(d) }

// Spread returns the minimum, the 50th, 90th and 99th percentiles, and the maximum.
func (h *Histogram) Spread() [5]time.Duration { return h.durations.spread() }

// Octaves counts the durations by their length in bits, starting with those that are first bits long.
func (h *Histogram) Octaves() (first int, counts []uint64) {
	for _, bar := range h.durations.bars() {
		counts = append(counts, bar.count)
	}
	return h.durations.first, counts
}
