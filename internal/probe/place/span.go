package place

import (
	"errors"
	"fmt"
	"slices"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/probe/compile"
	"github.com/uprobe/uprobe/internal/probe/fetch"
	"github.com/uprobe/uprobe/internal/probe/target"
)

// The ends of a span are placed like any hit or lone return. Only the reader of their records joins them.

// optionsFor returns what is wanted at one site. That differs from the run's options at the ends of a span,
// and at a site which is only there to enclose the others.
func (p *Placer) optionsFor(site *target.Site) *Options {
	if site.Callee {
		opts := p.opts
		opts.Values = opts.Values.ForCallees()
		return &opts
	}
	if site.Span == nil && !site.Hidden {
		return &p.opts
	}
	opts := p.opts
	opts.Follow, opts.CallsOnly = site.Span == nil, false
	values := &opts.Values
	switch {
	case site.Hidden:
		*values = compile.Request{}
		return &opts
	case site.Return:
		*values = values.OfReturn(site.EndsSpan || !site.Span.EndsAtReturn)
	case site.EndsSpan:
		*values = compile.Request{StringSize: values.StringSize}
	}
	*values = values.With(p.keyAt(site))
	return &opts
}

// keyAt returns the key of a span at one of its sites, or "".
func (p *Placer) keyAt(site *target.Site) compile.SpanKey {
	if p.opts.Key == "" || site.Span == nil || site.Hidden {
		return ""
	}
	key, atEnd, _ := compile.ParseSpanKeys(p.opts.Key) // CheckSpans has reported any mistake
	if site.EndsSpan {
		key = atEnd
	}
	return key.Resolved(p.opts.Values)
}

// CheckSpans refuses the options that do not fit a run's spans and enclosing sites, before they are placed.
func CheckSpans(sites []target.Site, opts Options) error {
	placer := Placer{opts: opts}
	if opts.Key != "" {
		if _, _, err := compile.ParseSpanKeys(opts.Key); err != nil {
			return err
		}
		if !slices.ContainsFunc(sites, func(site target.Site) bool { return site.Span != nil && !site.Hidden }) {
			return mistakef("--key pairs the ends of a span, and no SITE is one, as in enqueue..finish")
		}
	}
	for i := range sites {
		site := &sites[i]
		key := placer.keyAt(site)
		switch {
		case site.Hidden && !opts.Decoded:
			return mistakef("the kernel cannot tell which hits are inside a call, so --within does not work in a script")
		case site.Span == nil || site.Hidden:
		case !opts.Decoded:
			return mistakef("the kernel cannot pair the ends of %s, so name them as two sites here", site.Span.Name)
		case key != "" && site.Return && !key.IsOnResult():
			return mistakef("only the result can be read at %s%%return, so give each end its own key, as in "+
				"`--key ret..fd`", site.Name)
		case key.IsOnResult() && !site.Return:
			return mistakef("--key %s is a result, which only %s%%return has", key, site.Name)
		case site.EndsSpan:
		case site.Return && opts.Values.FiltersArgs():
			return mistakef("%s starts at a return, which has no arguments to filter by", site.Span.Name)
		case !site.Return && !site.Span.EndsAtReturn && opts.Values.FiltersResults():
			return mistakef("%s has no result to filter by, as it does not end at a %%return", site.Span.Name)
		}
	}
	return nil
}

func mistakef(format string, args ...any) error {
	return &target.SyntaxError{Message: fmt.Sprintf(format, args...)}
}

// IsSpanEnd reports whether the probe's hits start or end a span, rather than help to find such a hit.
func (p *Probe) IsSpanEnd() bool {
	return p.Site.Span != nil && (p.Role == model.RoleHit || p.Role == model.RoleReturn)
}

// JoinSpans completes a placement that has spans or enclosing sites. It has their probes read what tells a hit's
// frame, goroutine and key, and adds the probes that notice a longjmp or an exception.
// Any other placement only gets those that notice a longjmp at no cost.
func (p *Placement) JoinSpans(sites []target.Site, opts Options) error {
	placer := NewPlacer(opts)
	if !slices.ContainsFunc(sites, func(site target.Site) bool { return site.Span != nil || site.Within }) {
		p.Probes = append(p.Probes, placer.longjmpHandlers(p.Probes)...)
		p.Probes = append(p.Probes, placer.exceptionSteps(p.Probes)...)
		return nil
	}
	for i := range p.Probes {
		probe := &p.Probes[i]
		isPoint := probe.Role == model.RoleHit || probe.Role == model.RoleReturn
		if probe.IsSpanEnd() || isPoint && opts.Within {
			probe.readFrame()
		}
		// An end or an entry that the kernel dropped would leave another one to be paired in its place.
		if (probe.IsSpanEnd() || probe.Site.Within) && probe.Values.Filter != nil {
			probe.Values.Kernel = nil
		}
	}
	if err := p.describeSpans(sites, placer); err != nil {
		return err
	}
	if err := p.checkWithin(opts); err != nil {
		return err
	}
	p.Probes = append(p.Probes, placer.resumptions(p.Probes)...)
	p.Probes = append(p.Probes, placer.exceptionSteps(p.Probes)...)
	p.Notes = append(p.Notes, placer.Notes...)
	return nil
}

