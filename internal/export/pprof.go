package export

import (
	"github.com/google/pprof/profile"

	"github.com/uprobe/uprobe/internal/text"
)

// pprofEncoder writes a sample for each path.
type pprofEncoder struct{ *tree }

func (p pprofEncoder) finish(end closing) error {
	// A mapping that claims its functions keeps pprof from looking for the binaries.
	mapping := &profile.Mapping{ID: 1, HasFunctions: true}
	out := &profile.Profile{
		SampleType: []*profile.ValueType{{Type: "calls", Unit: "count"}}, DefaultSampleType: "calls",
		Mapping: []*profile.Mapping{mapping}, DurationNanos: int64(end.Elapsed()),
		Comments: append([]string{end.headline}, end.warnings...),
	}
	if p.table.Calls {
		out.SampleType = append(out.SampleType,
			&profile.ValueType{Type: "unfinished", Unit: "count"}, &profile.ValueType{Type: "time", Unit: "nanoseconds"})
	}
	if p.timed {
		out.DefaultSampleType = "time"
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
		if n.count+n.unfinished == 0 {
			return
		}
		sample := &profile.Sample{
			Value:    []int64{int64(n.count), int64(n.unfinished), int64(n.self)}[:len(out.SampleType)],
			Location: make([]*profile.Location, 0, n.depth),
		}
		for ; n.depth > 0; n = &p.nodes[n.parent] {
			sample.Location = append(sample.Location, out.Location[n.name])
		}
		out.Sample = append(out.Sample, sample)
	})
	return out.Write(p.w)
}
