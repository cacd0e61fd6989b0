package export

import (
	"slices"

	"github.com/google/pprof/profile"

	"github.com/uprobe/uprobe/internal/text"
)

// pprofEncoder writes a sample for each path.
type pprofEncoder struct{ *tree }

// sampleKind is one of the values of each sample.
type sampleKind struct {
	name, unit string
	value      func(*node) uint64
}

// sampleKinds returns those that the run can have, and of the rarer ones those that it has.
func (p pprofEncoder) sampleKinds(end closing) []sampleKind {
	kinds := []sampleKind{{"calls", "count", func(n *node) uint64 { return n.count + n.untimed }}}
	if p.table.Calls {
		kinds = append(kinds,
			sampleKind{"unfinished", "count", func(n *node) uint64 { return n.unfinished }},
			sampleKind{"time", "nanoseconds", func(n *node) uint64 { return uint64(n.self) }})
	}
	if slices.ContainsFunc(p.nodes, func(n node) bool { return n.untimed > 0 }) {
		kinds = append(kinds, sampleKind{"untimed", "count", func(n *node) uint64 { return n.untimed }})
	}
	if end.Approximate > 0 {
		kinds = append(kinds, sampleKind{"approximate", "count", func(n *node) uint64 { return n.approximate }})
	}
	return kinds
}

func (p pprofEncoder) finish(end closing) error {
	// A mapping that claims its functions keeps pprof from looking for the binaries.
	mapping := &profile.Mapping{ID: 1, HasFunctions: true}
	out := &profile.Profile{
		DefaultSampleType: "calls", Mapping: []*profile.Mapping{mapping}, DurationNanos: int64(end.Elapsed()),
		Comments: append([]string{end.headline}, end.warnings...),
	}
	kinds := p.sampleKinds(end)
	for _, kind := range kinds {
		out.SampleType = append(out.SampleType, &profile.ValueType{Type: kind.name, Unit: kind.unit})
	}
	switch {
	case p.timed:
		out.DefaultSampleType = "time"
	case end.Approximate > 0 && !slices.ContainsFunc(p.nodes, func(n node) bool { return n.count+n.untimed > 0 }):
		out.DefaultSampleType = "approximate"
	}
	if !p.Started.IsZero() {
		out.TimeNanos = p.Started.UnixNano()
	}
	for i, name := range p.names {
		// Without a SystemName, pprof shows the name as it is.
		fn := &profile.Function{ID: uint64(i + 1), Name: name}
		out.Function = append(out.Function, fn)
		out.Location = append(out.Location, &profile.Location{ID: fn.ID, Mapping: mapping, Line: []profile.Line{{Function: fn}}})
	}
	for fn, name := range p.funcNames {
		out.Function[name].Filename = text.Escape(p.table.Funcs[fn].Path)
	}
	p.walk(func(n *node) {
		if n.events() == 0 && n.self == 0 {
			return
		}
		sample := &profile.Sample{Value: make([]int64, len(kinds)), Location: make([]*profile.Location, 0, n.depth)}
		for i, kind := range kinds {
			sample.Value[i] = int64(kind.value(n))
		}
		for ; n.depth > 0; n = &p.nodes[n.parent] {
			sample.Location = append(sample.Location, out.Location[n.name])
		}
		out.Sample = append(out.Sample, sample)
	})
	return out.Write(p.w)
}
