package place

import (
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/flow"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/compile"
	"github.com/uprobe/uprobe/internal/probe/fetch"
	"github.com/uprobe/uprobe/internal/probe/target"
)

// These probes time the calls that an exception or a panic leaves. They are all in files that are probed anyway,
// on code that runs only once something is thrown.

const (
	// maxExceptionSteps bounds the places of one kind in a file, as each probe delays the start of a run.
	maxExceptionSteps = 1000
	// blocksAtThrow is how much of the stack a throw copies. More would not fit in a perf record of an older kernel.
	blocksAtThrow = 3
	goRecovery    = "runtime.recovery"
)

// Every panic starts in one of these. Goexit leaves calls in the same way.
var (
	goPanics   = []string{"runtime.gopanic", "runtime.Goexit"}
	rustPanics = []string{"rust_panic", "__rustc::rust_panic"}
)

// exceptionSteps returns probes on the places where exceptions start, pass and stop, in the files of the timed calls.
func (p *Placer) exceptionSteps(placed []Probe) (probes []Probe) {
	if !p.opts.Ages || !p.opts.Follow || !p.opts.Decoded {
		return nil
	}
	var files []*target.File
	timed := map[*target.File][]*target.Site{}
	for i := range placed {
		site := placed[i].Site
		if placed[i].Role != model.RoleEntry || site.Span != nil || site.Hidden {
			continue
		}
		if timed[site.File] == nil {
			files = append(files, site.File)
		}
		timed[site.File] = append(timed[site.File], site)
	}
	for _, file := range files {
		if flow.Unwinds(file.File) == "" && !flow.ImportsThrower(file.File) {
			continue
		}
		steps := &steps{placer: p, file: file, taken: catchesIn(placed, file)}
		steps.addAll(timed[file])
		if len(placed)+len(probes)+len(steps.probes) <= MaxProbes {
			probes = append(probes, steps.probes...)
		}
	}
	return probes
}

// catchesIn returns the handlers that are probed already, for spans.
func catchesIn(placed []Probe, file *target.File) map[elfsym.Address]bool {
	found := map[elfsym.Address]bool{}
	for i := range placed {
		if placed[i].Role == model.RoleCatch && placed[i].Site.File == file {
			found[placed[i].Address] = true
		}
	}
	return found
}

// steps gathers the probes in one file. A place that cannot be probed is left out.
type steps struct {
	placer *Placer
	file   *target.File
	probes []Probe
	taken  map[elfsym.Address]bool
}

func (s *steps) addAll(timed []*target.Site) {
	program, err := s.file.Code()
	if err != nil {
		return
	}
	isGo := func(site *target.Site) bool { return s.file.IsGo(site.Func.Address) }
	if slices.ContainsFunc(timed, isGo) {
		s.addPanics(goPanics)
		s.addGoRecovery(program)
	}
	timed = slices.DeleteFunc(timed, isGo)
	if !slices.ContainsFunc(timed, mayUnwind) {
		return
	}
	s.addPanics(rustPanics)
	for _, site := range timed {
		if len(s.probes) < maxExceptionSteps {
			s.addOwn(program, site)
		}
	}
	found := program.Exceptions()
	if len(found.Catches) > maxExceptionSteps {
		return // without them, each throw would put the open calls in doubt for good
	}
	s.addCatches(found.Catches)
	s.addThrows(found.Throws)
	s.addThrows(found.LibraryThrows)
}

func (s *steps) add(probes ...Probe) {
	for _, probe := range probes {
		if !s.taken[probe.Address] {
			s.taken[probe.Address] = true
			s.probes = append(s.probes, probe)
		}
	}
}

// addOwn probes the steps in a timed function, including those in its cold parts.
func (s *steps) addOwn(program *flow.Program, timed *target.Site) {
	found := program.ExceptionsIn(timed.Func)
	s.addCatches(found.Catches)
	for _, address := range slices.Concat(found.Throws, found.LibraryThrows) {
		s.addCall(model.RoleThrow, address, timed)
	}
	for _, address := range found.Cleanups {
		s.addCall(model.RoleCleanup, address, timed)
	}
}

