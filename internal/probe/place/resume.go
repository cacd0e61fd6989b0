package place

import (
	"math"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/flow"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/probe/compile"
	"github.com/uprobe/uprobe/internal/probe/fetch"
	"github.com/uprobe/uprobe/internal/probe/target"
)

const (
	// maxResumptions bounds the places in one file that are probed to notice longjmps and exceptions.
	maxResumptions = 4000
	// goResumer is what a Go function calls first when it has recovered from a panic.
	goResumer = "runtime.deferreturn"
)

// Frame says how a probe that starts no call works out its stack position: as a register plus a shift.
type Frame struct {
	Register string
	Shift    int64
	// Exact says that this is the stack pointer at the function's entry, rather than some place in its frame.
	Exact bool
	// Saved, unless nil, is read in place of Register.
	Saved *SavedState
}

// SavedState is where Go's runtime keeps the registers of the goroutine that it is about to run.
type SavedState struct{ SP, Goroutine fetch.Expr }

// resumptions returns probes on the places where a thread lands when it jumps out of a span or an enclosing call.
// It looks for them in the files of the run's sites, and in the other files of their processes.
func (p *Placer) resumptions(placed []Probe) (probes []Probe) {
	var files []*target.File
	var anyJump, exceptions bool
	for i := range placed {
		probe := &placed[i]
		switch {
		case probe.Role.Shared():
			continue
		case probe.Span != nil && probe.Span.Key == nil:
			anyJump, exceptions = true, exceptions || probe.Span.InFrame
		case probe.Site.Within && probe.Role == model.RoleEntry && !exceptions && mayUnwind(probe.Site):
			anyJump, exceptions = true, true
		}
		if file := probe.Site.File; !slices.Contains(files, file) {
			files = append(files, file)
		}
	}
	if !anyJump {
		return p.longjmpHandlers(placed)
	}
	for _, file := range p.withNeighbours(files) {
		if flow.IsCLibrary(file.Soname()) {
			continue
		}
		probes = append(probes, p.resumptionsIn(file, exceptions)...)
		if exceptions {
			probes = append(probes, p.goResumption(file)...)
		}
	}
	return probes
}

// longjmpHandlers returns probes on the code that runs after a longjmp, in the files of the calls that one could leave.
// A frame that was left stays in memory, so its call could seem to go on. Unlike the places after setjmp itself,
// which spans need, these cost nothing until there is a jump.
func (p *Placer) longjmpHandlers(placed []Probe) (probes []Probe) {
	if !p.opts.Ages || !p.opts.Follow || !p.opts.Decoded {
		return nil
	}
	done := map[*target.File]bool{}
	for i := range placed {
		site := placed[i].Site
		if placed[i].Role != model.RoleEntry || done[site.File] {
			continue
		}
		program, err := site.File.Code()
		if err != nil || flow.IsCLibrary(site.File.Soname()) || !flow.ImportsSetjmp(site.File.File) {
			done[site.File] = true
			continue
		}
		if !mayUnwind(site) {
			continue
		}
		done[site.File] = true
		for _, address := range handlersIn(program) {
			probes = append(probes, p.resumptionAt(site.File, flow.Resumption{Address: address, Catches: true})...)
		}
	}
	return probes
}

func handlersIn(program *flow.Program) (handlers []elfsym.Address) {
	for _, place := range program.Resumptions() {
		if place.Catches || len(handlers) == maxResumptions {
			continue
		}
		if address, found := program.AfterLongjmp(place.Address); found && !slices.Contains(handlers, address) {
			handlers = append(handlers, address)
		}
	}
	return handlers
}

// withNeighbours leaves out the C++ runtime, which most processes share, and whose handlers are for its own work.
func (p *Placer) withNeighbours(files []*target.File) []*target.File {
	if p.opts.Linker == nil {
		return files
	}
	all := slices.Clone(files)
	for _, file := range files {
		for _, other := range p.opts.Linker.Neighbours(file) {
			isRuntime := strings.HasPrefix(other.Soname(), "libstdc++") || strings.HasPrefix(other.Soname(), "libc++")
			if !isRuntime && !slices.Contains(all, other) {
				all = append(all, other)
			}
		}
	}
	return all
}

func mayUnwind(site *target.Site) bool {
	program, err := site.File.Code()
	return err == nil && program.MayUnwind(site.Func) != ""
}

func (p *Placer) resumptionsIn(file *target.File, exceptions bool) (probes []Probe) {
	program, err := file.Code()
	if err != nil {
		return nil
	}
	places := slices.DeleteFunc(program.Resumptions(), func(r flow.Resumption) bool { return r.Catches && !exceptions })
	if len(places) > maxResumptions {
		p.tell(diag.Warningf("%s has more than %d exception handlers, so they are not probed, and a call that "+
			"an exception has left may seem to go on.", file.Path(), maxResumptions))
		places = slices.DeleteFunc(places, func(r flow.Resumption) bool { return r.Catches })
	}
	for _, place := range places[:min(len(places), maxResumptions)] {
		probes = append(probes, p.resumptionAt(file, place)...)
	}
	return probes
}

// resumptionAt returns nothing for a place that cannot be probed.
func (p *Placer) resumptionAt(file *target.File, place flow.Resumption) []Probe {
	site, ok := file.SiteHolding(place.Address)
	if !ok {
		return nil
	}
	site.Kind = target.Inside
	w, err := p.work(site)
	if err != nil || len(w.arch.C.Results) == 0 {
		return nil
	}
	result := w.arch.C.Results[0]
	point, err := w.program.CheckOrMove(place.Address, flow.Needs{Registers: []string{result}})
	if err != nil {
		return nil
	}
	probe := Probe{Site: site, Arch: w.arch, Role: model.RoleCatch, Point: point, Values: &compile.Compiled{}}
	probe.readFrame()
	if !probe.Frame.Exact { // the frame is at least that of a function which makes calls
		probe.Frame.Shift = int64(w.arch.WordSize)
	}
	probes := []Probe{probe}
	if !place.Catches {
		// setjmp returns an int, which is 0 the first time. Bit 0 of Truth stands for that, and bit 1 for the rest.
		first, later := probe, probe
		first.Role, later.Role = model.RoleSetjmp, model.RoleLongjmp
		first.Guard = &flow.Guard{From: fetch.Expr{Base: result}, NonZero: math.MaxUint32, Truth: 0b01}
		later.Guard = &flow.Guard{From: fetch.Expr{Base: result}, NonZero: math.MaxUint32, Truth: 0b10}
		probes = []Probe{first, later}
	}
	if w.locate(probes) != nil {
		return nil
	}
	return probes
}

// goResumption returns the probe that notices a recovery from a panic, if the file holds Go code that has any.
func (p *Placer) goResumption(file *target.File) []Probe {
	found, _ := file.Named(goResumer)
	if len(found) == 0 {
		return nil
	}
	site, ok := file.SiteHolding(found[0].Address)
	if !ok || !hasGoroutine(site) {
		return nil
	}
	w, err := p.work(site)
	if err != nil {
		return nil
	}
	probe := Probe{Role: model.RoleCatch, Goroutine: true, Values: &compile.Compiled{}}
	probe.Point, err = w.program.Entry(site.Func, w.needs(&probe, false))
	// The position that counts is in the frame of its caller.
	probe.Frame = &Frame{Register: w.arch.SP, Shift: probe.StackShift + int64(w.arch.WordSize)}
	probes := []Probe{probe}
	if err != nil || w.locate(probes) != nil {
		return nil
	}
	return probes
}