// readFrame has a probe that starts no call read its stack position and goroutine all the same.
func (p *Probe) readFrame() {
	p.Goroutine = hasGoroutine(p.Site)
	p.Frame = &Frame{Register: p.Arch.SP, Shift: p.StackShift, Exact: true}
	if p.Site.Kind == target.Entry {
		return
	}
	p.Frame.Exact = false
	program, err := p.Site.File.Code()
	if err != nil {
		return
	}
	if register, shift, ok := program.EntrySP(p.Address); ok {
		p.Frame = &Frame{Register: register, Shift: shift, Exact: true}
	}
}

// describeSpans tells the probes at the ends of each span how to pair.
func (p *Placement) describeSpans(sites []target.Site, placer *Placer) error {
	ends := map[*target.Span][]*Probe{}
	for i := range p.Probes {
		if probe := &p.Probes[i]; probe.IsSpanEnd() {
			ends[probe.Site.Span] = append(ends[probe.Site.Span], probe)
		}
	}
	described := map[*target.Span]bool{nil: true}
	for _, site := range sites {
		if described[site.Span] {
			continue
		}
		described[site.Span] = true
		if err := placer.describeSpan(site.Span, ends[site.Span]); err != nil {
			return fmt.Errorf("cannot probe %s: %w", site.Span.Name, err)
		}
	}
	return nil
}

func (p *Placer) describeSpan(span *target.Span, probes []*Probe) error {
	some := func(holds func(*Probe) bool) bool { return slices.ContainsFunc(probes, holds) }
	if !some(func(p *Probe) bool { return p.Site.EndsSpan }) || !some(func(p *Probe) bool { return !p.Site.EndsSpan }) {
		return errors.New("one of its ends has no place that can be probed")
	}
	mixesGo := some(func(p *Probe) bool { return p.Goroutine != probes[0].Goroutine })
	if mixesGo && p.keyAt(probes[0].Site) == "" {
		return diag.Failf("only one of its ends is in Go code, whose goroutines move between threads").
			Hintf("pair them with --key")
	}
	shared := model.SpanEnd{
		InFrame:  span.InFunction && !some(func(p *Probe) bool { return !p.Frame.Exact }),
		Reenters: some(func(p *Probe) bool { return p.Site.Kind == target.USDT }),
	}
	approximate := some(func(p *Probe) bool { return p.Site.Approximate || p.Approximate })
	for _, probe := range probes {
		probe.Span, probe.Approximate = new(shared), approximate
		// Whether the frame still has its return address tells if a span that has no end yet is running.
		if shared.InFrame && !probe.Site.EndsSpan && probe.Arch.ReturnPop != 0 {
			probe.ReturnAddress = new(fetch.Expr{Base: probe.Frame.Register}.Load(probe.Frame.Shift))
		}
		if err := p.takeKey(probe); err != nil {
			return err
		}
	}
	return sameKindOfKeys(probes)
}

// takeKey finds the key among a probe's values. At an end it is not shown, as it would pass for a result.
func (p *Placer) takeKey(probe *Probe) error {
	key := p.keyAt(probe.Site)
	if key == "" {
		return nil
	}
	if probe.Tail {
		probe.Span.Key = &value.Value{Kind: value.Missing, Reason: "tail call"}
		return nil
	}
	values := probe.Values.Values
	i := slices.IndexFunc(values, func(v value.Value) bool { return v.Name == key.Name() })
	switch {
	case i < 0:
		return diag.Failf("%s has no %s for --key", Describe(probe.Site), key).
			Hintf("give each end its own key, as in `--key 'req->id..id'`")
	case values[i].Kind == value.Missing:
		return fmt.Errorf("--key %s cannot be read at %s: %s", key, Describe(probe.Site), values[i].Reason)
	case !values[i].HasIdentity():
		return fmt.Errorf("--key %s is no integer, pointer or string at %s", key, Describe(probe.Site))
	}
	probe.Span.Key = new(values[i])
	if probe.Site.EndsSpan && !key.IsResult() && !slices.Contains(p.opts.Values.OfResults, string(key)) {
		probe.Values.Values = slices.Delete(slices.Clone(values), i, i+1)
	}
	return nil
}

// sameKindOfKeys refuses keys that could never be equal.
func sameKindOfKeys(probes []*Probe) error {
	var strings, numbers bool
	for _, probe := range probes {
		switch key := probe.Span.Key; {
		case key == nil || key.Kind == value.Missing:
		case key.Kind == value.String || key.Kind == value.Bytes || key.Kind == value.KernelString:
			strings = true
		default:
			numbers = true
		}
	}
	if strings && numbers {
		return errors.New("--key is a string at one end and a number at the other")
	}
	return nil
}
