package instance

import (
	"github.com/uprobe/uprobe/internal/probe/capture"
	"github.com/uprobe/uprobe/internal/probe/pack"
	"github.com/uprobe/uprobe/tracefs"
)

// Hits returns how often the wanted probes of a layout have fired, in any process and before any filter.
// It reports false unless the kernel has a count for every probe.
func (p Private) Hits(layout *pack.Layout, wanted func(tracefs.Probe) bool) (hits uint64, known bool) {
	counts, err := p.FS.Counts()
	found := 0
	for _, count := range counts {
		if count.Probe.Event.Group != p.Name || pack.IsPrimer(count.Probe) || capture.IsTwin(count.Probe) {
			continue
		}
		found++
		if wanted(count.Probe) {
			hits += count.Hits
		}
	}
	return hits, err == nil && found == len(layout.Definitions)
}
