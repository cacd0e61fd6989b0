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

// A ret that ends the calls of several functions reads what the results of all of them need, each read once.
// These limits keep its event within the kernel's. A result whose read is left out shows as not read.
const (
	maxSharedReads = 48
	maxSharedBytes = 2048
)

// sharedRead is a read of some function's result, as made at that function's start.
type sharedRead struct {
	fetch.Read
	// near is set for a read relative to the instruction pointer, which only the same file can make.
	near *target.Site
}

// sharedReads numbers the distinct reads of a run's results.
type sharedReads struct {
	list    []sharedRead
	numbers map[sharedReadKey]int
}

type sharedReadKey struct {
	from string
	kind fetch.Kind
	size int
	near *target.Site
}

func (s *sharedReads) number(read sharedRead) int {
	key := sharedReadKey{read.From.String(), read.Kind, read.Size, read.near}
	number, known := s.numbers[key]
	if !known {
		number = len(s.list)
		s.numbers[key] = number
		s.list = append(s.list, read)
	}
	return number
}

// probes returns the run's probes: those of the traced sites, and then those of the bodies.
func (g *tailGraph) probes(calls []*tracedCall) (probes []Probe) {
	reads := &sharedReads{numbers: map[sharedReadKey]int{}}
	for _, b := range g.order {
		if b.opened {
			g.handOverExits(b, reads)
		}
	}
	for _, call := range calls {
		probes = append(probes, call.probes...)
	}
	for _, b := range g.order {
		probes = append(probes, g.bodyProbes(b, reads)...)
	}
	return probes
}

// handOverExits replaces the exits of the calls that start at a body by result sites, which any ret can fill.
func (g *tailGraph) handOverExits(b *body, reads *sharedReads) {
	for _, call := range b.calls {
		w, err := g.placer.work(call.site)
		if err != nil || call.kernelReturn() != nil {
			continue
		}
		probes, result, err := w.borrowingCall(call.probes)
		if err != nil { // its own exits still serve, and its tail calls are untimed
			continue
		}
		for _, read := range result.Values.Reads {
			if read.IsCaptured() { // no ret makes it
				result.SharedReads = append(result.SharedReads, -1)
				continue
			}
			shared := sharedRead{Read: read}
			if read.From.Base == w.arch.IP {
				shared.near = call.site
			}
			number := reads.number(shared)
			result.SharedReads = append(result.SharedReads, number)
			b.passOn(number)
		}
		call.probes = append(probes, result)
		if call.site.Return {
			untimed := result
			untimed.Tail, untimed.Values, untimed.SharedReads = true, &compile.Compiled{}, nil
			call.probes = append(call.probes, untimed)
		}
		for i := range call.probes {
			call.probes[i].Site, call.probes[i].Arch = call.site, w.arch
		}
	}
}

// borrowingCall returns the probes of a call without its exits, and its result site.
func (w siteWork) borrowingCall(placed []Probe) (probes []Probe, result Probe, err error) {
	result = Probe{Role: w.exitRole(), Borrows: true, Point: flow.Point{Address: w.site.Address}, Offset: w.site.Offset}
	result.Values, err = w.results()
	if err != nil {
		return nil, result, err
	}
	for _, p := range placed {
		if p.Role == w.exitRole() {
			result.Method, result.FiltersResults = p.Method, p.FiltersResults
		} else {
			probes = append(probes, p)
		}
	}
	if !w.site.Return {
		return probes, result, nil
	}
	// Only its entry tells whether another function's ret is this one's return.
	probes, err = w.callEntry(model.RoleStart, false)
	if err != nil {
		return nil, result, err
	}
	return probes, result, w.locate(probes)
}

// passOn has a read made at the returns of every body that a call can reach from this one.
func (b *body) passOn(read int) {
	if slices.Contains(b.reads, read) {
		return
	}
	b.reads = append(b.reads, read)
	for _, next := range b.next {
		next.passOn(read)
	}
}

