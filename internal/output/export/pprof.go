package export

import (
	"slices"

	"github.com/google/pprof/profile"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/text"
)

// sampleKind is one of the values of each sample.
type sampleKind struct {
	name, unit string
	value      func(*aggregate.Node) uint64
}

var (
	callSamples = sampleKind{"calls", "count", func(n *aggregate.Node) uint64 {
		return exactCount(n) + untimedCount(n.Counts)
	}}
	unfinishedSamples  = sampleKind{"unfinished", "count", func(n *aggregate.Node) uint64 { return n.Counts.Unfinished }}
	timeSamples        = sampleKind{"time", "nanoseconds", func(n *aggregate.Node) uint64 { return uint64(n.Self) }}
	untimedSamples     = sampleKind{"untimed", "count", func(n *aggregate.Node) uint64 { return untimedCount(n.Counts) }}
	approximateSamples = sampleKind{"approximate", "count", func(n *aggregate.Node) uint64 { return n.Counts.Approximate }}
)

// sampleKinds returns those that the run can have, and of the rarer ones those that it has. Viewers open on main.
func sampleKinds(r *run, tree *aggregate.Tree, end closing) (all []sampleKind, main sampleKind) {
	var calls, untimed uint64
	for node := range tree.Nodes() {
		calls += callSamples.value(node)
		untimed += untimedSamples.value(node)
	}
	all = []sampleKind{callSamples}
	if r.table.Calls {
		all = append(all, unfinishedSamples, timeSamples)
	}
	if untimed > 0 {
		all = append(all, untimedSamples)
	}
	if end.totals.Approximate > 0 {
		all = append(all, approximateSamples)
	}
	if summed := tree.Summed(); summed != nil {
		name := text.Escape(summed.ValueName)
		// The bits of a negative sum come through unchanged.
		sums := sampleKind{name, sumUnit(name), func(n *aggregate.Node) uint64 { return uint64(Pprof.sumOf(n).Int64()) }}
		if slices.ContainsFunc(all, func(kind sampleKind) bool { return kind.name == name }) {
			sums.name = "sum_" + name
		}
		return append(all, sums), sums
	}
	switch {
	case tree.Totals().Timed:
		return all, timeSamples
	case end.totals.Approximate > 0 && calls == 0:
		return all, approximateSamples
	}
	return all, callSamples
}

// writePprof writes a sample for each path.
func writePprof(r *run, tree *aggregate.Tree, end closing) error {
	kinds, main := sampleKinds(r, tree, end)
	return writeProfile(r, tree, end, kinds, main)
}

func writeProfile(r *run, tree *aggregate.Tree, end closing, kinds []sampleKind, main sampleKind) error {
	out := &profile.Profile{
		DefaultSampleType: main.name,
		DurationNanos:     int64(end.totals.Elapsed()),
		Comments:          append([]string{end.headline}, end.warnings...),
	}
	if !r.options.Started.IsZero() {
		out.TimeNanos = r.options.Started.UnixNano()
	}
	for _, kind := range kinds {
		out.SampleType = append(out.SampleType, &profile.ValueType{Type: kind.name, Unit: kind.unit})
	}
	locations := newLocations(out, tree)
	for node := range tree.Nodes() {
		if node.Counts.All() == 0 && node.Self == 0 {
			continue
		}
		sample := &profile.Sample{Value: make([]int64, len(kinds)), Location: locations.of(node)}
		for i, kind := range kinds {
			sample.Value[i] = int64(kind.value(node))
		}
		out.Sample = append(out.Sample, sample)
	}
	return out.Write(r.w)
}