func (s *steps) addCatches(places []elfsym.Address) {
	for _, address := range places {
		s.add(s.placer.resumptionAt(s.file, flow.Resumption{Address: address, Catches: true})...)
	}
}

func (s *steps) addThrows(calls []elfsym.Address) {
	if len(calls) > maxExceptionSteps {
		return
	}
	for _, address := range calls {
		if site, ok := s.file.SiteHolding(address); ok {
			s.addCall(model.RoleThrow, address, site)
		}
	}
}

// addCall probes a call in the function of a site.
func (s *steps) addCall(role model.Role, address elfsym.Address, in *target.Site) {
	site, ok := s.file.SiteHolding(in.Func.Address)
	if !ok {
		return
	}
	site.Kind = target.Inside
	w, err := s.placer.work(site)
	if err != nil || w.program.Check(address) != nil {
		return
	}
	probe := Probe{Site: site, Arch: w.arch, Role: role, Point: flow.Point{Address: address}, Values: &compile.Compiled{}}
	probe.readFrame()
	if role == model.RoleThrow {
		probe.copyStack()
	}
	s.addLocated(w, probe)
}

// copyStack has a throw read the stack above its frame, where the return addresses show which calls it is in.
func (p *Probe) copyStack() {
	for block := range int64(blocksAtThrow) {
		from := fetch.Expr{Base: p.Frame.Register}.Load(p.Frame.Shift + block*fetch.MaxBlock)
		p.Values.Reads = append(p.Values.Reads, fetch.Read{Kind: fetch.Block, From: from, Size: fetch.MaxBlock})
	}
}

func (s *steps) addLocated(w siteWork, probe Probe) {
	probe.Caveat = "" // it is about counting the calls of a function that nobody asked for
	probes := []Probe{probe}
	if w.locate(probes) == nil {
		s.add(probes...)
	}
}

// functions visits those of some names that can be probed.
func (s *steps) functions(names []string, visit func(siteWork)) {
	for _, name := range names {
		found, _ := s.file.Named(name) // a corrupt table was reported when the sites were looked up
		for _, fn := range found {
			site, ok := s.file.SiteHolding(fn.Address)
			if !ok || fn.Name != name || fn.Suffix != "" {
				continue
			}
			if w, err := s.placer.work(site); err == nil {
				visit(w)
			}
		}
	}
}

func (s *steps) addPanics(names []string) {
	s.functions(names, func(w siteWork) {
		probe := Probe{Role: model.RoleThrow, Goroutine: hasGoroutine(w.site), Values: &compile.Compiled{}}
		point, err := w.program.Entry(w.site.Func, w.needs(&probe, false))
		if err != nil {
			return
		}
		probe.Point = point
		probe.Frame = &Frame{Register: w.arch.SP, Shift: point.StackShift, Exact: true}
		if !probe.Goroutine && flow.ImportsThrower(s.file.File) { // a C++ exception may have left a call unseen
			probe.copyStack()
		}
		s.addLocated(w, probe)
	})
}

// addGoRecovery probes the switch back to a goroutine that has recovered. Unlike [goResumer], it runs at no other time.
func (s *steps) addGoRecovery(program *flow.Program) {
	s.functions([]string{goRecovery}, func(w siteWork) {
		calls, _ := program.GoCalls(w.site.Func, goSwitchTo)
		// Both the argument and the frame of a callee are past the room for a link register, if there is one.
		linkRoom := int64(w.arch.WordSize) - w.arch.ReturnPop
		gobuf := fetch.Expr{Base: w.arch.SP}.Load(linkRoom)
		frame := &Frame{Shift: linkRoom, Saved: &SavedState{SP: gobuf.Load(0), Goroutine: gobuf.Load(offsetOfGInGobuf)}}
		for _, call := range calls {
			if w.arch.WordSize == 8 && hasGoroutine(w.site) && program.Check(call) == nil {
				s.addLocated(w, Probe{
					Role: model.RoleCatch, Point: flow.Point{Address: call}, Goroutine: true, Frame: frame,
					Values: &compile.Compiled{},
				})
			}
		}
	})
}