func (g *tailGraph) bodyProbes(b *body, reads *sharedReads) (probes []Probe) {
	w, err := g.placer.work(b.site)
	if err != nil {
		return nil
	}
	for _, exit := range b.exits {
		probe := Probe{
			Role: model.RoleJump, Point: exit.Point, Guard: exit.Guard, Jump: exit.jump, Values: &compile.Compiled{},
			Goroutine: w.program.HasGoroutine(b.site.Func), ReturnAddress: w.returnAddressAt(exit.Exit),
		}
		probe.Caveat = ""
		if exit.jump == nil {
			probe.Role, probe.OwnReturn = model.RoleRet, !b.shared
			w.addSharedReads(&probe, b, reads)
		}
		if w.opts.Caller {
			probe.Caller = w.returnAddressAt(exit.Exit)
		}
		probes = append(probes, probe)
	}
	if own := b.kernelReturn(); own != nil && b.entered {
		probe := Probe{Role: model.RoleRet, Point: own.Point, KernelReturn: true, Values: &compile.Compiled{}}
		w.addSharedReads(&probe, b, reads)
		probes = append(probes, probe)
	}
	for i := range probes {
		if err := w.rebase(&probes[i], int64(probes[i].Address-b.site.Address)); err != nil {
			return nil
		}
	}
	if start, ok := w.bodyStart(b); ok {
		probes = append(probes, start)
	}
	if w.locate(probes) != nil {
		return nil
	}
	return probes
}

// bodyStart places a probe on the entry of a function that is only jumped to, if a call can be unwound there.
// A table of handlers may next call that function directly, with the same stack position and return address,
// and only its entry shows that the ret which follows is not that of the old call.
func (w siteWork) bodyStart(b *body) (Probe, bool) {
	if len(b.calls) > 0 || !b.entered || b.shared || w.program.MayUnwind(b.site.Func) == "" {
		return Probe{}, false
	}
	probe := Probe{
		Role: model.RoleBody, Values: &compile.Compiled{}, Goroutine: w.program.HasGoroutine(b.site.Func),
		Caller: w.returnAddress(), ReturnAddress: w.returnAddress(),
	}
	point, err := w.program.Entry(b.site.Func, w.needs(&probe, false))
	// It must fire once for each jump, and before any exit.
	leavesFirst := func(exit bodyExit) bool { return b.site.Address <= exit.Address && exit.Address < point.Address }
	if err != nil || point.Caveat != "" || slices.ContainsFunc(b.exits, leavesFirst) {
		return Probe{}, false
	}
	probe.Point = point
	return probe, w.rebase(&probe, int64(point.Address-b.site.Address)) == nil
}

// addSharedReads has a ret read the results of the calls that it may end. Registers cost next to nothing,
// so they are read for every function, in case a jump through a pointer comes here.
func (w siteWork) addSharedReads(probe *Probe, b *body, reads *sharedReads) {
	var numbers []int
	for number, read := range reads.list {
		isRegister := len(read.From.Loads) == 0 && read.From.Base != w.arch.SP && w.hasRegister(read.From.Base)
		if isRegister && !slices.Contains(b.reads, number) {
			numbers = append(numbers, number)
		}
	}
	bytes := 0
	for _, number := range append(numbers, b.reads...) {
		read := reads.list[number]
		if read.near != nil {
			if read.near.File != b.site.File {
				continue
			}
			read.From, _ = read.From.Rebase(w.arch.IP, int64(b.site.Address-read.near.Address))
		}
		if len(probe.SharedReads) == maxSharedReads || bytes+read.Size > maxSharedBytes {
			continue
		}
		bytes += read.Size
		probe.Values.Reads = append(probe.Values.Reads, read.Read)
		probe.SharedReads = append(probe.SharedReads, number)
	}
}

func (w siteWork) hasRegister(name string) bool {
	_, ok := w.arch.Number(name)
	return ok && name != w.arch.IP
}

// readAt returns the fetch by which a probe on one instruction reads the word at another address of the file.
func (w siteWork) readAt(word, probe elfsym.Address) fetch.Expr {
	return fetch.Expr{Base: w.arch.IP}.Load(int64(word - probe))
}
